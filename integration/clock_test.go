package integration

import (
	"testing"
	"time"
)

// These waits go by the clock because the behaviour under test does. Anything else waits for a condition.

// How long after an event a start at "now" is sure to leave it out. See docs/guarantees.md.
const (
	// A running processor goes by its samples of the log's end, which can be this old on a busy machine.
	sampleTolerance = 3 * time.Second
	// For a record written while none runs, it goes by timestamps and reaches back a second at most.
	timestampTolerance = 2 * time.Second
)

// outlast waits until the records produced so far are that old.
func (d *deployment) outlast(age time.Duration) { time.Sleep(time.Until(d.lastProduced.Add(age))) }

// nextSecond waits for a whole second that is later than the records produced so far, and earlier than any to come.
func (d *deployment) nextSecond() time.Time {
	const margin = 500 * time.Millisecond // for a broker whose clock is a little off
	moment := d.lastProduced.Add(margin + time.Second).Truncate(time.Second)
	time.Sleep(time.Until(moment.Add(margin)))
	return moment.UTC()
}

// throughout fails the test if check returns an error at any time within the span.
func throughout(t *testing.T, span time.Duration, check func() error) {
	t.Helper()
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		must(t, check())
	}
}

package compat

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// inWrapper is an event that only the new version can read.
func inWrapper(id string) *kgo.Record {
	record := eventRecord(0, loadType, id)
	record.Value = fmt.Appendf(nil, `{"schema":null,"payload":%s}`, record.Value)
	return record
}

func badRecord(text string) *kgo.Record { return &kgo.Record{Topic: eventsTopic, Value: []byte(text)} }

// letterCounts returns how many dead letters each value has.
func (d *deployment) letterCounts() map[string]int {
	d.t.Helper()
	type listed struct{ Original struct{ Value string } }
	counts := map[string]int{}
	for _, l := range decode[[]listed](d.t, d.cli(current, "dead-letters", "list", "--json")) {
		counts[l.Original.Value]++
	}
	return counts
}

func TestARollbackDropsNoRecordThatOnlyTheNewVersionReads(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	p := d.start(current)
	healthy, paused := d.subscribe(current, "healthy", loadType, nil), d.subscribe(current, "paused", loadType, nil)
	d.cliAndWait(current, "subscriptions", "pause", paused.id)
	first, second := inWrapper("first"), inWrapper("second")
	d.produce(badRecord("before"), first, second, badRecord("after"), eventRecord(0, loadType, "last"))
	healthy.awaitAcknowledged("first", "second", "last")
	d.stop(p)

	// This one never reads those records, but writes a checkpoint about them.
	p = d.start(current)
	d.produce(eventRecord(0, loadType, "later"))
	healthy.awaitAcknowledged("later")
	d.stop(p)

	p = d.start(released)
	d.cliAndWait(released, "subscriptions", "resume", paused.id)
	paused.awaitAcknowledged("last", "later")
	d.stop(p)
	want := map[string]int{"before": 1, "after": 1, string(first.Value): 1, string(second.Value): 1}
	if got := d.letterCounts(); !maps.Equal(got, want) {
		t.Errorf("the dead letters are %v, want %v", got, want)
	}
}

func TestAnUpgradeDeliversWhatIsOwedAndRepeatsFewLetters(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	p := d.start(released)
	healthy, behind := d.subscribe(released, "healthy", loadType, nil), d.subscribe(released, "behind", loadType, nil)
	d.produce(badRecord("passed"), eventRecord(0, loadType, "start"))
	behind.awaitAcknowledged("start")
	behind.Answer(testbed.Always(http.StatusServiceUnavailable))
	old := inWrapper("old")
	d.produce(eventRecord(0, loadType, "blocked"), old, badRecord("pending"), eventRecord(0, loadType, "next"))
	healthy.awaitAcknowledged("next")
	d.stop(p)

	// The first release does not store its settings, so a record is judged once more, if it is read again.
	p = d.start(current)
	d.produce(inWrapper("a"), badRecord("between"), inWrapper("b"))
	healthy.awaitAcknowledged("a", "b")
	owed := []string{"start", "blocked", "old", "next", "a", "b"}
	behind.Answer(testbed.Always(http.StatusOK))
	behind.awaitAcknowledged(owed...)
	d.stop(p)
	if counts := d.letterCounts(); counts["passed"] != 1 {
		t.Errorf("a record that nobody was owed has %d dead letters", counts["passed"])
	}

	// Reading all again repeats no letter of the new version, not even between records that are kept out of Seen.
	p = d.start(current)
	d.cliAndWait(current, "subscriptions", "seek", healthy.id, "--to=earliest")
	healthy.awaitAcknowledged("old")
	d.produce(eventRecord(0, loadType, "end"))
	healthy.awaitAcknowledged("end")
	behind.awaitAcknowledged("end")
	d.stop(p)

	if got := behind.Acknowledged(); !slices.Equal(got, append(owed, "end")) {
		t.Errorf("the subscriber that was behind has %q", got)
	}
	want := map[string]int{"passed": 2, string(old.Value): 1, "pending": 2, "between": 1}
	if got := d.letterCounts(); !maps.Equal(got, want) {
		t.Errorf("the dead letters are %v, want %v", got, want)
	}
}

package trace

import (
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// A customer chooses how many records there are, and nothing interrupts a decision. Each working out of the senders
// compares every record with every status, and allocates, so allocations count them.
func TestManyChangesDoNotMultiplyTheWork(t *testing.T) {
	const changes = 300
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	e := Evidence{Created: created, Event: Event{Offset: 5, LastOffset: 5, Time: created.Add(time.Minute)}}
	start := &statusrecord.Start{Kind: statusrecord.StartEarliest}
	for i := range int64(changes) {
		at := created.Add(time.Duration(i) * time.Hour)
		status := &statusrecord.Record{Tracking: statusrecord.Tracking{Start: start, Epoch: new(int64)}}
		status.Status = state.Status{Status: state.Active, Revision: i, CreatedAt: created}
		e.Records = append(e.Records, Record{Offset: i, Time: at, Subscription: &state.Subscription{}, Selects: i < changes-1})
		e.Statuses = append(e.Statuses, Status{Offset: i, Time: at, Record: status})
	}
	e.Sightings = []Sighting{{Entry: checkpoint.Entry{Offset: 1}, StatusEnd: 1, Unbroken: true}}

	if got := Decide(e); got.Verdict != Unknown {
		t.Errorf("the answer is %+v", got)
	}
	if n := testing.AllocsPerRun(1, func() { Decide(e) }); n >= changes {
		t.Errorf("%d changes cost %g allocations", changes, n)
	}
}

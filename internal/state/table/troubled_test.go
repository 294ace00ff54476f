package table

import (
	"fmt"
	"testing"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// A ranking asks after every change of the table.
func TestFindingTheHeldUnpacksNoSubscription(t *testing.T) {
	r := newRig(t, &Validator{})
	r.KeepValues()
	for i := range 200 {
		id := fmt.Sprint("s", i)
		r.apply(Answer{id, &statusrecord.Record{
			Status: state.Status{
				SubscriptionID: id, Status: []state.Phase{state.Paused, state.Active}[i%2], Revision: r.write(id, subscription("a", "")),
				Reason: state.ReasonFailures, FailingSince: r.now,
			},
			Tracking: statusrecord.Tracking{Epoch: new(r.statusEnd), Start: &statusrecord.Start{Kind: statusrecord.StartNow}},
		}})
	}
	r.write("s0", subscription("b", ""))
	r.write("s2", "")
	var held []Held
	if allocations := testing.AllocsPerRun(1, func() { held = r.Held() }); allocations > 20 || len(held) != 98 {
		t.Errorf("finding %d takes %v allocations", len(held), allocations)
	}
	for _, h := range held {
		if e, _ := r.Get(h.ID); h.Life != e.Life() || !h.Since.Equal(r.now) {
			t.Errorf("got %+v", h)
		}
	}
}

package partition

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/state"
)

func TestDormantSubscriptionsHaveNoLaneAndCostASnapshotNothing(t *testing.T) {
	r := newRig(t, roomy)
	for i := range 50 {
		id := fmt.Sprint("s", i)
		r.subscribe(id, "a", "")
		r.write(id, "a", `,"paused":true`)
		r.answer(id, state.Paused)
		r.produce("a")
	}
	first := r.m.Snapshot().Checkpoint
	r.produce("a")
	if second := r.m.Snapshot().Checkpoint; r.m.MayWait() || len(second.Parked) != 50 || &first.Parked[0] != &second.Parked[0] {
		t.Fatalf("there are %d lanes and %d parked, or the list was copied", len(r.m.lanes), len(second.Parked))
	}

	kept := slices.Clone(first.Parked)
	r.subscribe("s48", "a", "")
	if got := r.acceptAll("s48"); !slices.Equal(got, []int64{48, 49, 50}) {
		t.Errorf("the resumed subscription got %v", got)
	}
	if now := r.m.Snapshot().Checkpoint.Parked; len(now) != 49 || !slices.Equal(first.Parked, kept) {
		t.Errorf("%d are parked, or an earlier snapshot has changed", len(now))
	}
}

func TestAStoppedSubscriptionHasNoLaneButHoldsTheCommit(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.produce("b")
	r.write("s", "a", `,"paused":true`)
	r.produce("aa")
	if r.expectCommit(1); len(r.m.lanes) > 0 || r.entry("s").Dormant || r.waits()["s"] != stall.Unanswered {
		t.Fatalf("there are %d lanes, and the entry is %+v", len(r.m.lanes), r.entry("s"))
	}
	r.answer("s", state.Paused)
	if r.expectCommit(3); r.entry("s").Offset != 1 || r.m.MayWait() {
		t.Errorf("once it is paused, the entry is %+v", r.entry("s"))
	}
}

func TestAStoppedSubscriptionHasNotWaitedAsLongAsOneThatStoppedThereBefore(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("early", "a", "")
	r.subscribe("late", "a", "")
	r.write("early", "a", `,"paused":true`)
	r.waits()
	r.pass(time.Hour)
	r.write("late", "a", `,"paused":true`)
	r.pass(time.Second)
	var long []string
	r.m.Waits(r.now, time.Minute, func(w Wait) { long = append(long, w.Subscription) })
	if !slices.Equal(long, []string{"early"}) || r.waits()["late"] != stall.Unanswered {
		t.Errorf("%v have waited for a minute", long)
	}
}

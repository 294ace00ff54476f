package partition

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/state"
)

// waits lets a second pass, and returns why lanes have not moved in it.
func (r *rig) waits() map[string]stall.Reason {
	reasons := map[string]stall.Reason{}
	r.m.Waits(r.now, time.Hour, func(Wait) {})
	r.pass(time.Second)
	r.m.Waits(r.now, time.Second, func(w Wait) { reasons[w.Subscription] = w.Reason })
	return reasons
}

func TestEveryLaneThatStandsStillSaysWhy(t *testing.T) {
	r := newRig(t, roomy)
	for _, id := range []string{"served", "slow", "failing", "updated", "moved", "refused", "paused"} {
		r.subscribe(id, "a", "")
	}
	r.subscribe("filling", "a", `,"max_batch_size":10,"max_batch_wait_ms":60000`)
	r.write("updated", "b", "")
	r.write("moved", "a", "")
	r.answer("moved", state.PendingVerification)
	r.subscribe("refused", "a", `,"tier":"known-to-the-registrar"`)
	r.write("paused", "a", `,"paused":true`)
	r.answer("paused", state.Paused)
	r.produce("a")
	r.reply("served", 200)
	r.reply("failing", 500)
	want := map[string]stall.Reason{
		"slow": stall.EndpointSlow, "failing": stall.EndpointFailing, "updated": stall.Unanswered, "moved": stall.Challenge,
		"refused": stall.SettingsDiffer, "filling": stall.BatchFilling,
	}
	if got := r.waits(); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyReadingWaitsForRoomInTheDeadLetters(t *testing.T) {
	r := newRig(t, roomy)
	r.lettersRoom = 1
	r.subscribe("s", "a", "")
	r.produce("a")
	r.log = append(r.log, event.Record{Offset: 1, Value: []byte("bad")}, event.Record{Offset: 2, Value: []byte("bad")})
	r.produce("a")
	r.reply("s", 500)
	r.pass(5 * time.Second)
	r.reply("s", 200)
	r.expect("s[0]#1", "s[0]#2")
	if r.expectCommit(2); r.m.HeadWait() != stall.DeadLetters {
		t.Errorf("the head waits for %q", r.m.HeadWait())
	}
	r.lettersRoom = -1
	r.run()
	if r.expect("s[3]#1"); len(r.letters) != 2 || r.m.TakeCounts().Read != 4 {
		t.Errorf("the dead letters are %q", r.letters)
	}
}

func TestAnExhaustedBatchWaitsAloneForRoomInTheDeadLetters(t *testing.T) {
	r := newRig(t, roomy)
	r.lettersRoom = 1
	r.subscribe("s", "a", `,"on_exhausted":"dead_letter","max_batch_size":3`)
	r.produce("aaa")
	for range 3 {
		r.reply("s", 500)
		r.pass(30 * time.Second)
	}
	r.subscribe("other", "b", "")
	r.produce("b")
	if got := r.acceptAll("other"); !slices.Equal(got, []int64{3}) || r.waits()["s"] != stall.DeadLetters {
		t.Errorf("the other got %v, and the waits are %v", got, r.waits())
	}
	r.expectCommit(1)
	r.lettersRoom = -1
	r.pass(time.Second)
	if r.expectCommit(4); len(r.letters) != 3 {
		t.Errorf("the dead letters are %q", r.letters)
	}
}

func TestEventsThatArrivedWhileTheTableWasFreshAreRoutedLater(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.log = append(r.log, event.Record{Value: []byte(`{"id":"e","source":"s","type":"a"}`)})
	chunk, later := r.chunk(0), r.now.Add(time.Minute)
	if chunk.Arrived = later; r.m.ReadHead(&chunk, later) || r.m.HeadWait() != stall.TableBehind {
		t.Fatalf("an event that is newer than the table waits for %q", r.m.HeadWait())
	}
	chunk.Arrived = r.now
	r.m.ReadHead(&chunk, later)
	r.expect("s[0]#1")
}

func TestAMomentsWaitOfOursIsNotAsOldAsTheSubscribersFailure(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.produce("a")
	r.reply("s", 500)
	r.waits()
	r.pass(3 * time.Second)
	r.write("s", "a", "")
	r.m.Waits(r.now, time.Second, func(w Wait) { t.Errorf("at once it has waited for %+v", w) })
	if got := r.waits()["s"]; got != stall.Unanswered {
		t.Errorf("a second later it waits for %q", got)
	}
}

func TestABacklogThatIsBeingWorkedOffIsNoStall(t *testing.T) {
	r := newRig(t, tight)
	r.padding = 1000
	r.subscribe("s", "a", "")
	r.produce(strings.Repeat("a", 1000))
	for range 5 {
		r.reply("s", 200)
		if r.pass(20 * time.Millisecond); r.m.HeadWait() != stall.BufferFull || !r.m.WorksOffBacklog() {
			t.Fatalf("the head waits for %q; working off: %t", r.m.HeadWait(), r.m.WorksOffBacklog())
		}
	}
}

func TestABatchThatAShorterScheduleExhaustsDoesNotBlameTheDeadLetters(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"on_exhausted":"dead_letter"`)
	r.produce("a")
	r.reply("s", 500)
	e := r.entry("s")
	e.Batch.Attempts = 3
	r.restartFrom(&checkpoint.Checkpoint{Served: 1, StatusEnd: r.m.base.StatusEnd, Entries: []checkpoint.Entry{e}})
	if got := r.waits()["s"]; got != stall.EndpointFailing {
		t.Errorf("it waits for %q", got)
	}
}

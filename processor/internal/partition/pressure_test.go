package partition

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/state"
)

const tight = 256 << 10

func expectAll(t *testing.T, who string, offsets []int64, n int) {
	t.Helper()
	for i, offset := range offsets {
		if offset != int64(i) {
			t.Fatalf("%s got offset %d in place of %d", who, offset, i)
		}
	}
	if len(offsets) != n {
		t.Fatalf("%s got %d events of %d", who, len(offsets), n)
	}
}

func TestAHangingSubscriberFallsBehindAlone(t *testing.T) {
	for _, unwritten := range []bool{false, true} {
		r := newRig(t, tight)
		r.padding, r.unwritten["hangs"] = 1000, unwritten
		r.subscribe("hangs", "a", `,"max_batch_size":1000,"max_batch_wait_ms":0`)
		r.subscribe("healthy", "a", "")
		r.produce(strings.Repeat("a", 3000))

		var got []int64
		for range 150 {
			got = append(got, r.acceptAll("healthy")...)
			if held := r.m.Buffered(); held > tight+2000 {
				t.Fatalf("%d bytes are held", held)
			}
			r.pass(relieveEvery)
		}
		expectAll(t, "healthy", got, 3000)
		r.expectCommit(0)
		expectAll(t, "hangs", r.acceptAll("hangs"), 3000)
		r.expectCommit(3000)
	}
}

func TestTheLogIsReadOnceWhenAllAnswerPromptly(t *testing.T) {
	r := newRig(t, tight)
	r.padding = 1000
	r.subscribe("one", "a", `,"max_batch_size":10`)
	r.subscribe("other", "b", `,"max_batch_size":10`)
	r.produce(strings.Repeat("ab", 1500))
	for r.reply("o", 200) > 0 {
		r.pass(20 * time.Millisecond)
	}
	r.expectCommit(3000)
	if r.reread != 0 {
		t.Errorf("%d records were read again", r.reread)
	}
}

func TestShortBatchesLeaveEarlyWhenTheyCannotAllFill(t *testing.T) {
	r := newRig(t, tight)
	r.padding = 1000
	r.subscribe("s", "a", `,"max_batch_size":1000,"max_batch_wait_ms":60000`)
	r.produce(strings.Repeat("a", 1000))
	if got := r.acceptAll("s"); len(got) < 800 || r.reread != 0 {
		t.Errorf("%d events left without any time passing, and %d were read again", len(got), r.reread)
	}
}

func TestLanesThatResumeTogetherShareTheirReading(t *testing.T) {
	const lanes, apart = 200, 25
	r := newRig(t, roomy)
	for i := range lanes {
		id := fmt.Sprint("s", i)
		r.write(id, "b", `,"paused":true`)
		r.answer(id, state.Paused)
		r.produce(strings.Repeat("a", apart))
	}
	r.produce("b")
	paused := r.m.Snapshot().Checkpoint
	r.m.Drain()
	for i := range lanes {
		r.subscribe(fmt.Sprint("s", i), "b", "")
	}
	r.restartFrom(paused)
	if len(r.sent) != lanes || r.reread > 2*len(r.log) {
		t.Errorf("%d of %d lanes sent, after reading %d records of a log of %d", len(r.sent), lanes, r.reread, len(r.log))
	}
}

func TestALaneJustBehindDoesNotWaitForALongReplay(t *testing.T) {
	r := newRig(t, roomy)
	for _, id := range []string{"far", "near"} {
		r.write(id, "b", `,"paused":true`)
		r.answer(id, state.Paused)
		r.produce(strings.Repeat("a", map[string]int{"far": 5000, "near": 10}[id]))
	}
	paused := r.m.Snapshot().Checkpoint
	r.m.Drain()
	r.subscribe("far", "b", "")
	r.subscribe("near", "b", "")
	paused.Sort()
	m := New(r.m.cfg, r.table, paused, r, r.now)
	first, _ := m.NextRead()
	second, _ := m.NextRead()
	if first != 0 || second != 5000 {
		t.Errorf("the first two reads are at %d and %d", first, second)
	}
}

func TestSubscribersThatRecoverOneAfterAnotherShareFewReadings(t *testing.T) {
	const subscribers, apart = 100, 120 * time.Millisecond
	r := newRig(t, roomy)
	for i := range subscribers {
		r.subscribe(fmt.Sprint("s", i), "b", "")
	}
	r.padding = 10_000
	r.produce("b")
	r.reply("s", 503)
	r.produce("b" + strings.Repeat("a", 299) + "b")
	r.pass(5 * time.Second)

	recovered, longest := map[string]time.Time{}, time.Duration(0)
	for i := 0; i < subscribers || len(recovered) > 0; i++ {
		if id := fmt.Sprint("s", i); r.reply(id+"[0]", 200) > 0 {
			recovered[id] = r.now
		}
		for id, at := range recovered {
			r.reply(id+"[1]", 200)
			if longest = max(longest, r.now.Sub(at)); r.reply(id+"[301]", 200) > 0 || longest > time.Minute {
				delete(recovered, id)
			}
		}
		r.pass(apart)
	}
	if readings := r.reread / 301; readings > 8 || longest > longestGap+2*apart {
		t.Errorf("the log was read %d times, and one waited %s", readings, longest)
	}
	r.expectCommit(302)
}

func TestARetryThatIsLargerThanItsShareGivesItsLoanBackWhenItFails(t *testing.T) {
	r := newRig(t, tight)
	r.padding = tight * 3 / 4
	r.subscribe("s", "a", "")
	r.produce("a")
	r.reply("s", 500)
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.pass(5 * time.Second)
	r.expect("s[0]#1", "s[0]#2")
	r.reply("s", 500)
	if r.pass(time.Second); r.m.Demand().Retries != 0 {
		t.Errorf("it holds %d bytes until its next attempt", r.m.Demand().Retries)
	}
}

func TestARetryReadsNoFurtherThanItsBatch(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "b", "")
	r.produce("b")
	r.reply("s", 500)
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.produce(strings.Repeat("a", 2000))
	r.pass(5 * time.Second)
	if r.expect("s[0]#1", "s[0]#2"); r.reread > 100 {
		t.Errorf("%d records were read for it", r.reread)
	}
}

func TestALaneCutsNoMoreBatchesWhileOneIsDeferred(t *testing.T) {
	r := newRig(t, roomy)
	r.defers = true
	r.subscribe("s", "a", `,"max_in_flight_per_partition":3`)
	r.produce("aaaa")
	r.pass(2 * time.Second)
	r.expect("s[0]#1")
	r.defers = false
	r.reply("s[0]", 200)
	r.expect("s[1]#1", "s[2]#1", "s[3]#1")
}

func TestALaneGoesOnAfterATruncationTakesItsDeferredRequest(t *testing.T) {
	r := newRig(t, roomy)
	r.defers = true
	r.subscribe("s", "a", "")
	r.produce("aaa")
	r.expect("s[0]#1")
	r.log = r.log[:2]
	r.m.Truncated(2, r.now)
	r.head, r.behind = fetched.Chunk{}, fetched.Chunk{}
	r.pass(time.Second)
	r.expect("s[0]#1")
}

func TestALaneStopsGatheringBehindARequestThatHangs(t *testing.T) {
	for name, c := range map[string]struct {
		events, padding int
		deferred        bool
		after           time.Duration
	}{
		"many events":  {events: 200, after: 6 * time.Second},
		"large events": {events: 10, padding: 30 << 10, after: 6 * time.Second},
		"deferred":     {events: 200, deferred: true, after: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1<<30)
			r.padding, r.defers = c.padding, c.deferred
			r.subscribe("s", "a", "")
			r.produce(strings.Repeat("a", c.events))
			r.pass(c.after)
			before := r.m.Buffered()
			if r.produce(strings.Repeat("a", 4*c.events)); r.m.Buffered() != before {
				t.Errorf("it went from %d bytes to %d", before, r.m.Buffered())
			}
			expectAll(t, "s", r.acceptAll("s"), 5*c.events)
		})
	}
}

func TestOnlyALongReplayBesideOthersTakesTurnsAndShortSteps(t *testing.T) {
	r := newRig(t, 1<<30)
	r.padding, r.onlyHead = 4000, true
	r.subscribe("replays", "a", "")
	r.write("replays", "a", `,"paused":true`)
	r.answer("replays", state.Paused)
	r.produce(strings.Repeat("b", 1000))
	r.write("replays", "a", "")
	r.answer("replays", state.Active)
	alone := r.m.ReplaysBesideOthers(0)
	r.subscribe("live", "a", "")
	beside := r.m.ReplaysBesideOthers(0)

	r.m.SetCatchUpStep(10)
	chunk := fetched.Chunk{Next: 1000, Records: r.log}
	if r.m.ReadBehind(&chunk, r.now); alone || !beside || chunk.From != 10 {
		t.Fatalf("it takes turns alone: %t, and beside another: %t; a step took %d records", alone, beside, chunk.From)
	}
	for r.m.ReplaysBesideOthers(chunk.From) {
		r.m.ReadBehind(&chunk, r.now)
	}
	if chunk.From < 400 || chunk.From > 600 {
		t.Errorf("it took turns up to offset %d, want about 2 MiB before the head", chunk.From)
	}
}

package partition

import (
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/retry"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/state"
)

// turnGap is a little over the time between two requests at a rate of 1.
const turnGap = 1030 * time.Millisecond

// elsewhere reports the result of a request that another partition of the processor made.
func (r *rig) elsewhere(id string, result outbound.Result) {
	e, _ := r.table.Get(id)
	r.pacer.Answered(e.Route(), &result, lane.At(r.now))
	r.run()
}

func TestBatchesFillWhileTheyWaitForTheRate(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_requests_per_second":1,"max_batch_size":3,"max_batch_wait_ms":0`)
	r.produce("a")
	r.acceptAll("s")
	for range 4 {
		r.pass(200 * time.Millisecond)
		r.produce("a")
	}
	r.expect("s[0]#1")
	if e := r.entry("s"); e.Trouble != nil || e.Batch != nil {
		t.Errorf("it waits as %+v", e)
	}
	r.pass(250 * time.Millisecond)
	r.acceptAll("s")
	r.expect("s[1 2 3]#1")
}

func TestRetriesAndHalvesKeepToTheRate(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", splitting+`,"max_requests_per_second":0.1,"max_batch_size":2`)
	r.produce("aa")
	r.reply("s", 500)
	r.pass(9 * time.Second)
	r.expect("s[0 1]#1")
	r.pass(2 * time.Second)
	r.reply("s", 413)
	r.pass(9 * time.Second)
	r.expect("s[0 1]#2")
	r.pass(time.Second)
	r.expect("s[0]#1")
}

func TestANewRateAppliesAtOnce(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_requests_per_second":1e-300`)
	r.produce("aaa")
	r.acceptAll("s")
	r.pass(time.Hour)
	r.expect("s[0]#1")
	r.subscribe("s", "a", "")
	r.acceptAll("s")
	r.expect("s[1]#1", "s[2]#1")
}

func TestARateIsNamedWhileItKeepsALaneFromCatchingUp(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", `,"max_requests_per_second":5`)
	r.produce(strings.Repeat("a", 50))
	for step := range 120 {
		var reason stall.Reason
		r.m.Waits(r.now, 4*time.Second, func(w Wait) { reason = w.Reason })
		if step < 40 && reason != "" || step > 45 && step < 95 && reason != stall.RateLimit || step > 110 && reason != "" {
			t.Fatalf("after %d of 50 requests the reason is %q", len(r.sent), reason)
		}
		r.reply("s", 200)
		r.pass(100 * time.Millisecond)
	}
}

func TestALaneThatWaitsForItsRateFallsBehindAloneAndSendsFullBatches(t *testing.T) {
	const buffer, events = 256 << 10, 2000
	for rate, gap := range map[string]time.Duration{"4": turnGap / 4, "0.1": 10 * turnGap} {
		r := newRig(t, buffer)
		r.padding = 1000
		r.subscribe("limited", "a", `,"max_batch_size":20,"max_requests_per_second":`+rate)
		r.subscribe("other", "a", `,"max_batch_size":20,"max_batch_wait_ms":20`)
		r.produce(strings.Repeat("a", events))
		began, got := r.now, 0
		for ; got < events && r.now.Sub(began) < time.Second; r.pass(10 * time.Millisecond) {
			got += len(r.acceptAll("other"))
		}
		if got < events {
			t.Fatalf("beside a rate of %s, the other has %d events after a second", rate, got)
		}
		for got = 0; got < events; r.pass(gap / 4) {
			got += len(r.acceptAll("limited"))
			if r.m.Buffered() > buffer || r.m.HeadWait() != "" || r.now.Sub(began) > 110*gap {
				t.Fatalf("at a rate of %s, it has %d events after %s, with %d bytes held and the head waiting for %q",
					rate, got, r.now.Sub(began), r.m.Buffered(), r.m.HeadWait())
			}
		}
	}
}

func TestTheHeadDoesNotWaitForTheRateOfItsOnlySubscription(t *testing.T) {
	r := newRig(t, 256<<10)
	r.padding = 1000
	r.subscribe("s", "a", `,"max_requests_per_second":10`)
	r.produce(strings.Repeat("a", 2000))
	for range 100 {
		r.reply("s", 200)
		r.pass(10 * time.Millisecond)
	}
	if r.m.Head() != 2000 {
		t.Errorf("the head is at %d, and waits for %q", r.m.Head(), r.m.HeadWait())
	}
}

func TestA429HoldsBackTheOtherPartitions(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.subscribe("busy", "a", "")
	r.elsewhere("s", outbound.Result{StatusCode: 429, RetryAfter: time.Minute})
	r.elsewhere("busy", outbound.Result{StatusCode: 503, RetryAfter: time.Minute})
	r.produce("a")
	if reason := r.waits()["s"]; reason != stall.RetryAfter || r.entry("s").Trouble != nil {
		t.Errorf("it waits for %q as %+v", reason, r.entry("s"))
	}
	r.pass(58 * time.Second)
	r.expect("busy[0]#1")
	r.pass(time.Second)
	r.acceptAll("s")
	r.expect("s[0]#1")

	r.elsewhere("s", outbound.Result{StatusCode: 429, RetryAfter: time.Hour})
	r.produce("a")
	r.expect()
	r.write("s", "a", "")
	r.answer("s", state.Active)
	r.expect("s[1]#1")
}

func backingOff(t *testing.T, schedule ...time.Duration) *rig {
	r := newRig(t, roomy)
	r.schedule = retry.Schedule(schedule)
	r.restartFrom(&checkpoint.Checkpoint{})
	r.subscribe("s", "a", deadLettering)
	r.produce("aa")
	r.reply("s", 500)
	r.expect("s[0]#1")
	return r
}

var success = outbound.Result{StatusCode: 200}

func TestASuccessEarnsOneEarlyAttemptAMinuteWhichLeavesTheSchedule(t *testing.T) {
	r := backingOff(t, time.Hour)
	before := *r.entry("s").Batch
	r.elsewhere("s", success)
	r.reply("s", 500)
	r.expect("s[0]#2")

	r.elsewhere("s", success)
	r.pass(59 * time.Second)
	r.expect()
	r.pass(time.Second)
	r.reply("s", 500)
	r.expect("s[0]#2")

	r.pass(30 * time.Minute)
	r.expect()
	if after := *r.entry("s").Batch; after != before || len(r.letters) > 0 {
		t.Errorf("the batch went from %+v to %+v, with the letters %q", before, after, r.letters)
	}
	r.restartFrom(r.m.Snapshot().Checkpoint)
	r.elsewhere("s", success)
	r.acceptAll("s")
	r.expect("s[0]#2", "s[1]#1")
}

func TestAShortBackOffIsWaitedOut(t *testing.T) {
	r := backingOff(t, time.Minute)
	r.elsewhere("s", success)
	r.pass(59 * time.Second)
	r.expect()
}

func TestAReplayAtARateDoesNotKeepTheBufferFull(t *testing.T) {
	r := newRig(t, 256<<10)
	r.padding = 1000
	r.subscribe("s", "a", `,"paused":true`)
	r.answer("s", state.Paused)
	r.produce(strings.Repeat("a", 2000))
	r.subscribe("s", "a", `,"max_requests_per_second":10`)
	full := 0
	for range 200 {
		if r.reply("s", 200); r.m.underPressure() {
			full++
		}
		r.pass(100 * time.Millisecond)
	}
	if full > 20 || len(r.sent) < 190 {
		t.Errorf("it made %d requests in 20 s, and the buffer was full at %d of 200 looks", len(r.sent), full)
	}
}

func TestARestEndsWhenTheProcessorsShareGrows(t *testing.T) {
	const partitions = 64
	r := newRig(t, 256<<10)
	r.partitions = partitions
	r.padding = 1000
	r.subscribe("s", "a", `,"max_requests_per_second":1`)
	r.produce(strings.Repeat("a", 2000))
	r.reply("s", 200)
	r.pass(200 * time.Millisecond)
	r.expect("s[0]#1")
	for range partitions - 1 {
		r.pacer.Join(false)
	}
	r.run()
	r.pass(turnGap)
	r.expect("s[1]#1")
}

func TestABusyLaneLeavesThePacerOnceItsHoldIsOver(t *testing.T) {
	r := newRig(t, roomy)
	r.subscribe("s", "a", "")
	r.elsewhere("s", outbound.Result{StatusCode: 429, RetryAfter: time.Second})
	r.produce("aaa")
	r.pass(2 * time.Second)
	r.reply("s", 200)
	r.expect("s[0]#1", "s[1]#1")
	for _, l := range r.m.lanes {
		if l.pace != nil {
			t.Error("it still asks for every turn")
		}
	}
}

package integration

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func (s *subscriber) awaitPaused(reason state.PauseReason) state.Status {
	s.d.t.Helper()
	status := s.awaitPhase(state.Paused)
	if status.Reason != reason {
		s.d.t.Fatalf("%s is paused for the reason %q, want %q", s.id, status.Reason, reason)
	}
	return status
}

// produceUnseen produces events for a stopped subscriber, and demands that it gets none and does not hold the offset.
func (s *subscriber) produceUnseen(name string) []*kgo.Record {
	s.d.t.Helper()
	s.d.awaitStatusesApplied()
	before := len(s.Requests())
	events := s.d.produce(s.d.spread(series(name, 10))...)
	s.d.awaitNoLag()
	must(s.d.t, s.hasHadRequests(before)())
	return events
}

func TestUpdateAndDeletionWhileRunning(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("changing", fields{"filter": where("data.n", "eq", 0)})
	first := d.produce(series("first", 2)...)
	d.awaitNoLag()

	moved := d.subscriberAt(d.newReceiver(), s.id, fields{"filter": where("data.n", "eq", 1)})
	moved.update(nil, state.Active)
	second := d.produce(series("second", 2)...)
	d.awaitNoLag()
	s.awaitOnce(first[:1])
	moved.awaitOnce(second[1:])

	moved.delete()
	moved.awaitTombstone()
	moved.produceUnseen("third")
}

func TestDeletingAFailingSubscriptionFreesTheOffset(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("failing", nil)
	s.Answer(testbed.Hang)
	d.produce(series("e", 3)...)
	s.awaitRequests(1)
	d.awaitCommitted(0)

	s.delete()

	d.awaitNoLag()
	d.awaitMetric(p, 0, "eep_buffer_bytes")
}

func TestRejectedUpdateKeepsThePosition(t *testing.T) {
	d := deploy(t, 2)
	p := d.start()
	s := d.subscribe("mistyped", nil)
	first := d.produce(d.spread(series("first", 4))...)
	d.awaitNoLag()

	s.update(fields{"max_batch_size": 0}, state.Rejected)
	held := s.produceUnseen("held")
	d.stop(p)
	d.start()
	s.write(fields{"max_batch_size": nil})

	s.awaitOnce(first, held)
}

func TestPauseOnRequestAndResumeWithoutAGap(t *testing.T) {
	d := deploy(t, 2)
	p := d.start()
	s := d.subscribe("pausing", nil)
	first := d.produce(d.spread(series("first", 4))...)
	d.awaitNoLag()

	s.write(fields{"paused": true})
	s.awaitPaused(state.ReasonRequested)
	held := s.produceUnseen("held")
	d.stop(p)
	d.start()

	// Resuming lowers the committed offset to what is owed.
	release := make(chan struct{})
	s.Answer(inTurn(testbed.Reply{Hold: release}))
	s.update(fields{"paused": false}, state.Active)
	d.awaitCommitted(held[0].Offset)
	close(release)
	s.awaitOnce(first, held, d.produce(d.spread(series("last", 4))...))
	d.awaitNoLag()
}

func TestFivePausesUnderLoadWithRequestsOpen(t *testing.T) {
	d := deploy(t, 4)
	d.start()
	s := d.subscribe("restless", batchesOf(50))
	s.Answer(inTurn(testbed.Reply{Delay: 300 * time.Millisecond}))
	finishLoad := d.startLoad()

	for range 5 {
		s.awaitProgress(20)
		await(t, func() error {
			if open, _ := s.Open(); open == 0 {
				return errors.New("no request is open")
			}
			return nil
		})
		s.update(fields{"paused": true}, state.Paused)
		s.update(fields{"paused": false}, state.Active)
	}

	s.Answer(testbed.Always(200))
	s.awaitAtLeastOnce(finishLoad())
	d.awaitNoLag()
}

func TestGonePausesAtOnce(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("gone", nil)
	s.Answer(testbed.Always(410))
	first := d.produce(series("first", 3)...)

	s.awaitPaused(state.ReasonGone)
	held := s.produceUnseen("held")
	must(t, s.hasHadRequests(1)())

	s.Answer(testbed.Always(200))
	s.write(nil)
	s.awaitOnce(first, held)
	s.awaitHealthy()
}

func TestFiveFailedDeliveriesPause(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=50ms,50ms", "--pause-after-failures=")
	p := d.start()
	s := d.subscribe("failing", nil)
	s.Answer(testbed.Always(500))
	first := d.produce(series("first", 3)...)

	if status := s.awaitPaused(state.ReasonFailures); status.FailureCount != 5 || status.LastError == "" {
		t.Errorf("paused with failure_count %d and last_error %q, want 5 and the error", status.FailureCount, status.LastError)
	}
	d.stop(p)
	d.start()
	held := s.produceUnseen("held")
	must(t, s.hasHadRequests(5*3)())
	requireSameBatch(t, s.Requests())

	s.Answer(testbed.Always(200))
	s.write(nil)
	s.awaitOnce(first, held)
	s.awaitHealthy()
}

func TestWritingTheRecordAgainRetriesAtOnce(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	d.start()
	s := d.subscribe("waiting", nil)
	s.Answer(inTurn(testbed.Reply{Status: 500}, testbed.Reply{}))
	events := d.produce(series("e", 3)...)

	status := s.awaitFailing()
	if wait := status.NextAttemptAt.Sub(s.Requests()[0].Time); wait < time.Hour-time.Second || wait > 67*time.Minute {
		t.Errorf("next_attempt_at is %s after the failure, want an hour and up to a tenth", wait)
	}
	if status.FailureCount != 0 || status.FailingSince.IsZero() {
		t.Errorf("after one attempt failure_count is %d and failing_since %s", status.FailureCount, status.FailingSince)
	}

	s.write(nil)
	s.awaitOnce(events)
	s.awaitHealthy()
}

func TestLeaseEndsAndIsRenewed(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("leased", fields{"lease_seconds": 300})
	first := d.produce(series("first", 2)...)
	d.awaitNoLag()

	end := s.endLeaseIn(4 * time.Second)

	if status := s.awaitPhase(state.Expired); !status.ExpiresAt.Equal(end) || time.Now().Before(end) {
		t.Errorf("expired at %s with expires_at %s, want %s", time.Now(), status.ExpiresAt, end)
	}
	held := s.produceUnseen("held")

	if status := s.update(nil, state.Active); time.Until(status.ExpiresAt) < 3*time.Minute {
		t.Errorf("after the renewal expires_at is %s", status.ExpiresAt)
	}
	s.awaitOnce(first, held)
}

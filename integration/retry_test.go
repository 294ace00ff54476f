package integration

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// fullBatchesOf makes a subscription whose batches leave only when full, so that a test knows what each holds.
func fullBatchesOf(size int) fields {
	return fields{"max_batch_size": size, "max_batch_wait_ms": 60000}
}

// inTurn gives the replies one after the other, and the last one from then on.
func inTurn(replies ...testbed.Reply) testbed.Script {
	return func(testbed.Request) testbed.Reply {
		reply := replies[0]
		if len(replies) > 1 {
			replies = replies[1:]
		}
		return reply
	}
}

func requireSameBatch(t *testing.T, attempts []testbed.Request) {
	t.Helper()
	for i, attempt := range attempts {
		if !bytes.Equal(attempt.Body, attempts[0].Body) || attempt.WebhookID() != attempts[0].WebhookID() {
			t.Fatalf("attempt %d is %s %v, but the first was %s %v",
				i+1, attempt.WebhookID(), attempt.EventIDs, attempts[0].WebhookID(), attempts[0].EventIDs)
		}
	}
}

func TestFailedBatchIsResentWholeAndHoldsTheOffset(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("failing", fullBatchesOf(5))
	first := d.produce(series("first", 5)...)
	s.awaitOnce(first)

	s.Answer(testbed.Always(500))
	owed := d.produce(series("owed", 10)...)
	d.awaitCommitted(5)
	s.awaitRequests(1 + 6)
	must(t, d.committedIs(0, 5))

	d.stop(p)
	must(t, d.committedIs(0, 5))
	d.start()
	s.awaitRequests(len(s.Requests()) + 6)
	must(t, d.committedIs(0, 5))

	s.Answer(testbed.Always(204))
	d.awaitNoLag()
	s.awaitOnce(first, owed)
	requests := s.Requests()
	requireSameBatch(t, requests[1:len(requests)-1])
	requireBody(t, requests[1], batchBody(owed[:5]))
}

func TestFailedBatchCountsAsOneFailure(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=100ms,100ms")
	d.start()
	s := d.subscribe("failing", fullBatchesOf(5))
	// The first attempt of the second round stays open, so that the count stands still.
	release := make(chan struct{})
	failure := testbed.Reply{Status: 503}
	s.Answer(inTurn(failure, failure, failure, testbed.Reply{Hold: release}))

	before := time.Now()
	events := d.produce(series("e", 5)...)

	status := s.awaitStatus("a failure", func(status state.Status) bool { return status.FailureCount > 0 })
	if status.FailureCount != 1 || status.Status != state.Active {
		t.Errorf("the subscription is %s with failure_count %d, want active with 1", status.Status, status.FailureCount)
	}
	must(t, says(status.LastError, "503"))
	if second := s.Requests()[1].Time; status.FailingSince.Before(before.Truncate(time.Second)) || status.FailingSince.After(second) {
		t.Errorf("failing_since is %s, want the first attempt, between %s and %s", status.FailingSince, before, second)
	}

	close(release)
	s.awaitOnce(events)
	s.awaitHealthy()
}

func TestOnlyA2xxAcknowledges(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	elsewhere := d.newReceiver()
	redirect := http.Header{"Location": {elsewhere.URL}}
	var subscribers []*subscriber
	for _, status := range []int{302, 307, 400, 401, 404} {
		s := d.subscribe(strconv.Itoa(status), nil)
		s.Answer(inTurn(testbed.Reply{Status: status, Header: redirect}))
		subscribers = append(subscribers, s)
	}
	events := d.produce(series("e", 3)...)

	for _, s := range subscribers {
		must(t, says(s.awaitFailing().LastError, s.id))
		requireSameBatch(t, s.awaitRequests(3))
		d.awaitCommitted(0)
		s.Answer(testbed.Always(202))
		s.awaitOnce(events)
	}
	if n := len(elsewhere.Requests()) + len(elsewhere.Challenges()); n > 0 {
		t.Errorf("%d redirects were followed", n)
	}
}

func TestReplyAfterTheTimeoutIsAFailure(t *testing.T) {
	d := deploy(t, 1, "--delivery-timeout=2s")
	d.start()
	s := d.subscribe("slow", nil)
	s.Answer(testbed.Hang)
	events := d.produce(series("e", 2)...)

	s.awaitFailing()
	requireSameBatch(t, s.awaitRequests(2))

	s.Answer(testbed.Always(200))
	s.awaitAtLeastOnce(events)
}

func TestEndlessReplyBodyIsCutOff(t *testing.T) {
	d := deploy(t, 1, "--verify-intent=false")
	cut := make(chan struct{}, 100)
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 4096); t.Context().Err() == nil; {
			if _, err := w.Write(chunk); err != nil {
				cut <- struct{}{}
				return
			}
		}
	}))
	t.Cleanup(endless.Close)
	p := d.start()
	d.subscribe("endless", fields{"delivery_url": endless.URL})

	d.produce(series("e", 3)...)

	d.awaitNoLag()
	await(t, func() error {
		if len(cut) != 3 {
			return fmt.Errorf("%d replies were cut off, want 3", len(cut))
		}
		return nil
	})
	d.awaitMetric(p, 3, "eep_requests_total", `outcome="delivered"`)
}

func TestRetryAfter(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	const wait = 3 * time.Second
	honoured := map[string]testbed.Script{
		"seconds": inTurn(testbed.Reply{Status: 429, Header: http.Header{"Retry-After": {"3"}}}),
		"date": func(r testbed.Request) testbed.Reply {
			date := r.Time.Add(wait + time.Second).UTC().Format(http.TimeFormat)
			return testbed.Reply{Status: 503, Header: http.Header{"Retry-After": {date}}}
		},
	}
	ignored := map[string]testbed.Script{
		"nonsense": inTurn(testbed.Reply{Status: 503, Header: http.Header{"Retry-After": {"when it suits"}}}),
		"on-a-500": inTurn(testbed.Reply{Status: 500, Header: http.Header{"Retry-After": {"3000"}}}),
	}
	subscribers := map[string]*subscriber{}
	for _, scripts := range []map[string]testbed.Script{honoured, ignored} {
		for id, script := range scripts {
			subscribers[id] = d.subscribe(id, nil)
			subscribers[id].Answer(script)
		}
	}
	capped := d.subscribe("capped", nil)
	capped.Answer(inTurn(testbed.Reply{Status: 429, Header: http.Header{"Retry-After": {"86400"}}}))

	d.produce(series("e", 1)...)

	for id := range honoured {
		attempts := subscribers[id].awaitRequests(2)
		if waited := attempts[1].Time.Sub(attempts[0].Time); waited < wait {
			t.Errorf("%s: the retry came after %s, want %s at least", id, waited, wait)
		}
	}
	for id := range ignored {
		subscribers[id].awaitRequests(3)
	}
	if due := time.Until(capped.awaitFailing().NextAttemptAt); due < 55*time.Minute || due > 67*time.Minute {
		t.Errorf("after Retry-After of a day the next attempt is in %s, want an hour", due)
	}
}

// These two are not subtests, which start last and would add their 20 s wait to the end of the run.

func TestRetryKeepsItsBatchAttemptAndDeadlineAcrossAStop(t *testing.T) {
	testRetryAcrossAHandover(t, (*deployment).stop)
}

func TestRetryKeepsItsBatchAttemptAndDeadlineAcrossAKill(t *testing.T) {
	testRetryAcrossAHandover(t, func(_ *deployment, p *testbed.Processor) { p.Kill() })
}

func testRetryAcrossAHandover(t *testing.T, end func(*deployment, *testbed.Processor)) {
	const wait = 20 * time.Second
	d := deploy(t, 1, shortSession, "--retry-schedule=100ms,"+wait.String()+",1h")
	p := d.start()
	s := d.subscribe("failing", batchesOf(10))
	s.Answer(inTurn(testbed.Reply{Status: 500}, testbed.Reply{Status: 500}, testbed.Reply{}))
	first := d.produce(series("first", 3)...)
	second := s.awaitRequests(2)[1]
	// A new owner that formed its batch afresh would put these in it.
	later := d.produce(series("later", 3)...)
	s.awaitStatus("the third attempt's time", func(status state.Status) bool {
		return status.NextAttemptAt.After(second.Time.Add(wait / 2))
	})

	end(d, p)
	d.start()

	s.awaitOnce(first, later)
	attempts := s.Requests()[:3]
	requireSameBatch(t, attempts)
	if waited := attempts[2].Time.Sub(second.Time); waited < wait {
		t.Errorf("the third attempt came %s after the second, want %s at least", waited, wait)
	}
	await(t, func() error {
		if !slices.ContainsFunc(d.attempts(), func(a loggedAttempt) bool {
			return a.WebhookID == second.WebhookID() && a.Attempt == 3 && a.Outcome == "delivered"
		}) {
			return errors.New("the delivery log has no third attempt that was delivered")
		}
		return nil
	})
}

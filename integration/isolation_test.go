package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

const (
	smallBuffer      = "--max-buffer-bytes=1MiB"
	smallBufferBytes = 1 << 20
)

// backlog returns events of about 4 KB that add up to at least that many small buffers.
func backlog(name string, buffers int) []*kgo.Record {
	return paddedSeries(name, buffers*smallBufferBytes/4000+1, 4000)
}

// crowd returns n subscribers, not yet written, that share one endpoint.
func (d *deployment) crowd(n int, fieldsOf func(i int) fields) []*subscriber {
	receiver := d.newReceiver()
	subscribers := make([]*subscriber, n)
	for i := range subscribers {
		subscribers[i] = d.subscriberAt(receiver, fmt.Sprint("s", i), fieldsOf(i).with(fields{"verify_intent": false}))
	}
	return subscribers
}

// ownEvents selects the events of a series whose number is i.
func ownEvents(i int) fields { return fields{"filter": where("data.n", "eq", i)} }

// awaitOwnEvents waits until subscriber i of a crowd has event i of each series: in order, and nothing else.
func (d *deployment) awaitOwnEvents(subscribers []*subscriber, rounds ...[]*kgo.Record) {
	d.t.Helper()
	await(d.t, func() error {
		got := map[string][]string{}
		for _, request := range subscribers[0].Requests() {
			if request.Acknowledged() {
				got[request.Subscription()] = append(got[request.Subscription()], request.EventIDs...)
			}
		}
		for i, s := range subscribers {
			var want []*kgo.Record
			for _, round := range rounds {
				want = append(want, round[i])
			}
			if err := inPartitionOrder(want, got[s.id]); err != nil {
				return fmt.Errorf("%s: %w", s.id, err)
			}
		}
		return nil
	})
}

func TestHangingSubscriberFallsBehindAlone(t *testing.T) {
	d := deployAlone(t, 2, smallBuffer)
	p := d.start()
	healthy, hanging := d.subscribe("healthy", batchesOf(50)), d.subscribe("hanging", batchesOf(50))
	hanging.Answer(testbed.Hang)

	// The delivery timeout is minutes away, so the healthy one gets these while the other's requests stay open.
	first := d.produce(d.spread(backlog("first", 5))...)
	healthy.awaitOnce(first)
	await(t, hanging.hasHadRequests(2))
	if used := d.metric(p, "eep_buffer_bytes"); used > smallBufferBytes {
		t.Errorf("%v bytes are buffered, over the limit of %d", used, smallBufferBytes)
	}

	d.stop(p)
	second := d.produce(d.spread(backlog("second", 5))...)
	p = d.start()
	healthy.awaitOnce(first, second)
	d.awaitCommitted(0)
	d.awaitMetric(p, 0, "eep_head_lag_events")

	// The endpoint comes back: its open connections break, and it answers again.
	await(t, hanging.hasHadRequests(4))
	hanging.Answer(testbed.Always(200))
	hanging.DropConnections()
	hanging.awaitOnce(first, second)
	d.awaitNoLag()
	healthy.awaitOnce(first, second)
	d.awaitMetric(p, 0, "eep_lanes_behind")
}

// promptSubscriber acknowledges each request without parsing it, and has none until record is called. Under the
// race detector on a busy machine, parsing a large batch takes long enough for a subscriber to count as slow.
func (d *deployment) promptSubscriber(id string, more fields) (s *subscriber, record func()) {
	d.t.Helper()
	var (
		mu       sync.Mutex
		received []*http.Request
	)
	front := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			panic(http.ErrAbortHandler)
		}
		kept := httptest.NewRequest(r.Method, r.URL.String(), bytes.NewReader(body))
		kept.Header = r.Header
		mu.Lock()
		defer mu.Unlock()
		received = append(received, kept)
	}))
	d.t.Cleanup(front.Close)
	s = d.subscribe(id, more.with(fields{"delivery_url": front.URL, "verify_intent": false}))
	return s, func() {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range received {
			s.ServeHTTP(httptest.NewRecorder(), r)
		}
	}
}

func TestPromptSubscribersHaveTheLogReadOnce(t *testing.T) {
	d := deployAlone(t, 1, smallBuffer)
	p := d.start()
	a, recordA := d.promptSubscriber("a", batchesOf(50))
	b, recordB := d.promptSubscriber("b", batchesOf(50))
	d.stop(p)
	events := d.produce(backlog("e", 10)...)

	p = d.start()

	d.awaitNoLag()
	recordA()
	recordB()
	a.awaitOnce(events)
	b.awaitOnce(events)
	// On a busy machine a receiver can be slow enough to fall behind and have the log read again, so allow some of that.
	reads := d.metric(p, "eep_fetched_bytes_total") / float64(bytesOf(events))
	t.Logf("the log was read %.2f times", reads)
	if reads < 1 || reads > 4 {
		t.Errorf("the log was read %.2f times, want about once", reads)
	}
}

func TestFailingSubscribersLeaveRequestsForOthers(t *testing.T) {
	d := deploy(t, 1, "--max-requests=8", "--delivery-timeout=3s")
	p := d.start()
	stuck := d.crowd(12, func(int) fields { return nil })
	stuck[0].Answer(testbed.Hang)
	d.writeAll(stuck, nil)
	healthy := d.subscribe("healthy", nil)
	first := d.produce(series("first", 1)...)
	for _, s := range stuck {
		s.awaitFailing()
	}

	// Failing subscribers get four requests at a time, so eight more take a whole timeout at least.
	attempts := len(stuck[0].Requests()) + 8
	awaitWhile(t, func() error {
		if open := d.metric(p, "eep_requests_open"); open > 8 {
			return fmt.Errorf("%v requests are open, over --max-requests", open)
		}
		return nil
	}, func() error {
		if got := len(stuck[0].Requests()); got < attempts {
			return fmt.Errorf("the hanging endpoint has had %d requests, want %d", got, attempts)
		}
		return nil
	})
	// One at a time behind twelve that take 3 s each, these would outlast the test's patience.
	healthy.awaitAtLeastOnce(first, d.produce(series("second", 100)...))
}

func TestThousandStuckAtDifferentOffsetsSurviveAKill(t *testing.T) {
	d := deployAlone(t, 1, shortSession, "--retry-schedule=10s")
	p := d.start()
	subscribers := d.crowd(1000, ownEvents)
	d.writeAll(subscribers, nil)
	subscribers[999].awaitPhase(state.Active)
	served := d.produce(series("served", 1000)...)
	d.awaitNoLag()

	subscribers[0].Answer(testbed.Always(503))
	stuck, waiting := d.produce(series("stuck", 1000)...), d.produce(series("waiting", 1000)...)
	for _, s := range subscribers {
		s.awaitFailing()
	}
	p.Kill()
	must(t, d.committedIs(0, stuck[0].Offset))

	d.start("--session-timeout=20s")
	// Any earlier, a request that the killed processor left behind could get a 200 and count as a repeat.
	subscribers[0].Answer(testbed.Always(200))
	d.awaitOwnEvents(subscribers, served, stuck, waiting)
	d.awaitNoLag()
}

func TestThousandThatRecoverTogetherShareTheirReread(t *testing.T) {
	d := deployAlone(t, 1, smallBuffer, "--retry-schedule=5s")
	p := d.start()
	subscribers := d.crowd(1000, ownEvents)
	subscribers[0].Answer(testbed.Always(503))
	d.writeAll(subscribers, nil)
	subscribers[999].awaitPhase(state.Active)
	var rounds [][]*kgo.Record
	for i := range 4 {
		rounds = append(rounds, d.produce(paddedSeries(fmt.Sprint("round", i), 1000, 1000)...))
	}
	for _, s := range subscribers {
		s.awaitFailing()
	}
	before := d.metric(p, "eep_fetched_bytes_total", `reader="catch_up"`)

	subscribers[0].Answer(testbed.Always(200))

	d.awaitOwnEvents(subscribers, rounds...)
	reads := (d.metric(p, "eep_fetched_bytes_total", `reader="catch_up"`) - before) / float64(bytesOf(slices.Concat(rounds...)))
	t.Logf("the log was read again %.1f times", reads)
	if reads == 0 || reads > 50 {
		t.Errorf("1000 subscribers had the log read again %.1f times, want them to share a few reads", reads)
	}
}

func TestHundredThousandPausedKeepTheirPlaceInOneCheckpoint(t *testing.T) {
	d := deployAlone(t, 1)
	count := 100_000
	if testing.Short() {
		count = 10_000
	}
	p := d.start()
	subscribers := d.crowd(count, ownEvents)
	d.writeAll(subscribers, fields{"paused": true})
	subscribers[count-1].awaitPhase(state.Paused)
	d.awaitMetric(p, float64(count), "eep_subscriptions", `status="paused"`)
	resumed := []*subscriber{subscribers[0], subscribers[count/2], subscribers[count-1]}
	var events []*kgo.Record
	for _, n := range []int{0, count / 2, count - 1} {
		events = append(events, envelope(fmt.Sprint("e-", n), fields{"data": fields{"n": n}}))
	}

	// The offset passes the events only once every paused position is durable.
	d.produce(events...)
	d.awaitNoLag()
	d.stop(p)
	keys := withoutRepeats(idsOf(d.readAll(d.topic("checkpoints"))))
	if len(keys) > 5 {
		t.Errorf("the checkpoints of one partition are spread over %d keys", len(keys))
	}

	d.start()
	d.writeAll(resumed, fields{"paused": false})
	d.awaitOwnEvents(resumed, events)
}

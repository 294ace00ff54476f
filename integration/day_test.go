package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func TestAWholeDay(t *testing.T) {
	d := deploy(t, 2, "--retry-schedule=100ms", "--pause-after-failures=2")
	api := d.startAPI()

	t.Log("subscribe over HTTP and pass the challenge")
	s, created := d.subscribeOver(api, fields{"max_batch_size": 5, "max_batch_wait_ms": 500})
	id, path := created.ID, created.path()
	if len(s.Challenges()) != 1 {
		t.Fatalf("the endpoint had %d challenges, want 1", len(s.Challenges()))
	}

	t.Log("receive batches")
	morning := d.produce(d.spread(series("morning", 20))...)
	s.awaitOnce(morning)
	for _, request := range s.Requests() {
		requireHeader(t, request, "Content-Type", "application/cloudevents-batch+json")
		must(t, verifyAsStandardWebhook(created.Secret, request))
	}
	if n := len(s.Requests()); n >= len(morning) {
		t.Errorf("%d events came in %d requests", len(morning), n)
	}

	t.Log("fail until paused")
	s.Answer(testbed.Always(http.StatusInternalServerError))
	noon := d.produce(d.spread(series("noon", 12))...)
	if paused := api.awaitStatus(path, "paused"); paused.Reason != "failures" {
		t.Fatalf("it is paused as %s", paused.raw)
	}

	t.Log("find the cause")
	must(t, says(d.cli("subscriptions", "list"), id, "paused (failures)", "HTTP 500", "acme"))
	must(t, says(d.cli("subscriptions", "show", id), "paused (failures)", "HTTP 500", "2 in a row", "subscriptions resume "+id))
	api.awaitAnswer(path, "a lag of 12", func(a apiAnswer) bool { return a.Lag == 12 })
	await(t, func() error {
		return says(d.cli("subscriptions", "log", id), "delivered", "undeliverable", "HTTP 500", "noon-")
	})

	t.Log("resume with nothing missing")
	s.Answer(testbed.Always(http.StatusOK))
	must(t, says(d.cli("subscriptions", "resume", id), "resumed", "active"))
	s.awaitOnce(morning, noon)

	t.Log("rotate the secret")
	next := state.NewSecret()
	change := func(changes fields) {
		t.Helper()
		s.revision = api.patch(200, path, changes).Revision
		s.awaitPhase(state.Active) // the API replies without the status if that is slow to come
	}
	change(fields{"delivery_secret": next, "previous_delivery_secret": created.Secret})
	during := s.deliveryOf(envelope("during-rotation", nil))
	must(t, verifyAsStandardWebhook(created.Secret, during))
	must(t, verifyAsStandardWebhook(next, during))
	change(fields{"previous_delivery_secret": nil})
	evening := d.nextSecond()
	after := s.deliveryOf(envelope("after-rotation", nil))
	must(t, verifyAsEEP(next, after))
	if verifyAsEEP(created.Secret, after) == nil {
		t.Error("the old secret still signs")
	}

	t.Log("replay from a time")
	before := len(s.acknowledged())
	d.cli("subscriptions", "seek", id, evening.Format(time.RFC3339Nano))
	s.awaitAcknowledgedSince(before, "after-rotation")

	t.Log("redrive a dead letter")
	change(fields{"on_exhausted": "dead_letter"})
	s.Answer(testbed.Always(http.StatusUnprocessableEntity))
	d.produce(envelope("refused", nil))
	await(t, func() error { return says(d.cli("dead-letters", "list"), "delivery_exhausted", id, "HTTP 422") })
	s.Answer(testbed.Always(http.StatusOK))
	d.cli("dead-letters", "redrive", "--subscription", id)
	s.awaitAcknowledgedSince(before, "after-rotation", "refused")

	t.Log("delete")
	api.send(204, http.MethodDelete, path, nil)
	api.get(404, path)
	s.awaitTombstone()
	requests := len(s.Requests())
	d.produce(d.spread(series("night", 4))...)
	d.awaitNoLag()
	must(t, s.hasHadRequests(requests)())

	written := d.processors[0].Output()
	for _, topic := range []string{"status", "checkpoints", "deliveries", "dead-letters"} {
		for _, record := range d.readAll(d.topic(topic)) {
			written += fmt.Sprintf("%s %s %s", record.Key, record.Value, record.Headers)
		}
	}
	for _, private := range []string{created.Secret, next, acmeKey, "/hook"} {
		if strings.Contains(written, private) {
			t.Errorf("%s is in the log or in a topic", private)
		}
	}
}

// deliveryOf produces the event, and returns the request that carries it.
func (s *subscriber) deliveryOf(event *kgo.Record) testbed.Request {
	s.d.t.Helper()
	before := len(s.Requests())
	s.d.produce(event)
	request := s.awaitRequests(before + 1)[before]
	if !slices.Equal(request.EventIDs, []string{string(event.Key)}) {
		s.d.t.Fatalf("the request carries %q, want %s", request.EventIDs, event.Key)
	}
	s.awaitAll([]*kgo.Record{event}) // a request is listed before it is answered
	return request
}

// awaitAcknowledgedSince waits until just these ids follow the first n that were acknowledged.
func (s *subscriber) awaitAcknowledgedSince(n int, want ...string) {
	s.d.t.Helper()
	await(s.d.t, func() error {
		if got := s.acknowledged()[n:]; !slices.Equal(got, want) {
			return fmt.Errorf("%s has since acknowledged %q, want %q", s.id, got, want)
		}
		return nil
	})
}

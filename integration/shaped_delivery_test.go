package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func orderWithNote(id, note string) *kgo.Record {
	return &kgo.Record{Value: fmt.Appendf(nil,
		`{"specversion":"1.0","id":%q,"source":"shop","type":"order.paid","data":{"total":1.50,"note":%q,"card":"4242"}}`, id, note)}
}

func TestFieldsAreSentInEveryFormatAndFiltersSeeTheRest(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	total := fields{"fields": []string{"data.total"}, "filter": where("data.card", "eq", "4242")}
	structured := d.subscribe("structured", total)
	strict := d.subscribe("strict", total.with(fields{"delivery_format": state.FormatStrict}))
	binary := d.subscribe("binary", total.with(fields{"delivery_format": state.FormatBinary}))
	batched := d.subscribe("batched", total.with(batchesOf(10)))

	d.produce(orderWithNote("o-1", "private"))

	const short = `{"specversion":"1.0","id":"o-1","source":"shop","type":"order.paid","data":{"total":1.50}}`
	requireBody(t, structured.awaitRequests(1)[0], short)
	requireBody(t, strict.awaitRequests(1)[0], short)
	requireBody(t, batched.awaitRequests(1)[0], "["+short+"]")
	requireBody(t, binary.awaitRequests(1)[0], `{"total":1.50}`)
	requireHeader(t, binary.Requests()[0], "ce-id", "o-1")
}

func TestATemplateIsSentAsJSONUnderTheEventsID(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	line := fields{"template": fields{"text": "{{type}}: {{data.note}}"}}
	single, batched := d.subscribe("single", line), d.subscribe("batched", line.with(fullBatchesOf(2)))

	d.produce(orderWithNote("o-1", `"},{"x`), orderWithNote("o-2", "b"))

	const first, second = `{"text":"order.paid: \"},{\"x"}`, `{"text":"order.paid: b"}`
	request := single.awaitRequests(2)[0]
	requireBody(t, request, first)
	requireHeader(t, request, "Content-Type", "application/json")
	requireHeader(t, request, "webhook-id", "msg_o-1")
	request = batched.awaitRequests(1)[0]
	requireBody(t, request, "["+first+","+second+"]")
	requireHeader(t, request, "Content-Type", "application/json")
	await(t, func() error { return says(d.cli("subscriptions", "log", "batched", "--json"), `"o-1"`, `"o-2"`) })

	d.cli("subscriptions", "test", "single")
	requireBody(t, single.awaitRequests(3)[2], `{"text":"com.eep.subscription.test: "}`)
}

func TestAShapedRetryHasTheSameBytesAndTraceUntilAnUpdate(t *testing.T) {
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	d := deploy(t, 1, "--retry-schedule=300ms", "--pause-after-failures=1000")
	p := d.start()
	s := d.subscribe("shaped", fields{"template": fields{"old": "{{data.total}}"}, "webhook_id": "unique"})
	s.Answer(testbed.Always(http.StatusInternalServerError))
	order := orderWithNote("o-1", "")
	order.Headers = headers("traceparent", parent, "tracestate", "vendor=1")
	d.produce(order)
	s.awaitFailing()

	d.stop(p)
	before := len(s.Requests())
	d.start()
	for _, request := range s.awaitRequests(before + 1) {
		requireBody(t, request, `{"old":1.50}`)
	}
	s.update(fields{"template": fields{"new": "{{id}}"}}, state.Active)
	s.Answer(testbed.Always(http.StatusOK))
	d.awaitNoLag()

	requests := s.Requests()
	requireBody(t, requests[len(requests)-1], `{"new":"o-1"}`)
	for _, request := range requests {
		requireHeader(t, request, "webhook-id", requests[0].WebhookID())
		requireHeader(t, request, "traceparent", parent)
		requireHeader(t, request, "tracestate", "vendor=1")
	}
}

func TestATemplateOverTheLimitIsADeadLetterThatCanBeRedriven(t *testing.T) {
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	d := deploy(t, 1, "--max-event-bytes=4096")
	d.start()
	s := d.subscribe("loud", fields{"template": fields{"id": "{{id}}", "text": "{{data.note}} {{data.note}}"}})
	whole := d.subscribe("whole", nil)
	large := orderWithNote("o-2", strings.Repeat("x", 3000))
	large.Headers = headers("traceparent", parent)

	events := d.produce(orderWithNote("o-1", "a"), large, orderWithNote("o-3", "c"))

	d.awaitNoLag()
	requireBody(t, whole.awaitRequests(3)[1], string(large.Value))
	requireHeader(t, whole.Requests()[1], "traceparent", parent)
	requireBody(t, s.awaitRequests(2)[1], `{"id":"o-3","text":"c c"}`)
	s.awaitHealthy()
	letters := d.readAll(d.topic("dead-letters"))
	if len(letters) != 1 || headerOf(letters[0], "eep-code") != "template_too_large" || headerOf(letters[0], "eep-subscription") != "loud" {
		t.Fatalf("the dead letters are %+v", letters)
	}
	d.requireLetterOf(letters[0], events[1])
	must(t, says(headerOf(letters[0], "eep-reason"), "4096", "operator"))

	d.cliFails([]string{"dead-letters", "redrive"}, "the filled template takes more than 4096 bytes")
	s.update(fields{"template": fields{"id": "{{id}}"}}, state.Active)
	d.cli("dead-letters", "redrive")
	request := s.awaitRequests(3)[2]
	requireBody(t, request, `{"id":"o-2"}`)
	requireHeader(t, request, "traceparent", parent)
}

func TestBytesInTheBinaryFormatAreNotLabelledJSON(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("binary", fields{"delivery_format": state.FormatBinary})

	d.produce(&kgo.Record{Value: []byte("\xff\x00png"), Headers: headers(
		"ce_specversion", "1.0", "ce_id", "b-1", "ce_source", "s", "ce_type", "t", "traceparent", "00-no\r\nHost: trace")})

	request := s.awaitRequests(1)[0]
	requireBody(t, request, "\xff\x00png")
	requireHeader(t, request, "Content-Type", "application/octet-stream")
	requireHeader(t, request, "traceparent", "")
}

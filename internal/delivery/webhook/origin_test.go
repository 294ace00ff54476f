package webhook

import (
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	ownParent     = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	recordsParent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00"
)

// fromRecord gives a batch of one event the origin that a lane would. A template's body has decoys for what is in that.
func fromRecord(endpoint *outbound.Endpoint, envelope string, pairs ...string) outbound.Batch {
	var headers []event.Header
	for i := 0; i < len(pairs); i += 2 {
		headers = append(headers, event.Header{Key: pairs[i], Value: []byte(pairs[i+1])})
	}
	b := batchOf(endpoint, envelope)
	b.Events[0].Origin = outbound.MakeOrigin(nil, endpoint.Needs(), []byte(envelope), headers)
	if endpoint.Template {
		b.Events[0].Envelope = []byte(`{"source":"decoy","traceparent":"00-11111111111111111111111111111111-1111111111111111-01"}`)
	}
	return b
}

func TestARecordsTraceStandsInForTheEvents(t *testing.T) {
	const plain, traced = `{"id":"1"}`, `{"id":"1","traceparent":"` + ownParent + `"}`
	for _, c := range []struct {
		envelope      string
		headers       []string
		parent, state string
	}{
		{plain, nil, "", ""},
		{plain, []string{"traceparent", recordsParent, "tracestate", "a=1,b=2"}, recordsParent, "a=1,b=2"},
		{plain, []string{"traceparent", ownParent, "TraceParent", recordsParent}, recordsParent, ""},
		{plain, []string{"traceparent", recordsParent, "tracestate", "a=1\r\nHost: x"}, recordsParent, ""},
		{plain, []string{"traceparent", recordsParent + "\n", "tracestate", "a=1"}, "", ""},
		{plain, []string{"tracestate", "a=1"}, "", ""},
		{traced, nil, ownParent, ""},
		{traced, []string{"traceparent", recordsParent, "tracestate", "a=1"}, ownParent, ""},
		{`{"traceparent":"nonsense","tracestate":"own=1"}`, []string{"traceparent", recordsParent}, recordsParent, ""},
	} {
		for _, template := range []bool{false, true} {
			request, _ := received(t, fromRecord(&outbound.Endpoint{Template: template}, c.envelope, c.headers...))
			wantHeaders(t, request.Header, map[string]string{"traceparent": c.parent, "tracestate": c.state})
		}
	}
	request, _ := received(t, fromRecord(&outbound.Endpoint{Batched: true}, plain, "traceparent", recordsParent))
	wantHeaders(t, request.Header, map[string]string{"traceparent": ""})
}

func TestATemplateChangesNoWebhookID(t *testing.T) {
	for kind := range 4 {
		id := func(template bool) string {
			endpoint := &outbound.Endpoint{Batched: kind&1 != 0, UniqueIDs: kind&2 != 0, Template: template}
			return webhookID(fromRecord(endpoint, `{"id":"1","source":"\u00e9"}`, "traceparent", recordsParent))
		}
		if id(true) != id(false) {
			t.Errorf("kind %d: %s with a template, and %s without", kind, id(true), id(false))
		}
	}
}

func FuzzARecordsTraceIsFitForAHeader(f *testing.F) {
	f.Add(recordsParent, "a=1, b=2")
	f.Add("01"+recordsParent[2:]+"-\r\n", "a=\xff")
	f.Fuzz(func(t *testing.T, parent, state string) {
		b := fromRecord(&outbound.Endpoint{Template: true, UniqueIDs: true}, `{"source":"s"}`, "traceparent", parent, "tracestate", state)
		gotParent, gotState := b.Trace()
		for got, given := range map[*[]byte]string{&gotParent: parent, &gotState: state} {
			if *got != nil && (string(*got) != given || !httpguts.ValidHeaderFieldValue(given)) {
				t.Fatalf("%q is sent as %q", given, *got)
			}
		}
		if source := b.Source(b.Events[0]); string(source) != "s" {
			t.Fatalf("the source is %q", source)
		}
	})
}

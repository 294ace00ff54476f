package outbound

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxTraceParent = 256
	maxTraceState  = 512
)

var (
	traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?$`)
	traceState  = regexp.MustCompile(`^[ ,]*([a-z0-9][a-z0-9_*/@-]*=[ -+\--<>-~]*[!-+\--<>-~] *(,[ ,]*|$))+$`)
)

// trace is a W3C Trace Context as a producer wrote it.
type trace struct{ parent, state []byte }

// envelopeTrace returns nothing for a trace that is missing or malformed.
func envelopeTrace(envelope []byte) (t trace) {
	// Most events have no trace, and this search is much cheaper than walking them.
	if !bytes.Contains(envelope, []byte("parent\"")) {
		return t
	}
	for member := range jsonscan.Members(envelope) {
		switch string(member.Name) {
		case "traceparent":
			t.parent = jsonscan.Text(member.Value)
		case "tracestate":
			t.state = jsonscan.Text(member.Value)
		}
	}
	return t.checked()
}

// recordTrace checks only the lengths, since a batch sends no trace and should not pay for more.
// Of headers with one name the last counts, as for Kafka's own clients.
func recordTrace(headers []event.Header) (t trace) {
	for _, h := range headers {
		switch {
		case len(h.Key) == len("traceparent") && strings.EqualFold(h.Key, "traceparent"):
			t.parent = h.Value
		case len(h.Key) == len("tracestate") && strings.EqualFold(h.Key, "tracestate"):
			t.state = h.Value
		}
	}
	switch {
	case len(t.parent) == 0 || len(t.parent) > maxTraceParent:
		return trace{}
	case len(t.state) > maxTraceState:
		t.state = nil
	}
	return t
}

// TraceHeaders copies those of a record's headers that MakeOrigin reads.
func TraceHeaders(headers []event.Header) []event.Header {
	t := recordTrace(headers)
	if t.parent == nil {
		return nil
	}
	return []event.Header{{Key: "traceparent", Value: bytes.Clone(t.parent)}, {Key: "tracestate", Value: bytes.Clone(t.state)}}
}

// checked leaves out what is malformed. What remains is printable ASCII.
func (t trace) checked() trace {
	switch {
	case !wellFormedTraceParent(t.parent):
		return trace{}
	case len(t.state) > maxTraceState || !traceState.Match(t.state):
		t.state = nil
	}
	return t
}

// wellFormedTraceParent follows W3C Trace Context: only versions after 00 may have further fields.
func wellFormedTraceParent(parent []byte) bool {
	if !traceParent.Match(parent) {
		return false
	}
	version, traceID, spanID := string(parent[:2]), parent[3:35], parent[36:52]
	return version != "ff" && (version != "00" || len(parent) == 55) &&
		len(bytes.Trim(traceID, "0")) > 0 && len(bytes.Trim(spanID, "0")) > 0
}

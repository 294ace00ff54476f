package webhook

import (
	"bytes"
	"regexp"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

const (
	typeJSON       = "application/json"
	typeStructured = "application/cloudevents+json"
	typeBatch      = "application/cloudevents-batch+json"

	maxTraceState = 512
)

var (
	traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?$`)
	traceState  = regexp.MustCompile(`^[ ,]*([a-z0-9][a-z0-9_*/@-]*=[ -+\--<>-~]*[!-+\--<>-~] *(,[ ,]*|$))+$`)
)

// format sets the body of b and adds the fields that describe it. What an event puts into a field is
// percent-encoded, or was found to be printable ASCII.
func (p *post) format(b outbound.Batch) {
	strict, mediaType := b.Endpoint.Format == state.FormatStrict, typeJSON
	p.envelopes = envelopes{events: b.Events, array: b.Endpoint.Batched, strict: strict}
	p.content = &p.envelopes
	switch {
	case b.Endpoint.Batched:
		mediaType = typeBatch
	case b.Endpoint.Format == state.FormatBinary:
		var data, encoded []byte
		p.fields, mediaType, data, encoded = appendAttributes(p.fields, b.Events[0].Envelope)
		p.content = binaryContent(mediaType, data, encoded)
	case strict:
		mediaType = typeStructured
	}
	p.fields = appendField(p.fields, "Content-Type: ", mediaType)

	var parent, vendors []byte
	if !b.Endpoint.Batched {
		parent, vendors = traceContext(b.Events[0].Envelope)
	}
	p.fields = appendFieldOr(p.fields, "Traceparent: ", parent, p.to.traceParent)
	p.fields = appendFieldOr(p.fields, "Tracestate: ", vendors, p.to.traceState)
}

func appendField[Text string | []byte](fields []byte, label string, value Text) []byte {
	return append(append(append(fields, label...), value...), "\r\n"...)
}

func appendFieldOr(fields []byte, label string, value, fallback []byte) []byte {
	if value == nil {
		return append(fields, fallback...)
	}
	return appendField(fields, label, value)
}

// traceContext returns nil for what is missing or malformed.
func traceContext(envelope []byte) (parent, state []byte) {
	// Most events have no trace, and this search is much cheaper than walking them.
	if !bytes.Contains(envelope, []byte("parent\"")) {
		return nil, nil
	}
	for member := range jsonscan.Members(envelope) {
		switch string(member.Name) {
		case "traceparent":
			parent = jsonscan.Text(member.Value)
		case "tracestate":
			state = jsonscan.Text(member.Value)
		}
	}
	switch {
	case !wellFormedTraceParent(parent):
		return nil, nil
	case len(state) > maxTraceState || !traceState.Match(state):
		return parent, nil
	}
	return parent, state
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

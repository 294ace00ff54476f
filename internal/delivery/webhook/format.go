package webhook

import (
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/state"
)

const (
	typeJSON       = "application/json"
	typeBytes      = "application/octet-stream"
	typeStructured = "application/cloudevents+json"
	typeBatch      = "application/cloudevents-batch+json"
)

// format sets the body of b and adds the fields that describe it. What an event puts into a field is
// percent-encoded, or was found to be printable ASCII.
func (p *post) format(b outbound.Batch) {
	strict, mediaType := b.Endpoint.Format == state.FormatStrict, typeJSON
	p.envelopes = envelopes{events: b.Events, array: b.Endpoint.Batched, strict: strict}
	p.content = &p.envelopes
	switch {
	case b.Endpoint.Template:
	case b.Endpoint.Batched:
		mediaType = typeBatch
	case b.Endpoint.Format == state.FormatBinary:
		var data, encoded []byte
		p.fields, mediaType, data, encoded = appendAttributes(p.fields, b.Events[0].Envelope)
		p.content = binaryContent(mediaType, data, encoded)
		mediaType = truthfulType(mediaType, data, p.content)
	case strict:
		mediaType = typeStructured
	}
	if mediaType != "" {
		p.fields = appendField(p.fields, "Content-Type: ", mediaType)
	}

	parent, vendors := b.Trace()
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

package outbound

import (
	"encoding/binary"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Origin is what a request's headers need to know of an event and cannot find in its body: the record's trace, and
// for a template also the envelope's trace and source. It is empty for most events, and is one run of bytes so that a
// lane can keep it beside the id: the traceparent and the tracestate, each after its length, and then the source.
type Origin []byte

// Needs says what an endpoint's Origin must take from the envelope.
type Needs uint8

const (
	needsTrace Needs = 1 << iota
	needsSource
)

// Needs is zero unless the endpoint is sent a template.
func (e *Endpoint) Needs() (needs Needs) {
	if e.Template && !e.Batched {
		needs |= needsTrace
	}
	if e.Template && e.UniqueIDs {
		needs |= needsSource
	}
	return needs
}

// MakeOrigin overwrites spare with the origin of a valid envelope, which came in a record with those headers.
func MakeOrigin(spare Origin, needs Needs, envelope []byte, headers []event.Header) Origin {
	var t trace
	if needs&needsTrace != 0 {
		t = envelopeTrace(envelope)
	}
	if t.parent == nil {
		t = recordTrace(headers)
	}
	o := spare[:0]
	if t.parent != nil || needs&needsSource != 0 {
		o = append(binary.LittleEndian.AppendUint16(o, uint16(len(t.parent))), t.parent...)
		o = append(binary.LittleEndian.AppendUint16(o, uint16(len(t.state))), t.state...)
	}
	if needs&needsSource != 0 {
		o = append(o, sourceOf(envelope)...)
	}
	return o
}

func (o Origin) split() (t trace, source []byte) {
	if len(o) == 0 {
		return t, nil
	}
	cut := func(b []byte) (text, rest []byte) {
		end := 2 + int(binary.LittleEndian.Uint16(b))
		return b[2:end], b[end:]
	}
	t.parent, source = cut(o)
	t.state, source = cut(source)
	return t, source
}

func sourceOf(envelope []byte) (source []byte) {
	for member := range jsonscan.Members(envelope) {
		if string(member.Name) == "source" {
			source = jsonscan.Text(member.Value)
		}
	}
	return source
}

// Source returns the unescaped source of an event, for an endpoint with UniqueIDs.
func (b *Batch) Source(e Event) []byte {
	if !b.Endpoint.Template {
		return sourceOf(e.Envelope)
	}
	_, source := e.Origin.split()
	return source
}

// Trace returns the traceparent and the tracestate of a single event: its own, or else its record's, and never one of
// each. They are nil if missing or malformed.
func (b *Batch) Trace() (parent, state []byte) {
	if b.Endpoint.Batched {
		return nil, nil
	}
	var t trace
	e := &b.Events[0]
	if !b.Endpoint.Template {
		t = envelopeTrace(e.Envelope)
	}
	if t.parent == nil && len(e.Origin) > 0 {
		t, _ = e.Origin.split()
		t = t.checked()
	}
	return t.parent, t.state
}

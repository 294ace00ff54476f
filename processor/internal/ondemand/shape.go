package ondemand

import (
	"bytes"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// whole is an event before it is shaped. It is kept so, as the subscription may be updated before it is sent.
type whole struct {
	offset       int64
	id, envelope []byte
	// headers has only those of the record that are sent on.
	headers []event.Header
	// delivery is resolved once it is sent. lettered is the time of its dead letter, if it came from one.
	delivery request.Delivery
	lettered time.Time
	// settled means that it has no letter left to resolve.
	settled bool
}

// shaped returns the event as a lane with that route would send it, or why it would not.
func (j *job) shaped(route *table.Route, w whole) (outbound.Event, error) {
	limit := outbound.TemplateLimit(&j.Store.Decoder)
	body, err := route.Shape().Apply(&j.shaper, w.envelope, limit)
	if err != nil {
		return outbound.Event{}, plainError(outbound.TemplateTooLarge(limit))
	}
	if route.Shape() != nil {
		body = bytes.Clone(body)
	}
	origin := outbound.MakeOrigin(nil, route.Endpoint.Needs(), w.envelope, w.headers)
	return outbound.Event{Offset: w.offset, ID: w.id, Envelope: body, Origin: origin}, nil
}

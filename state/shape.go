package state

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/eep-stream/eep-stream/internal/shape"
)

// parseTemplate drops only the white space, so that how a file is laid out changes neither the size nor what is sent.
func parseTemplate(v jsonValue) json.RawMessage {
	var compact bytes.Buffer
	_ = json.Compact(&compact, v) // v is valid
	return compact.Bytes()
}

func (s *Subscription) checkShape() *Problem {
	switch {
	case s.Fields == nil && s.Template == nil:
		return nil
	case s.Fields != nil && s.Template != nil:
		return invalid("/template", `must not stand beside "fields": a template sends only what it names, so leave "fields" out`)
	case s.Template != nil && s.DeliveryFormat != FormatStructured:
		return invalid("/delivery_format", `has no meaning with a template, which is sent in place of the envelope: leave one of them out`)
	}
	_, err := shape.Compile(s.Fields, s.Template)
	if refusal, ok := errors.AsType[*shape.Error](err); ok {
		return invalid(refusal.Pointer, "%s", refusal.Detail)
	} else if err != nil {
		return invalid("", "%v", err)
	}
	return nil
}

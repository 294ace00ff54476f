package outbound

import (
	"cmp"
	"fmt"

	"github.com/eep-stream/eep-stream/event"
)

// CodeExhausted is the code of an event whose delivery failed its whole schedule.
const CodeExhausted = "delivery_exhausted"

// CodeTemplateTooLarge is the code of an event for which a subscription's filled template is over the limit.
const CodeTemplateTooLarge = "template_too_large"

// TemplateLimit is the most bytes of a filled template, which is that of an event.
func TemplateLimit(d *event.Decoder) int {
	const decodersDefault = 8 << 20
	return cmp.Or(max(d.MaxBytes, 0), decodersDefault)
}

// TemplateTooLarge is the reason that goes with CodeTemplateTooLarge.
func TemplateTooLarge(limit int) string {
	return fmt.Sprintf("the filled template takes more than %d bytes: make the template name fewer or smaller values, "+
		"and then redrive the event; only the service's operator can raise the limit", limit)
}

// DeadLetter is a record that could not be read or delivered.
type DeadLetter struct {
	Record event.Record
	// Code is stable and Reason is in words. Subscription is set if the others may have got the event.
	Code, Reason, Subscription string
}

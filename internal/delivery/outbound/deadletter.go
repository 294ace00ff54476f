package outbound

import "github.com/eep-stream/eep-stream/event"

// CodeExhausted is the code of an event whose delivery failed its whole schedule.
const CodeExhausted = "delivery_exhausted"

// DeadLetter is a record that could not be read or delivered.
type DeadLetter struct {
	Record event.Record
	// Code is stable and Reason is in words. Subscription is set for an exhausted delivery.
	Code, Reason, Subscription string
}

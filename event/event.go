// Package event turns a Kafka record into a CloudEvents envelope: one JSON object.
//
// It reads structured and binary CloudEvents and, on request, plain records, in the framings and wrappers that common
// producers use. It imports no Kafka client.
package event

import "time"

// Header is one header of a record. A nil Value is Kafka's null.
type Header struct {
	Key   string
	Value []byte
}

// Record is a Kafka record. A nil Key or Value is Kafka's null.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    []Header
}

// The values of [Error.Code]. They are stable, so programs may act on them.
const (
	CodeNotAnObject      = "not_an_object"     // neither binary mode nor a JSON object
	CodeInvalidJSON      = "invalid_json"      // breaks the JSON grammar
	CodeInvalidUTF8      = "invalid_utf8"      // holds text that is not UTF-8
	CodeTooDeep          = "too_deep"          // nested more than 256 deep
	CodeTooLarge         = "too_large"         // longer than [Decoder.MaxBytes]
	CodeMissingAttribute = "missing_attribute" // id, source or type is not a non-empty string
)

// Error says why a record is not an event.
type Error struct {
	// Code is one of the Code constants.
	Code string
	// Reason is the cause in words, free of control characters. The wording may change.
	Reason string
}

// Error returns the code and the reason.
func (e *Error) Error() string { return e.Code + ": " + e.Reason }

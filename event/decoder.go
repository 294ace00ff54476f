package event

import (
	"bytes"
	"fmt"
)

const (
	defaultMaxBytes = 8 << 20
	// A larger scratch buffer is let go, so that one huge event does not stay in memory.
	maxKeptScratch = 1 << 20

	byteOrderMark = "\xef\xbb\xbf"
	// A Schema Registry serializer writes byte 0 and a four-byte schema id before the value.
	schemaPrefixLength = 5
)

// Decoder turns records into envelopes. Its zero value is ready to use, by one goroutine at a time.
type Decoder struct {
	// MaxBytes is the longest envelope accepted. Zero means 8 MiB.
	MaxBytes int
	// Wrap makes an event of each record that is not marked as a CloudEvent by its headers.
	Wrap bool
	// TopicInID makes a wrapped record's id {topic}-{partition}-{offset}, and not {partition}-{offset}.
	TopicInID bool

	attributes []attribute
	text       []byte // holds the attributes' names, and those values that are not a header's own bytes
	envelope   []byte
}

// Envelope returns the record's event as a JSON object, or nil and no error if the record is empty.
// The result aliases r.Value or the decoder's memory, and is valid until the next call.
//
// It does not validate a structured envelope, nor look for id, source and type: the filter package's
// Matcher does both in the pass it makes anyway. An error is an [*Error].
func (d *Decoder) Envelope(r *Record) ([]byte, error) {
	if cap(d.envelope)+cap(d.text) > maxKeptScratch {
		d.envelope, d.text = nil, nil
	}
	if len(r.Headers) == 0 && !d.Wrap {
		return d.structured(r.Value)
	}

	marked := d.readHeaders(r.Headers)
	defer d.forgetAttributes()
	contentType := mediaType(d.attribute(contentTypeAttribute))
	switch {
	case hasPrefixFold(contentType, "application/cloudevents"):
		return d.structured(r.Value)
	case marked:
		return d.binary(contentType, r.Value)
	case d.Wrap:
		d.describe(r)
		return d.binary(contentType, r.Value)
	default:
		return d.structured(r.Value)
	}
}

func (d *Decoder) structured(value []byte) ([]byte, error) {
	if len(value) == 0 {
		return nil, nil
	}
	value = unframe(value)
	if len(value) == 0 || value[0] != '{' {
		return nil, &Error{
			Code: CodeNotAnObject,
			Reason: "the value is not a JSON object and no ce_id or ce_specversion header marks binary mode: " +
				"produce one CloudEvent a record, or use --wrap-events for plain records",
		}
	}
	if err := d.checkSize(len(value)); err != nil {
		return nil, err
	}
	return value, nil
}

func (d *Decoder) checkSize(size int) error {
	limit := d.MaxBytes
	if limit <= 0 {
		limit = defaultMaxBytes
	}
	if size <= limit {
		return nil
	}
	return &Error{
		Code:   CodeTooLarge,
		Reason: fmt.Sprintf("the event takes at least %d bytes and the limit is %d: raise --max-event-bytes", size, limit),
	}
}

// unframe drops what producers put around a JSON value.
func unframe(value []byte) []byte {
	if len(value) > schemaPrefixLength && value[0] == 0 {
		value = value[schemaPrefixLength:]
	}
	return trimSpace(bytes.TrimPrefix(value, []byte(byteOrderMark)))
}

// trimSpace trims only what JSON calls white space, which is less than bytes.TrimSpace does.
func trimSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

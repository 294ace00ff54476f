package event

import (
	"fmt"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	defaultMaxBytes = 8 << 20
	// A larger scratch buffer is let go, so that one huge event does not stay in memory.
	maxKeptScratch = 1 << 20
)

// Decoder turns records into envelopes. Its zero value is ready to use, by one goroutine at a time.
type Decoder struct {
	// MaxBytes is the longest envelope accepted. Zero means 8 MiB.
	MaxBytes int
	// Wrap makes an event of each record that is not marked as a CloudEvent by its headers.
	Wrap bool
	// TopicInID makes a wrapped record's id {topic}-{partition}-{offset}, and not {partition}-{offset}.
	TopicInID bool
	// WrapFrom says where a wrapped record has its own attributes and data. It may be nil.
	WrapFrom *Mapping

	adapted    bool
	attributes []attribute
	text       []byte // holds the attributes' names, and those values that are not a header's own bytes
	envelope   []byte
}

// Envelope returns the record's event as a JSON object, or nil and no error if the record is empty.
// The result aliases r.Value or the decoder's memory, and is valid until the next call.
//
// It does not validate a structured envelope, nor look for id, source and type: the filter package's
// Matcher does both in the pass it makes anyway. Only a string, or an object that begins like a known wrapper,
// is searched for an envelope inside. An error is an [*Error].
func (d *Decoder) Envelope(r *Record) ([]byte, error) {
	if cap(d.envelope)+cap(d.text) > maxKeptScratch {
		d.envelope, d.text = nil, nil
	}
	d.adapted = false
	if len(r.Headers) == 0 && !d.Wrap {
		return d.structured(r)
	}

	marked, hint := d.readHeaders(r.Headers)
	defer d.forgetAttributes()
	contentType := d.attribute(contentTypeAttribute)
	switch {
	case !marked && !d.Wrap, hasPrefixFold(mediaType(contentType), structuredType):
		return d.structured(r)
	case len(contentType) == 0 && hasPrefixFold(mediaType(hint), structuredType) && d.holdsEnvelope(r.Value):
		d.adapted = true
		return d.structured(r)
	case marked:
		return d.binary(hint, r.Value)
	}
	d.describe(r)
	if d.WrapFrom != nil {
		return d.mapped(r, hint)
	}
	return d.binary(hint, r.Value)
}

// Adapted reports whether the last envelope took more than the CloudEvents binding for Kafka and Wrap's defaults: a wrapper,
// a framework's header, a rarer schema prefix or WrapFrom. The first release reads such a record otherwise, or not at all.
func (d *Decoder) Adapted() bool { return d.adapted }

func (d *Decoder) structured(r *Record) ([]byte, error) {
	if len(r.Value) == 0 {
		return nil, nil
	}
	value := r.Value
	if !isObject(value) || value[len(value)-1] != '}' {
		if value = unframe(value); !isObject(value) && !jsonscan.IsString(value) {
			return nil, notAnObject(r, value)
		}
		d.adapted = d.adapted || prefixLength(r.Value) > schemaIDPrefix
	}
	// The limit is on the wrapper too, as a reader need not keep all of a longer value.
	if err := d.checkSize(len(value)); err != nil {
		return nil, err
	}
	if isObject(value) && !mayBeWrapper(value) {
		return value, nil
	}
	return d.unwrap(r, value)
}

func (d *Decoder) holdsEnvelope(value []byte) bool {
	value = unframe(value)
	return d.checkSize(len(value)) == nil && jsonscan.Valid(value) && isWhole(value)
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

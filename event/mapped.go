package event

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// mapped builds the envelope of a plain record whose default attributes are set.
func (d *Decoder) mapped(r *Record, hint []byte) ([]byte, error) {
	d.adapted = true
	if err := d.checkSize(len(r.Value)); err != nil {
		return nil, err
	}
	// A string may hold the data, so it is read even if no rule asks for the value.
	value := unframe(r.Value)
	if !d.WrapFrom.readsValue && !jsonscan.IsString(value) || !jsonscan.Valid(value) {
		value = nil
	}
	var data []byte
	for _, rule := range d.WrapFrom.rules {
		switch found := d.find(rule, r, value); {
		case found == nil:
		case rule.attribute == dataAttribute:
			data = found
		default:
			d.fill(rule.attribute, found)
		}
	}
	if data == nil && jsonscan.IsString(value) && isContainer(opened(value)) {
		data = value
	}
	if data == nil {
		return d.binary(hint, r.Value)
	}
	// The record's content type described the whole value.
	if said := d.attribute(contentTypeAttribute); len(said) > 0 && !isJSON(mediaType(said)) {
		d.set(contentTypeAttribute, []byte("application/json"))
	}
	out, err := d.appendAttributes(append(d.envelope[:0], '{'))
	if err != nil {
		return nil, err
	}
	return d.finish(append(append(out, `"data":`...), opened(data)...))
}

// find returns what the rule's source holds as valid JSON, or nil. So is value.
func (d *Decoder) find(rule rule, r *Record, value []byte) []byte {
	if rule.path != nil {
		for _, segment := range rule.path {
			value = child(opened(value), segment)
		}
		return value
	}
	raw := r.Key
	if rule.header != "" {
		raw = headerValue(r.Headers, rule.header)
	}
	if len(raw) == 0 {
		return nil
	}
	// Converters write keys and headers as JSON too, with or without a schema.
	if text := unframe(raw); (isContainer(text) || jsonscan.IsString(text)) && jsonscan.Valid(text) {
		if payload := child(text, "payload"); payload != nil && child(text, "schema") != nil {
			text = payload
		}
		if !isContainer(text) || rule.attribute == dataAttribute {
			return text
		}
		raw = text // such as a key of several columns
	}
	if !utf8.Valid(raw) {
		raw = base64.StdEncoding.AppendEncode(nil, raw)
	}
	return d.keep(jsonscan.AppendQuoted(d.text, raw))
}

// headerValue returns the last header of that name. Another letter case counts only if none has the exact one.
func headerValue(headers []Header, name string) (value []byte) {
	for _, h := range slices.Backward(headers) {
		if h.Value != nil && h.Key == name {
			return h.Value
		}
		if value == nil && strings.EqualFold(h.Key, name) {
			value = h.Value
		}
	}
	return value
}

// fill sets an attribute from JSON, unless that would spoil the event.
func (d *Decoder) fill(name string, found []byte) {
	if jsonscan.IsNull(found) || isContainer(found) {
		return
	}
	text := jsonscan.Text(found)
	if name == "time" {
		text = d.timestamp(text)
	}
	if len(text) > 0 {
		d.set(name, text)
	}
}

// timestamp returns an RFC 3339 time as it is and a Unix time in that form, or else nil.
func (d *Decoder) timestamp(text []byte) []byte {
	if _, err := time.Parse(time.RFC3339, string(text)); err == nil {
		return text
	}
	// The size tells the unit for any time from 1974 on.
	var at time.Time
	switch n, err := strconv.ParseInt(string(text), 10, 64); {
	case err != nil || n <= 0:
		return nil
	case n < 1e11:
		at = time.Unix(n, 0)
	case n < 1e14:
		at = time.UnixMilli(n)
	case n < 1e17:
		at = time.UnixMicro(n)
	default:
		at = time.Unix(0, n)
	}
	return d.keep(at.UTC().AppendFormat(d.text, time.RFC3339Nano))
}

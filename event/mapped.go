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
	typed := false
	for _, rule := range d.WrapFrom.rules {
		switch found := d.find(rule, r, value); {
		case found == nil:
		case rule.attribute == dataAttribute:
			data = found
		case d.fill(rule.attribute, found):
			typed = typed || rule.attribute == contentTypeAttribute
		}
	}
	if data == nil && jsonscan.IsString(value) && isContainer(opened(value)) {
		data = value
	}
	if data == nil {
		return d.binary(hint, r.Value)
	}
	// The record's content type described the whole value, but one that a rule gave describes the data.
	if said := d.attribute(contentTypeAttribute); !typed && len(said) > 0 && !isJSON(mediaType(said)) {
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

// fill sets an attribute from JSON, unless that would spoil the event. It reports whether it did.
func (d *Decoder) fill(name string, found []byte) bool {
	if jsonscan.IsNull(found) || isContainer(found) {
		return false
	}
	text := jsonscan.Text(found)
	if name == "time" {
		text = d.timestamp(text)
	}
	if len(text) > 0 {
		d.set(name, text)
	}
	return len(text) > 0
}

// timestamp returns an RFC 3339 time as it is and a Unix time in that form, or else nil.
func (d *Decoder) timestamp(text []byte) []byte {
	if _, err := time.Parse(time.RFC3339, string(text)); err == nil {
		return text
	}
	// Jackson and Python write seconds with a fraction.
	whole, fraction, _ := strings.Cut(string(text), ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || n <= 0 || strings.Trim(fraction, "0123456789") != "" {
		return nil
	}
	// The size tells the unit for any time from 1974 on.
	at, unit := time.Unix(0, n), "ns"
	switch {
	case n < 1e11:
		at, unit = time.Unix(n, 0), "s"
	case n < 1e14:
		at, unit = time.UnixMilli(n), "ms"
	case n < 1e17:
		at, unit = time.UnixMicro(n), "us"
	}
	if fraction != "" {
		part, err := time.ParseDuration("0." + fraction + unit)
		if err != nil {
			return nil
		}
		at = at.Add(part)
	}
	return d.keep(at.UTC().AppendFormat(d.text, time.RFC3339Nano))
}

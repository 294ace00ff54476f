package event

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const contentTypeAttribute = "datacontenttype"

// attribute is a top-level string member of an envelope being built. Of two with one name the later counts.
type attribute struct{ name, value []byte }

// readHeaders collects the attributes, and reports whether a header marks the record as binary mode.
// hint is the content type under another spelling of its header.
func (d *Decoder) readHeaders(headers []Header) (marked bool, hint []byte) {
	d.text = d.text[:0]
	var contentType []byte
	for _, h := range headers {
		switch {
		case h.Value == nil:
		case isAttributeHeader(h.Key):
			name := d.keep(appendLower(d.text, h.Key[len("ce_"):]))
			if string(name) == dataAttribute || string(name) == "data_base64" {
				continue // only the record's value is data
			}
			marked = marked || string(name) == "id" || string(name) == "specversion"
			d.attributes = append(d.attributes, attribute{name, d.unquote(h.Value)})
		case strings.EqualFold(h.Key, "content-type"):
			contentType = d.unquote(h.Value)
		case isOtherContentType(h.Key):
			if said := d.unquote(h.Value); isMediaType(said) {
				hint = said
			}
		}
	}
	if len(contentType) > 0 {
		d.set(contentTypeAttribute, contentType) // last, so that it overrides ce_datacontenttype
	}
	return marked, hint
}

func isAttributeHeader(key string) bool {
	return len(key) > len("ce_") && lower(key[0]) == 'c' && lower(key[1]) == 'e' && (key[2] == '_' || key[2] == '-')
}

// unquote undoes Kafka Connect's JSON header converter, and Spring's header mapper.
func (d *Decoder) unquote(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' || !jsonscan.Valid(value) {
		return value
	}
	return d.keep(jsonscan.AppendUnescaped(d.text, value[1:len(value)-1]))
}

// describe gives a plain record the attributes that make it an event.
func (d *Decoder) describe(r *Record) {
	d.set("specversion", d.keep(append(d.text, "1.0"...)))
	id := d.text
	if d.TopicInID {
		id = append(append(id, r.Topic...), '-')
	}
	id = append(strconv.AppendInt(id, int64(r.Partition), 10), '-')
	d.set("id", d.keep(strconv.AppendInt(id, r.Offset, 10)))
	d.set("source", d.keep(append(append(d.text, "kafka://"...), r.Topic...)))
	d.set("type", d.keep(append(d.text, r.Topic...)))
	if !utf8.Valid(r.Key) {
		d.set("subject", d.keep(base64.StdEncoding.AppendEncode(d.text, r.Key)))
	} else if len(r.Key) > 0 {
		d.set("subject", r.Key)
	}
	// Kafka's "no timestamp" is -1, and RFC 3339 has four digits for the year.
	if utc := r.Time.UTC(); utc.Year() >= 1970 && utc.Year() <= 9999 {
		d.set("time", d.keep(utc.AppendFormat(d.text, time.RFC3339Nano)))
	}
}

// keep stores d.text after something was appended to it, and returns just the appended part.
func (d *Decoder) keep(extended []byte) []byte {
	added := extended[len(d.text):]
	d.text = extended
	return added
}

func (d *Decoder) set(name string, value []byte) {
	d.attributes = append(d.attributes, attribute{d.keep(append(d.text, name...)), value})
}

func (d *Decoder) attribute(name string) []byte {
	for _, a := range slices.Backward(d.attributes) {
		if string(a.name) == name {
			return a.value
		}
	}
	return nil
}

// forgetAttributes keeps the decoder from pinning the buffer that the record came in.
func (d *Decoder) forgetAttributes() {
	clear(d.attributes)
	d.attributes = d.attributes[:0]
}

// appendAttributes writes each attribute once, in the order of the names, each followed by a comma.
func (d *Decoder) appendAttributes(out []byte) ([]byte, error) {
	slices.SortStableFunc(d.attributes, func(a, b attribute) int { return bytes.Compare(a.name, b.name) })
	for i, a := range d.attributes {
		if i+1 < len(d.attributes) && bytes.Equal(a.name, d.attributes[i+1].name) {
			continue
		}
		if !utf8.Valid(a.name) || !utf8.Valid(a.value) {
			return nil, &Error{
				Code:   CodeInvalidUTF8,
				Reason: "the header of attribute " + jsonscan.Excerpt(a.name) + " is not UTF-8 text: write it as text, and a binary id in hex or base64",
			}
		}
		out = append(jsonscan.AppendQuoted(out, a.name), ':')
		out = append(jsonscan.AppendQuoted(out, a.value), ',')
	}
	return out, nil
}

func appendLower(dst []byte, s string) []byte {
	for i := range len(s) {
		dst = append(dst, lower(s[i]))
	}
	return dst
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

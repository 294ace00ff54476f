package event

import (
	"bytes"
	"encoding/base64"
	"slices"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// binary builds an envelope of the collected attributes and the record's value.
//
// hint is a content type under a framework's own header. Frameworks write their default there whatever the value is, so
// it is ignored where it would make a dead letter of the record, or hide JSON from filters.
func (d *Decoder) binary(hint, value []byte) ([]byte, error) {
	if err := d.checkSize(len(value)); err != nil {
		return nil, err
	}
	contentType := d.attribute(contentTypeAttribute)
	if len(contentType) == 0 && len(hint) > 0 && fits(mediaType(hint), value) {
		d.set(contentTypeAttribute, hint)
		name := d.attributes[len(d.attributes)-1].name
		if envelope, err := d.build(mediaType(hint), value); err == nil {
			d.adapted = true
			return envelope, nil
		}
		// Building has sorted them, and an empty ce_datacontenttype may have the same name.
		d.attributes = slices.DeleteFunc(d.attributes, func(a attribute) bool { return bytes.Equal(a.name, name) && len(a.value) > 0 })
	}
	return d.build(mediaType(contentType), value)
}

// fits reports whether a hint is worth a try.
func fits(media, value []byte) bool {
	if hasPrefixFold(media, structuredType) {
		return false
	}
	text := unframe(value)
	if isJSON(media) {
		// Framed JSON that is too deep still makes an event, in base64.
		framed := len(text) != len(trimSpace(value))
		return !framed || !tooDeepForData(text)
	}
	return !isContainer(text) || !jsonscan.Valid(text)
}

func (d *Decoder) build(media, value []byte) ([]byte, error) {
	out, err := d.appendAttributes(append(d.envelope[:0], '{'))
	if err != nil {
		return nil, err
	}
	if out, err = d.appendData(out, media, value); err != nil {
		return nil, err
	}
	return d.finish(out)
}

func (d *Decoder) finish(out []byte) ([]byte, error) {
	d.envelope = append(bytes.TrimSuffix(out, []byte(",")), '}')
	if err := d.checkSize(len(d.envelope)); err != nil {
		return nil, err
	}
	return d.envelope, nil
}

// appendData writes the data or data_base64 member, if there is data.
//
// JSON is checked by itself before it is spliced in. Checking only the finished envelope would let the
// value `1,"type":"other"` replace an attribute.
func (d *Decoder) appendData(out, media, value []byte) ([]byte, error) {
	switch {
	case value != nil && isText(media) && utf8.Valid(value):
		return jsonscan.AppendQuoted(append(out, `"data":`...), value), nil
	case len(value) == 0:
		return out, nil
	case isJSON(media):
		text := unframe(value)
		if fault := jsonscan.Check(text); fault != nil {
			return nil, invalidData(value, fault)
		}
		d.adapted = d.adapted || prefixLength(value) > schemaIDPrefix
		return append(append(out, `"data":`...), text...), nil
	case len(media) == 0 && jsonscan.Valid(value):
		return append(append(out, `"data":`...), trimSpace(value)...), nil
	case len(media) == 0 && isFramedJSON(value):
		d.adapted = true
		return append(append(out, `"data":`...), unframe(value)...), nil
	default:
		return append(base64.StdEncoding.AppendEncode(append(out, `"data_base64":"`...), value), '"'), nil
	}
}

// isFramedJSON does not take a number for JSON, since short Avro records look like one: 25 is the byte "2".
func isFramedJSON(value []byte) bool {
	text := unframe(value)
	return (isContainer(text) || jsonscan.IsString(text)) && jsonscan.Valid(text) && !tooDeepForData(text)
}

// tooDeepForData reports whether JSON has no room for the envelope around it. Few values need the scan.
func tooDeepForData(text []byte) bool {
	if len(text) < 2*jsonscan.MaxDepth || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) < jsonscan.MaxDepth {
		return false
	}
	fault := jsonscan.Check(slices.Concat([]byte("["), text, []byte("]")))
	return fault != nil && fault.Cause == jsonscan.TooDeep
}

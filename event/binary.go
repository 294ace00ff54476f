package event

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// binary builds an envelope of the collected attributes and the record's value.
func (d *Decoder) binary(contentType, value []byte) ([]byte, error) {
	if err := d.checkSize(len(value)); err != nil {
		return nil, err
	}
	out, err := d.appendAttributes(append(d.envelope[:0], '{'))
	if err != nil {
		return nil, err
	}
	if out, err = appendData(out, contentType, value); err != nil {
		return nil, err
	}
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
func appendData(out, contentType, value []byte) ([]byte, error) {
	switch {
	case value != nil && isText(contentType) && utf8.Valid(value):
		return jsonscan.AppendQuoted(append(out, `"data":`...), value), nil
	case len(value) == 0:
		return out, nil
	case isJSON(contentType):
		value = unframe(value)
		if fault := jsonscan.Check(value); fault != nil {
			return nil, &Error{
				Code:   fault.Cause.Code(),
				Reason: "the content type says JSON, but the value has " + fault.Error(),
			}
		}
		return append(append(out, `"data":`...), value...), nil
	case len(contentType) == 0 && jsonscan.Valid(value):
		return append(append(out, `"data":`...), trimSpace(value)...), nil
	default:
		return append(base64.StdEncoding.AppendEncode(append(out, `"data_base64":"`...), value), '"'), nil
	}
}

// mediaType drops a content type's parameters.
func mediaType(contentType []byte) []byte {
	name, _, _ := bytes.Cut(contentType, []byte(";"))
	return trimSpace(name)
}

func isJSON(media []byte) bool {
	return hasSuffixFold(media, "/json") || hasSuffixFold(media, "+json")
}

func isText(media []byte) bool {
	return hasPrefixFold(media, "text/") && !isJSON(media) || hasSuffixFold(media, "/xml") || hasSuffixFold(media, "+xml")
}

func hasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && bytes.EqualFold(b[:len(prefix)], []byte(prefix))
}

func hasSuffixFold(b []byte, suffix string) bool {
	return len(b) >= len(suffix) && bytes.EqualFold(b[len(b)-len(suffix):], []byte(suffix))
}

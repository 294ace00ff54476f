package webhook

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const (
	maxContentType  = 1024
	unescapeAtATime = 4 << 10
)

// appendAttributes appends a ce- field for each attribute of envelope, and returns its other members.
func appendAttributes(fields, envelope []byte) (_ []byte, mediaType string, data, encoded []byte) {
	var contentType []byte
	var list attributeList
	attributes := list.read(envelope)
	// Of members with one name the last counts, and the stable sort keeps it last.
	attributes = slices.DeleteFunc(attributes, func(a attribute) bool { return a.dropped || a.lacksVersion() })
	slices.SortStableFunc(attributes, func(a, b attribute) int { return bytes.Compare(a.Name, b.Name) })
	versioned := false
	for i, a := range attributes {
		switch {
		case i+1 < len(attributes) && bytes.Equal(a.Name, attributes[i+1].Name):
		case string(a.Name) == "data":
			data = a.Value
		case string(a.Name) == "data_base64":
			encoded = a.Value
		case string(a.Name) == "datacontenttype":
			contentType = a.Value
		case !jsonscan.IsNull(a.Value):
			versioned = versioned || string(a.Name) == "specversion"
			fields = append(append(append(fields, "ce-"...), a.Name...), ": "...)
			fields = append(appendEncoded(fields, jsonscan.Text(a.Value)), "\r\n"...)
		}
	}
	if !versioned {
		fields = appendField(fields, "ce-specversion: ", "1.0")
	}
	return fields, usableContentType(contentType), data, encoded
}

// binaryContent returns the body for the values of data and data_base64.
func binaryContent(mediaType string, data, encoded []byte) content {
	switch {
	case jsonscan.IsNull(data) && !jsonscan.IsNull(encoded):
		return decodedContent(encoded)
	case isJSON(mediaType):
		return rawContent(data)
	case jsonscan.IsNull(data):
		return rawContent(nil)
	case jsonscan.IsString(data):
		return textContent(data[1 : len(data)-1])
	}
	return rawContent(data)
}

// truthfulType keeps the label application/json from a body that is not JSON, since a receiver's framework would
// refuse that on every attempt. It returns "" for no body.
func truthfulType(contentType string, data []byte, body content) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	if !jsonscan.IsNull(data) || !strings.EqualFold(strings.TrimSpace(mediaType), typeJSON) {
		return contentType
	}
	// Most data_base64 shows in its first bytes that it is no JSON, and is not decoded further.
	decoder := json.NewDecoder(body.open())
	var value json.RawMessage
	if err := decoder.Decode(&value); err == nil && utf8.Valid(value) {
		if _, err := decoder.Token(); errors.Is(err, io.EOF) {
			return contentType
		}
	}
	if body.sizeHint() == 0 {
		return ""
	}
	return typeBytes
}

// appendEncoded percent-encodes as the CloudEvents HTTP binding says.
func appendEncoded(encoded, value []byte) []byte {
	for _, c := range value {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			encoded = appendPercent(encoded, c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return encoded
}

// usableContentType falls back to JSON, which all data can be sent as, for what a header cannot carry.
func usableContentType(value []byte) string {
	text := bytes.TrimSpace(jsonscan.Text(value))
	unfit := func(c byte) bool { return c < ' ' || c > '~' }
	if !jsonscan.IsString(value) || len(text) == 0 || len(text) > maxContentType || slices.ContainsFunc(text, unfit) {
		return typeJSON
	}
	return string(text)
}

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// decodedContent returns the bytes that data_base64 stands for or, if it is not base64, its text:
// the subscriber can do more with that than with an event that can never be sent.
func decodedContent(value []byte) content {
	if !jsonscan.IsString(value) {
		return rawContent(value)
	}
	text := value[1 : len(value)-1]
	decoded := base64Content(trimPadding(text))
	if bytes.HasSuffix(decoded, []byte(`\`)) {
		return textContent(text)
	}
	if _, err := io.Copy(io.Discard, decoded.open()); err != nil {
		return textContent(text)
	}
	return decoded
}

// trimPadding lets the decoder run without padding. With it, whether padding in the middle is an error
// depends on the size of each read, and signing and sending could see different bodies.
func trimPadding(text []byte) []byte {
	for before := -1; before != len(text); {
		before = len(text)
		for _, suffix := range []string{`=`, `\u003d`, `\u003D`, `\n`, `\r`} {
			text = bytes.TrimSuffix(text, []byte(suffix))
		}
	}
	return text
}

type (
	rawContent []byte
	// textContent is the inside of a JSON string, sent unescaped.
	textContent []byte
	// base64Content is the inside of a JSON string, sent decoded.
	base64Content []byte
)

func (c rawContent) open() io.Reader  { return bytes.NewReader(c) }
func (c textContent) open() io.Reader { return &textReader{escaped: c} }
func (c base64Content) open() io.Reader {
	return base64.NewDecoder(base64.RawStdEncoding, textContent(c).open())
}

func (c rawContent) sizeHint() int    { return len(c) }
func (c textContent) sizeHint() int   { return len(c) }
func (c base64Content) sizeHint() int { return base64.RawStdEncoding.DecodedLen(len(c)) }

type textReader struct {
	escaped, buffer, ready []byte
}

func (r *textReader) Read(p []byte) (int, error) {
	if len(r.ready) == 0 {
		if len(r.escaped) == 0 {
			return 0, io.EOF
		}
		end := escapeBoundary(r.escaped, unescapeAtATime)
		r.buffer = jsonscan.AppendUnescaped(r.buffer[:0], r.escaped[:end])
		r.ready, r.escaped = r.buffer, r.escaped[end:]
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// escapeBoundary returns a place from about limit on that splits neither an escape nor a surrogate pair.
func escapeBoundary(text []byte, limit int) int {
	at := 0
	for at < len(text) {
		rest := text[at:]
		isUnicode := len(rest) >= 6 && rest[0] == '\\' && rest[1] == 'u'
		lowSurrogate := isUnicode && rest[2]|0x20 == 'd' && rest[3]|0x20 >= 'c'
		switch {
		case at >= limit && !lowSurrogate:
			return at
		case isUnicode:
			at += 6
		case rest[0] == '\\':
			at += 2
		default:
			at++
		}
	}
	return len(text)
}

package webhook

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/jsonscan"
	"github.com/eep-stream/eep-stream/internal/rawjson"
)

const (
	maxContentType  = 1024
	unescapeAtATime = 4 << 10
)

var specVersion = []string{"1.0"}

// binaryContent puts the attributes of envelope into header and returns its data.
func binaryContent(envelope []byte, header http.Header) content {
	var data, encoded, contentType []byte
	var list attributeList
	header["ce-specversion"] = specVersion
	for _, a := range list.read(envelope) {
		if a.dropped || a.lacksVersion() {
			continue
		}
		switch string(a.Name) {
		case "data":
			data = a.Value
		case "data_base64":
			encoded = a.Value
		case "datacontenttype":
			contentType = a.Value
		default:
			if name := "ce-" + string(a.Name); rawjson.IsNull(a.Value) {
				delete(header, name)
			} else {
				header[name] = []string{encodeAttribute(rawjson.Text(a.Value))}
			}
		}
	}
	mediaType := usableContentType(contentType)
	header["Content-Type"] = []string{mediaType}

	switch {
	case rawjson.IsNull(data) && !rawjson.IsNull(encoded):
		return decodedContent(encoded)
	case isJSON(mediaType):
		return rawContent(data)
	case rawjson.IsNull(data):
		return rawContent(nil)
	case rawjson.IsString(data):
		return textContent(data[1 : len(data)-1])
	}
	return rawContent(data)
}

// encodeAttribute percent-encodes as the CloudEvents HTTP binding says.
func encodeAttribute(value []byte) string {
	encoded := make([]byte, 0, 128)
	for _, c := range value {
		if c <= ' ' || c > '~' || c == '"' || c == '%' {
			encoded = appendPercent(encoded, c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}

// usableContentType falls back to JSON, which all data can be sent as, for what a header cannot carry.
func usableContentType(value []byte) string {
	text := bytes.TrimSpace(rawjson.Text(value))
	unfit := func(c byte) bool { return c < ' ' || c > '~' }
	if !rawjson.IsString(value) || len(text) == 0 || len(text) > maxContentType || slices.ContainsFunc(text, unfit) {
		return typeJSON[0]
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
	if !rawjson.IsString(value) {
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

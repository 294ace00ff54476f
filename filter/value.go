package filter

import (
	"bytes"
	"cmp"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

type kind byte

const (
	kindAbsent kind = iota
	kindNull
	kindFalse
	kindTrue
	kindNumber
	kindString
	kindContainer
	// kindFamily is only ever an operand: the a.b of the type pattern a.b.*.
	kindFamily
)

// value is a JSON value in canonical form, so that two scalars are equal when their kinds and bytes are.
type value struct {
	kind kind
	// bytes holds a string's unescaped text or an encoded number.
	bytes []byte
}

// canonical reads valid JSON text. The value aliases text, or what was appended to the scratch returned.
func canonical(text, scratch []byte) (value, []byte) {
	start := len(scratch)
	switch text[0] {
	case '"':
		content := text[1 : len(text)-1]
		if bytes.IndexByte(content, '\\') < 0 {
			return value{kindString, content}, scratch
		}
		scratch = jsonscan.AppendUnescaped(scratch, content)
		return value{kindString, scratch[start:]}, scratch
	case '{', '[':
		return value{kind: kindContainer}, scratch
	case 'n':
		return value{kind: kindNull}, scratch
	case 'f':
		return value{kind: kindFalse}, scratch
	case 't':
		return value{kind: kindTrue}, scratch
	default:
		scratch = parseNumber(text).appendTo(scratch)
		return value{kindNumber, scratch[start:]}, scratch
	}
}

func (v value) compare(other value) int {
	if v.kind != other.kind {
		return cmp.Compare(v.kind, other.kind)
	}
	return bytes.Compare(v.bytes, other.bytes)
}

func (v value) equal(other value) bool {
	return v.kind == other.kind && bytes.Equal(v.bytes, other.bytes)
}

// endsSegment reports whether the first n bytes of an event type are whole segments.
func endsSegment(eventType []byte, n int) bool {
	return n == len(eventType) || n < len(eventType) && eventType[n] == '.'
}

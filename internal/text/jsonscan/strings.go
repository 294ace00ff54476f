package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

const eachByte = 0x0101010101010101

// skipPlainWords passes, eight bytes at a time, string content that needs no checking. It stops at a quote,
// a backslash, a control character or a byte outside ASCII, or within eight bytes of the end.
// It is kept small enough to be inlined. i must not be negative.
func skipPlainWords(doc []byte, i int) int {
	for ; i <= len(doc)-8; i += 8 {
		// This is doc[i:i+8]. The loop's condition is its bounds check, which the compiler would repeat twice.
		w := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(doc)), i))[:])
		// Flipping bit 1 turns '"' into 0x20, next to the control characters, so one subtraction borrows for
		// both. The second borrows for '\\'. A byte outside ASCII keeps its top bit in one of the two.
		// A borrow can flag later bytes wrongly, but never an earlier one.
		w = (((w ^ eachByte*2) - eachByte*0x21) | ((w ^ eachByte*'\\') - eachByte)) & (eachByte * 0x80)
		if w != 0 {
			return i + bits.TrailingZeros64(w)>>3
		}
	}
	return i
}

// finishString passes the rest of a string, from anywhere between two of its characters.
func finishString(doc []byte, i int) int {
	for i < len(doc) {
		switch c := doc[i]; {
		case c == '"':
			return i + 1
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(doc[i:])
			if size == 1 {
				return failure(InvalidUTF8, i)
			}
			if i += size; i < len(doc) && doc[i] >= utf8.RuneSelf {
				continue // such characters come in runs
			}
		case c == '\\':
			_, size := decodeEscape(doc[i:])
			if size == 0 {
				return failure(InvalidJSON, i)
			}
			i += size
		case c < ' ':
			return failure(InvalidJSON, i)
		default:
			i++
		}
		i = skipPlainWords(doc, i)
	}
	return failure(InvalidJSON, i)
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// decodeEscape reads the escape that b starts with. The size is zero if there is no valid one.
func decodeEscape(b []byte) (r rune, size int) {
	switch {
	case len(b) < 2 || b[0] != '\\':
		return 0, 0
	case shortEscapes[b[1]] != 0:
		return rune(shortEscapes[b[1]]), 2
	case b[1] != 'u' || len(b) < len(`\u0000`):
		return 0, 0
	}
	for _, c := range b[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, 0
		}
	}
	return r, len(`\u0000`)
}

// AppendUnescaped appends the text of a valid JSON string, given without its quotes.
// Half a surrogate pair becomes U+FFFD, as in encoding/json.
func AppendUnescaped(dst, content []byte) []byte {
	for {
		i := bytes.IndexByte(content, '\\')
		if i < 0 {
			return append(dst, content...)
		}
		r, size := decodeEscape(content[i:])
		if utf16.IsSurrogate(r) {
			low, lowSize := decodeEscape(content[i+size:])
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				size += lowSize
			}
		}
		dst = utf8.AppendRune(append(dst, content[:i]...), r)
		content = content[i+max(size, 1):]
	}
}

// AppendQuoted appends UTF-8 text as a JSON string, escaping only what must be.
func AppendQuoted(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := skipPlainWords(text, 0); i < len(text); i = skipPlainWords(text, i+1) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[copied:i]...)
		copied = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(dst, text[copied:]...), '"')
}

// Excerpt quotes the start of a user's text for a message, with nothing in it that a terminal would obey.
func Excerpt(text []byte) string {
	const limit = 80
	if len(text) <= limit {
		return strconv.Quote(string(text))
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "..."
}

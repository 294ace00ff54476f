package jsonscan

import (
	"bytes"
	"strconv"
)

// Respell returns a valid value without white space, with all strings quoted in one way, and with each string that is
// no key replaced by what change returns. The pointer is relative to the value.
func Respell(value []byte, change func(pointer, text string) string) []byte {
	return appendRespelt(nil, Trim(value), "", change)
}

// Same reports whether two valid values differ at most in white space and escapes. Order and digits count.
func Same(a, b []byte) bool {
	asItIs := func(_, text string) string { return text }
	return bytes.Equal(a, b) || bytes.Equal(Respell(a, asItIs), Respell(b, asItIs))
}

func appendRespelt(out, value []byte, pointer string, change func(pointer, text string) string) []byte {
	empty := len(out) + 1
	switch {
	case IsString(value):
		return AppendQuoted(out, []byte(change(pointer, string(Text(value)))))
	case bytes.HasPrefix(value, []byte("{")):
		out = append(out, '{')
		for member := range Members(value) {
			if len(out) > empty {
				out = append(out, ',')
			}
			out = append(AppendQuoted(out, member.Name), ':')
			out = appendRespelt(out, member.Value, pointer+Pointer(string(member.Name)), change)
		}
		return append(out, '}')
	case bytes.HasPrefix(value, []byte("[")):
		out = append(out, '[')
		for i, element := range Elements(value) {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendRespelt(out, element, pointer+"/"+strconv.Itoa(i), change)
		}
		return append(out, ']')
	}
	return append(out, value...)
}

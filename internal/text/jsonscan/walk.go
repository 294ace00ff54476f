package jsonscan

import (
	"bytes"
	"iter"
)

// Member is one name and value of an object.
type Member struct {
	// Name is unescaped. Value is JSON, without white space around it.
	Name, Value []byte
	// Within the object, the quoted name lies at [Start:NameEnd] and the whole member at [Start:End].
	Start, NameEnd, End int
}

// Members yields the members of an object in order.
func Members(object []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for at := nextToken(object, nextToken(object, 0)+1); at < len(object) && object[at] == '"'; {
			nameEnd := stringEnd(object, at)
			start := nextToken(object, nameEnd)
			end := valueEnd(object, start)
			if !yield(Member{Name: Text(object[at:nameEnd]), Value: object[start:end], Start: at, NameEnd: nameEnd, End: end}) {
				return
			}
			at = nextToken(object, end)
		}
	}
}

// Elements yields the index and JSON of each element of an array.
func Elements(array []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i, at := 0, nextToken(array, nextToken(array, 0)+1); at < len(array) && array[at] != ']'; i++ {
			end := valueEnd(array, at)
			if !yield(i, array[at:end]) {
				return
			}
			at = nextToken(array, end)
		}
	}
}

// IsString reports whether value is a JSON string.
func IsString(value []byte) bool { return len(value) >= 2 && value[0] == '"' }

// IsNull reports whether value is null or absent.
func IsNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

// Text returns what a JSON string holds, and any other value as it is. The result may alias value.
func Text(value []byte) []byte {
	if !IsString(value) {
		return value
	}
	content := value[1 : len(value)-1]
	if bytes.IndexByte(content, '\\') < 0 {
		return content
	}
	return AppendUnescaped(make([]byte, 0, len(content)), content)
}

// nextToken skips white space and separators, which valid JSON does not need for telling its tokens apart.
func nextToken(text []byte, at int) int {
	for at < len(text) && (text[at] <= ' ' || text[at] == ',' || text[at] == ':') {
		at++
	}
	return at
}

func stringEnd(text []byte, start int) int {
	for at := start + 1; ; at++ {
		next := bytes.IndexByte(text[at:], '"')
		if next < 0 {
			return len(text)
		}
		at += next
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

func valueEnd(text []byte, start int) int {
	depth := 0
	for at := start; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 && at > start {
				return at
			}
			depth--
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

// Trim returns a document without its byte order mark and the white space around it.
func Trim(doc []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(doc, []byte("\uFEFF"))) }

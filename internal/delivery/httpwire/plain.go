package httpwire

import (
	"bytes"
	"net/http"

	"golang.org/x/net/http/httpguts"
)

// plainSuccess recognises the usual reply without allocating: exactly one whole HTTP/1.1 2xx of a stated
// length, on a connection that stays open. Whatever else arrives, valid or not, is left to net/http.
func plainSuccess(reply []byte) (status int, ok bool) {
	const version = "HTTP/1.1 "
	line, rest, ok := cutLine(reply)
	if !ok || len(line) < len(version+"200 ") || string(line[:len(version)]) != version || line[len(version)+3] != ' ' {
		return 0, false
	}
	if status = smallNumber(line[len(version):][:3]); status/100 != 2 {
		return 0, false
	}
	length := -1
	for {
		if line, rest, ok = cutLine(rest); !ok {
			return 0, false
		}
		if len(line) == 0 {
			break
		}
		name, value, ok := cutField(line)
		switch {
		case !ok, named(name, "transfer-encoding"), named(name, "connection") && !named(value, "keep-alive"):
			return 0, false
		case named(name, "content-length"):
			repeated := length >= 0
			if length = smallNumber(value); repeated || length < 0 {
				return 0, false
			}
		}
	}
	if status == http.StatusNoContent {
		return status, length <= 0 && len(rest) == 0
	}
	return status, length == len(rest)
}

// cutLine takes only a line that ends in CRLF and has no other control character.
func cutLine(text []byte) (line, rest []byte, ok bool) {
	for i, c := range text {
		if c < ' ' || c == 0x7f {
			if c != '\r' || i+1 == len(text) || text[i+1] != '\n' {
				break
			}
			return text[:i], text[i+2:], true
		}
	}
	return nil, nil, false
}

func cutField(line []byte) (name, value []byte, ok bool) {
	for i, c := range line {
		if !httpguts.IsTokenRune(rune(c)) {
			return line[:i], bytes.Trim(line[i+1:], " "), c == ':' && i > 0
		}
	}
	return nil, nil, false
}

// named compares the lengths first, which also keeps Unicode's folding of letters out.
func named(text []byte, name string) bool {
	return len(text) == len(name) && bytes.EqualFold(text, []byte(name))
}

// smallNumber returns -1 for anything but one to four digits.
func smallNumber(digits []byte) int {
	if len(digits) == 0 || len(digits) > 4 {
		return -1
	}
	n := 0
	for _, c := range digits {
		if c < '0' || c > '9' {
			return -1
		}
		n = 10*n + int(c-'0')
	}
	return n
}

package httpwire

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

var usualReplies = []string{
	noContent,
	"HTTP/1.1 200 \r\ncontent-length:0\r\n\r\n",
	"HTTP/1.1 202 Accepted\r\nDate: Sat, 31 Jan 2026 12:00:30 GMT\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\n{}",
}

// checkPlain reports whether the short cut took the reply, which net/http must then read in the same way.
func checkPlain(t *testing.T, reply []byte) bool {
	status, ok := plainSuccess(reply)
	if !ok || len(reply) > maxReplyBytes {
		return false
	}
	source := strings.NewReader(string(reply) + "next")
	var slow replyReader
	slow.init(source)
	head, err := slow.readAnyHead()
	if err == nil && head.body != nil {
		_, err = io.Copy(io.Discard, head.body)
	}
	if left := slow.buffer.Buffered() + source.Len(); err != nil || head.StatusCode != status || !head.keepAlive || left != len("next") {
		t.Fatalf("%q is taken for %d, but net/http gives %+v, %v and leaves %d bytes", reply, status, head, err, left)
	}
	return true
}

func TestShortCutAgreesWithNetHTTP(t *testing.T) {
	insertions := []string{"", " ", "\t", "\r", "\n", "\r\n", ":", "0", "4", "+", "\x00", "é", "Content-Length: 2\r\n", "Connection: close\r\n", "Transfer-Encoding: chunked\r\n", "Trailer: a\r\n"}
	random := rand.New(rand.NewPCG(1, 2))
	for _, usual := range usualReplies {
		if !checkPlain(t, []byte(usual)) {
			t.Errorf("%q takes the long way", usual)
		}
		for range 10_000 {
			reply := []byte(usual)
			for range 1 + random.IntN(2) {
				at := random.IntN(len(reply))
				reply = bytes.Join([][]byte{reply[:at], reply[at+random.IntN(2):]}, []byte(insertions[random.IntN(len(insertions))]))
			}
			checkPlain(t, reply)
		}
	}
}

func FuzzShortCutAgreesWithNetHTTP(f *testing.F) {
	for _, usual := range usualReplies {
		f.Add([]byte(usual))
	}
	f.Fuzz(func(t *testing.T, reply []byte) { checkPlain(t, reply) })
}

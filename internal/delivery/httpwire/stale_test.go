package httpwire

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
)

// raw is the connection below any TLS.
func (p peer) raw() *net.TCPConn {
	if stream, ok := p.Conn.(*tls.Conn); ok {
		return stream.NetConn().(*net.TCPConn)
	}
	return p.Conn.(*net.TCPConn)
}

func TestEveryDeathOfAKeptConnectionIsStale(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, scheme string) {
		for name, die := range map[string]func(peer){
			"close":              func(p peer) { p.Close() },
			"close without TLS":  func(p peer) { p.raw().Close() },
			"reset":              func(p peer) { _ = p.raw().SetLinger(0); p.raw().Close() },
			"close for writing":  func(p peer) { _ = p.raw().CloseWrite(); <-t.Context().Done() },
			"close once read":    func(p peer) { p.answer("") },
			"408 for being idle": func(p peer) { _, _ = io.WriteString(p, "HTTP/1.1 408 Timeout\r\nConnection: close\r\n\r\n") },
		} {
			for _, size := range []int{10, moreThanSocketsHold / 4} {
				s := startSite(t, scheme, func(p peer) {
					if p.number == 1 {
						p.answer(noContent)
					}
					_, _ = p.requests.Peek(1)
					die(p)
				})
				s.want(t, 10, 204)
				if _, err := s.post(t.Context(), size); !errors.Is(err, ErrStale) {
					t.Errorf("%s, %d bytes: got %v", name, size, err)
				}
				if _, err := s.post(t.Context(), size); errors.Is(err, ErrStale) {
					t.Errorf("%s, %d bytes: a new connection is stale", name, size)
				}
				if n := s.files.Load(); n != 0 {
					t.Errorf("%s, %d bytes: %d files are still counted", name, size, n)
				}
			}
		}
	})
}

func TestConnectionThatDiesWithinAReplyIsNotStale(t *testing.T) {
	s := startSite(t, "http", func(p peer) {
		p.answer(noContent)
		p.answer("HTTP/1.1 2")
	})
	s.want(t, 10, 204)
	if _, err := s.post(t.Context(), 10); err == nil || errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
}

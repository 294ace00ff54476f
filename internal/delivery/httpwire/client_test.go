package httpwire

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"
)

// moreThanSocketsHold makes a write wait for the server.
const moreThanSocketsHold = 32 << 20

func TestConnectionIsKeptOnlyAfterAReplyWithAClearEnd(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, scheme string) {
		for _, c := range []struct {
			reply  string
			status int
			kept   bool
		}{
			{noContent, 204, true},
			{"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", 200, true},
			{"HTTP/1.1 500 No\r\nContent-Length: 5000\r\n\r\n" + strings.Repeat("x", 5000), 500, true},
			{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nTrailing: 1\r\n\r\n", 200, true},
			{"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </>\r\n\r\n" + noContent, 204, true},
			{"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n", 200, true},
			{"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", 200, false},
			{"HTTP/1.1 204 OK\r\nconnection: Close\r\n\r\n", 204, false},
			{"HTTP/1.1 204 OK\r\nContent-Length: 2\r\n\r\n", 204, false},
			{"HTTP/1.1 204 OK\r\nTransfer-Encoding: chunked\r\n\r\n", 204, false},
			{"HTTP/1.1 200 OK\r\n\r\nto the end", 200, false},
			{"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nstalls", 200, false},
			{"HTTP/1.1 200 OK\r\nContent-Length: 70000\r\n\r\n" + strings.Repeat("x", 70000), 200, false},
			{"HTTP/1.1 101 Switching\r\n\r\n", 101, false},
			{"HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n" + noContent, 503, false},
			{padded(readBufferBytes) + noContent, 503, false},
		} {
			s := startSite(t, scheme, func(p peer) { p.answerAll(c.reply) })
			s.want(t, 10, c.status)
			s.want(t, 10, c.status)
			if kept := s.connections.Load() == 1; kept != c.kept {
				t.Errorf("%.80q: kept is %v", c.reply, kept)
			}
		}
	})
}

// padded is a refusal of that length. If it fills our buffer, what follows waits in the socket or in TLS.
func padded(length int) string {
	const start = "HTTP/1.1 503 No\r\nContent-Length: 0\r\nPadding: "
	return start + strings.Repeat("x", length-len(start)-4) + "\r\n\r\n"
}

func TestRepliesThatAreNone(t *testing.T) {
	for reply, want := range map[string]error{
		"":                         io.EOF,
		"HTTP/1.1 200 OK\r\n":      io.ErrUnexpectedEOF,
		"HTTP/1.1 000 Nil\r\n\r\n": ErrMalformed,
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nx": ErrMalformed,
		padded(maxReplyBytes + 1):                               ErrHeadTooLarge,
		strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 10_000): ErrHeadTooLarge,
	} {
		s := startSite(t, "http", func(p peer) { p.answer(reply) })
		if _, err := s.post(t.Context(), 10); !errors.Is(err, want) {
			t.Errorf("%.80q: got %v, want %v", reply, err, want)
		}
	}
}

func TestReplyWhileWeStillWriteCounts(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, scheme string) {
		for status, reply := range map[int]string{204: noContent, 413: "HTTP/1.1 413 Large\r\nContent-Length: 0\r\n\r\n"} {
			s := startSite(t, scheme, func(p peer) {
				p.head()
				_, _ = io.WriteString(p, reply)
				<-t.Context().Done()
			})
			if status == 204 {
				s.timeout = 2 * time.Second // only the deadline ends the writing of an acknowledged request
			}
			s.want(t, moreThanSocketsHold, status)
			if s.idle.count != 0 {
				t.Error("a connection with half a request in it was kept")
			}
		}
	})
}

func TestServerThatAcknowledgesFirstGetsTheWholeBody(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, scheme string) {
		read := make(chan error, 1)
		s := startSite(t, scheme, func(p peer) {
			r := p.head()
			_, _ = io.WriteString(p, noContent)
			time.Sleep(2 * afterStatus) // a slow reader
			_, err := io.Copy(io.Discard, r.Body)
			read <- err
		})
		s.want(t, moreThanSocketsHold, 204)
		if err := <-read; err != nil {
			t.Errorf("reading the acknowledged body: %v", err)
		}
	})
}

func TestCutBeforeTheWholeBodyIsOutIsNoAcknowledgement(t *testing.T) {
	ctx, cut := context.WithCancel(t.Context())
	s := startSite(t, "http", func(p peer) {
		r := p.head()
		_, _ = io.WriteString(p, noContent)
		_, _ = io.CopyN(io.Discard, r.Body, moreThanSocketsHold)
		cut()
		<-t.Context().Done()
	})
	if reply, err := s.post(ctx, 2*moreThanSocketsHold); err == nil || reply.StatusCode != 0 {
		t.Errorf("got %d, %v", reply.StatusCode, err)
	}
}

func TestConnectionIsKeptAfterAWriteThatWaited(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, scheme string) {
		s := startSite(t, scheme, func(p peer) { p.answerAll(noContent) })
		for _, size := range []int{moreThanSocketsHold, 10, moreThanSocketsHold} {
			s.want(t, size, 204)
		}
		if n := s.connections.Load(); n != 1 {
			t.Errorf("%d connections", n)
		}
	})
}

func TestCutInterruptsEveryStep(t *testing.T) {
	for step, size := range map[string]int{"dial": 0, "handshake": 0, "tunnel": 0, "write": moreThanSocketsHold, "read": 0} {
		ctx, cut := context.WithCancel(t.Context())
		s := startSite(t, "http", func(p peer) {
			_, _ = p.requests.Peek(1)
			cut()
			<-t.Context().Done()
		})
		switch step {
		case "dial":
			s.Dial = func(ctx context.Context, _ string, _ DialMode) (net.Conn, error) {
				cut()
				<-ctx.Done()
				return nil, ctx.Err()
			}
		case "handshake":
			s.url.Scheme = "https"
		case "tunnel":
			s.Proxy, s.url = s.url, &url.URL{Scheme: "https", Host: "subscriber.invalid"}
		}
		if _, err := s.post(ctx, size); err == nil || ctx.Err() == nil {
			t.Errorf("%s: got %v", step, err)
		}
	}
}

func TestCertificateMustBeForTheHost(t *testing.T) {
	s := startSite(t, "https", func(p peer) { p.answer(noContent) })
	dial, address := s.Dial, s.url.Host
	s.Dial = func(ctx context.Context, _ string, mode DialMode) (net.Conn, error) { return dial(ctx, address, mode) }
	s.url.Host = "subscriber.invalid"
	if _, err := s.post(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "not subscriber.invalid") {
		t.Errorf("got %v", err)
	}
}

func TestDeadlineEndsAWriteThatNobodyReads(t *testing.T) {
	s := startSite(t, "http", func(peer) { <-t.Context().Done() })
	to, _ := OriginOf(s.url)
	_, err := s.Do(t.Context(), to, time.Now().Add(50*time.Millisecond), make(fixedRequest, moreThanSocketsHold), nil)
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Errorf("got %v", err)
	}
}

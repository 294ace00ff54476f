package httpwire

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const noContent = "HTTP/1.1 204 No Content\r\n\r\n"

// peer is the server's end of a connection.
type peer struct {
	net.Conn
	requests *bufio.Reader
	// number counts a server's connections from 1.
	number int32
}

// head returns nil once the client has gone.
func (p peer) head() *http.Request {
	r, _ := http.ReadRequest(p.requests)
	return r
}

func (p peer) answer(reply string) bool {
	r := p.head()
	if r == nil {
		return false
	}
	_, _ = io.Copy(io.Discard, r.Body)
	_, err := io.WriteString(p, reply)
	return err == nil
}

func (p peer) answerAll(reply string) {
	for more := true; more; {
		more = p.answer(reply)
	}
}

// site is a server on loopback, and a client that trusts it.
type site struct {
	*Client
	url         *url.URL
	timeout     time.Duration
	connections atomic.Int32
}

var certificates = sync.OnceValues(func() (server, client *tls.Config) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	return s.TLS, s.Client().Transport.(*http.Transport).TLSClientConfig
})

func dialOnly(server string) func(context.Context, string, DialMode) (net.Conn, error) {
	return func(ctx context.Context, address string, _ DialMode) (net.Conn, error) {
		if address != server {
			return nil, fmt.Errorf("%s is not the test's server", address)
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
}

func startSite(t testing.TB, scheme string, serve func(peer)) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	serverTLS, clientTLS := certificates()
	s := &site{url: &url.URL{Scheme: scheme, Host: listener.Addr().String(), Path: "/hook"}, timeout: time.Hour}
	s.Client = &Client{TLS: clientTLS, MaxIdle: 4, Dial: dialOnly(s.url.Host)}
	t.Cleanup(func() {
		s.Close()
		listener.Close()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if scheme == "https" {
				conn = tls.Server(conn, serverTLS)
			}
			p := peer{conn, bufio.NewReader(conn), s.connections.Add(1)}
			go func() {
				defer p.Close()
				serve(p)
			}()
		}
	}()
	return s
}

func forBothSchemes(t *testing.T, test func(t *testing.T, scheme string)) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) { test(t, scheme) })
	}
}

type fixedRequest []byte

func (r fixedRequest) Write(w io.Writer) error {
	_, err := w.Write(r)
	return err
}

func (fixedRequest) Release() {}

func (s *site) post(ctx context.Context, size int) (Reply, error) {
	to, err := OriginOf(s.url)
	if err != nil {
		return Reply{}, err
	}
	head, err := s.AppendStart(nil, http.MethodPost, to, s.url)
	if err != nil {
		return Reply{}, err
	}
	request := append(fmt.Appendf(head, "Content-Length: %d\r\n\r\n", size), make([]byte, size)...)
	return s.Do(ctx, to, time.Now().Add(s.timeout), fixedRequest(request), nil)
}

func (s *site) want(t *testing.T, size, status int) {
	t.Helper()
	if reply, err := s.post(t.Context(), size); reply.StatusCode != status || err != nil {
		t.Fatalf("got %d, %v; want %d", reply.StatusCode, err, status)
	}
}

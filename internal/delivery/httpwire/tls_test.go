package httpwire

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const closing = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"

// resumptions answers one request on each connection, and first tells whether its session was resumed.
func resumptions(t testing.TB) (*site, <-chan bool) {
	resumed := make(chan bool, 1)
	return startSite(t, "https", func(p peer) {
		if _, err := p.requests.Peek(1); err == nil {
			resumed <- p.Conn.(*tls.Conn).ConnectionState().DidResume
			p.answer(closing)
		}
	}), resumed
}

func TestSessionsResumeWithinTheirOrigin(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		s, resumed := resumptions(t)
		s.TLS = s.TLS.Clone()
		s.TLS.MaxVersion = version
		post := s.manyOrigins(t)
		var got []bool
		for _, origin := range []int{1, 1, 2, 1, 2} {
			if err := post(origin); err != nil {
				t.Fatal(err)
			}
			got = append(got, <-resumed)
		}
		if !slices.Equal(got, []bool{false, true, false, true, true}) {
			t.Errorf("%s: resumed %v", tls.VersionName(version), got)
		}
	}
}

func TestServerThatFailsOnASessionGetsAFullHandshake(t *testing.T) {
	config, _ := certificates()
	config = config.Clone()
	config.UnwrapSession = func([]byte, tls.ConnectionState) (*tls.SessionState, error) { return nil, errors.New("broken") }
	s := startSite(t, "http", func(p peer) {
		p.Conn = tls.Server(p.Conn, config)
		p.requests = bufio.NewReader(p.Conn)
		p.answer(closing)
	})
	s.url.Scheme = "https"
	s.want(t, 10, 204)
	s.want(t, 10, 204)
	if n := s.connections.Load(); n != 3 {
		t.Errorf("%d connections", n)
	}
}

func TestSessionCacheKeepsThoseUsedLast(t *testing.T) {
	var cache sessionCache
	origin := func(n int) sessionKey { return sessionKey{address: fmt.Sprint(n)} }
	for n := range maxSessions + 10 {
		cache.put(origin(n), new(tls.ClientSessionState))
		cache.get(origin(0))
	}
	cache.put(origin(20), nil)
	if len(cache.byKey) != maxSessions-1 || cache.get(origin(0)) == nil || cache.get(origin(10)) != nil || cache.get(origin(20)) != nil {
		t.Errorf("it holds the wrong %d", len(cache.byKey))
	}
}

// openSSL is a TLS 1.2 server that can renegotiate, which Go's cannot. It prints what it reads and
// its handshake messages, sends what it is told, and takes a lone "r" as the order to renegotiate.
type openSSL struct {
	*site
	t      *testing.T
	orders io.Writer
	lines  *bufio.Scanner
}

func startOpenSSL(t *testing.T) *openSSL {
	if _, err := exec.LookPath("openssl"); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("openssl is not installed")
		}
		t.Skip("only openssl can play a server that renegotiates, and it is not installed")
	}
	config, _ := certificates()
	key, err := x509.MarshalPKCS8PrivateKey(config.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "server.pem")
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: config.Certificates[0].Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	cmd := exec.CommandContext(t.Context(), "openssl", "s_server", "-accept", "127.0.0.1:0", "-tls1_2", "-cert", file, "-msg")
	orders, ordersErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(os.WriteFile(file, text, 0o600), ordersErr, outputErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	time.AfterFunc(time.Minute, func() { _ = output.Close() })

	o := &openSSL{site: startSite(t, "https", nil), t: t, orders: orders, lines: bufio.NewScanner(output)}
	o.url.Host = strings.TrimPrefix(o.await("ACCEPT 127.0.0.1:"), "ACCEPT ")
	o.Dial, o.timeout = dialOnly(o.url.Host), time.Minute
	return o
}

func (o *openSSL) await(words ...string) string {
	for o.lines.Scan() {
		if line := o.lines.Text(); !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
			return line
		}
	}
	o.t.Fatalf("openssl never printed %q", words)
	return ""
}

func (o *openSSL) order(text string) { _, _ = io.WriteString(o.orders, text) }

// request returns once the server has read the request.
func (o *openSSL) request() <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := o.post(o.t.Context(), 0)
		ended <- err
	}()
	o.await("Content-Length: 0")
	return ended
}

func TestRenegotiation(t *testing.T) {
	o := startOpenSSL(t)
	for range maxRenegotiations + 1 {
		ended := o.request()
		o.order("r\n")
		o.await(">>>", "Finished")
		o.order(noContent)
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
}

// inLines is a request whose body is that many long lines, each written by itself.
type inLines int

func (n inLines) Write(w io.Writer) error {
	const last = "the last line\n"
	line := []byte(strings.Repeat("x", 16<<10-1) + "\n")
	_, err := fmt.Fprintf(w, "POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n", int(n)*len(line)+len(last))
	for ; n > 0 && err == nil; n-- {
		_, err = w.Write(line)
	}
	if err == nil {
		_, err = io.WriteString(w, last)
	}
	return err
}

func (inLines) Release() {}

func TestRenegotiationWhileWeStillWrite(t *testing.T) {
	o := startOpenSSL(t)
	ended := make(chan error, 1)
	go func() {
		to, _ := OriginOf(o.url)
		_, err := o.Do(t.Context(), to, time.Now().Add(o.timeout), inLines(1000), nil)
		ended <- err
	}()
	o.await("Content-Length")
	o.order("r\n")
	for renegotiated, read := false, false; !renegotiated || !read; {
		line := o.await()
		renegotiated = renegotiated || strings.Contains(line, ">>>") && strings.Contains(line, "Finished")
		read = read || strings.Contains(line, "the last line")
	}
	o.order(noContent)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestEndlessRenegotiationIsEnded(t *testing.T) {
	o := startOpenSSL(t)
	ended := o.request()
	for range maxRenegotiations {
		o.order("r\n")
		o.await(">>>", "Finished")
	}
	o.order("r\n")
	if failed, ok := errors.AsType[*HandshakeError](<-ended); !ok || !errors.Is(failed, ErrRenegotiations) {
		t.Errorf("got %v", failed)
	}
}

// BenchmarkWithoutKeepAlive includes the server, whose key is RSA.
func BenchmarkWithoutKeepAlive(b *testing.B) {
	for _, resume := range []bool{false, true} {
		b.Run(fmt.Sprint("resume=", resume), func(b *testing.B) {
			s, resumed := resumptions(b)
			s.TLS = s.TLS.Clone()
			s.TLS.SessionTicketsDisabled = !resume
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.post(b.Context(), 600); err != nil {
					b.Fatal(err)
				}
				<-resumed
			}
		})
	}
}

package httpwire

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/url"
	"testing"
)

// proxiedHost is in the test certificate. It is never looked up: the test's proxy answers in its place.
const proxiedHost = "example.com"

func (s *site) actAsProxyFor(scheme string) {
	s.Proxy, s.url = s.url, &url.URL{Scheme: scheme, Host: proxiedHost, Path: "/hook"}
	s.Proxy.User = url.UserPassword("user", "pw")
}

func answerInTunnel(t *testing.T, p peer, scheme string) {
	if scheme == "https" {
		config, _ := certificates()
		p.Conn = tls.Server(p.Conn, config)
		p.requests = bufio.NewReader(p.Conn)
	}
	for r := p.head(); r != nil; r = p.head() {
		if r.RequestURI != "/hook" || r.Host != proxiedHost || r.Header.Get("Proxy-Authorization") != "" {
			t.Errorf("the server got %s %s %v", r.Host, r.RequestURI, r.Header)
		}
		_, _ = io.WriteString(p, noContent)
	}
}

func TestHTTPProxyForwardsOrTunnels(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, proxyScheme string) {
		for scheme, want := range map[string]string{"http": "POST http://example.com/hook", "https": "CONNECT example.com:443"} {
			s := startSite(t, proxyScheme, func(p peer) {
				r := p.head()
				if r.Method+" "+r.RequestURI != want || r.Header.Get("Proxy-Authorization") != "Basic dXNlcjpwdw==" {
					t.Errorf("the proxy got %s %s %v", r.Method, r.RequestURI, r.Header)
				}
				if scheme == "http" {
					_, _ = io.WriteString(p, noContent)
					return
				}
				_, _ = io.WriteString(p, "HTTP/1.1 200 Connected\r\n\r\n")
				answerInTunnel(t, p, scheme)
			})
			s.actAsProxyFor(scheme)
			s.want(t, 0, 204)
		}
	})
}

func TestSOCKSProxyIsHandedTheName(t *testing.T) {
	for scheme, port := range map[string]string{"http": "\x00\x50", "https": "\x01\xbb"} {
		s := startSite(t, "http", func(p peer) {
			for _, step := range [][2]string{
				{"\x05\x02\x00\x02", "\x05\x02"},
				{"\x01\x04user\x02pw", "\x01\x00"},
				{"\x05\x01\x00\x03\x0b" + proxiedHost + port, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
			} {
				got := make([]byte, len(step[0]))
				if _, err := io.ReadFull(p.requests, got); string(got) != step[0] {
					t.Errorf("the proxy got %q, %v", got, err)
					return
				}
				_, _ = io.WriteString(p, step[1])
			}
			answerInTunnel(t, p, scheme)
		})
		s.actAsProxyFor(scheme)
		s.Proxy.Scheme = "socks5"
		s.want(t, 0, 204)
		s.want(t, 0, 204)
	}
}

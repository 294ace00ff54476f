package webhook

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

const proxyPassword = "the-operators-password"

func clientBehind(t *testing.T, proxy http.HandlerFunc) *Client {
	policy := loopback
	policy.Proxy, _ = url.Parse(serve(t, proxy))
	policy.Proxy.User = url.UserPassword("operator", proxyPassword)
	client := NewClient(policy, time.Minute, 8)
	t.Cleanup(client.Close)
	return client
}

// tunnelTo is a proxy that reaches only the given servers.
func tunnelTo(t *testing.T, tunnels *atomic.Int32, urls ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || !strings.Contains(strings.Join(urls, "/ ")+"/", "//"+r.Host+"/") {
			t.Errorf("the proxy got %s %s", r.Method, r.Host)
			return
		}
		far, err := net.Dial("tcp", r.Host)
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		tunnels.Add(1)
		fmt.Fprint(near, "HTTP/1.1 200 Connected\r\n\r\n")
		go func() {
			defer near.Close()
			_, _ = io.Copy(near, far)
		}()
		_, _ = io.Copy(far, near)
	}
}

func TestCertificateAndTokenGoThroughTheProxyInTunnelsOfTheirOwn(t *testing.T) {
	certs := newCertificates(t)
	tokens := testbed.NewTokenServer(certs.ServerTLS(tls.RequireAndVerifyClientCert))
	defer tokens.Close()
	receiver := tlsReceiver(t, certs.ServerTLS(tls.RequireAndVerifyClientCert))
	receiver.Answer(tokens.Guard(testbed.Always(200)))
	receiver.AnswerChallenges(tokens.Guard(testbed.Confirm))
	var tunnels atomic.Int32
	client := clientBehind(t, tunnelTo(t, &tunnels, tokens.URL, receiver.URL))
	e := &outbound.Endpoint{URL: receiver.URL, TLS: wholeTLS(certs), OAuth2: &state.OAuth2{
		TokenURL: tokens.URL, ClientID: testbed.OAuthClientID, ClientSecret: testbed.OAuthClientSecret,
	}}
	if err := client.VerifyIntent(t.Context(), e, "events", 0, func(cause string) { t.Fatal(cause) }); err != nil {
		t.Error(err)
	}
	if result := attempt(t.Context(), client, e, 1); !result.Delivered() || tunnels.Load() != 2 {
		t.Errorf("got %+v over %d tunnels", result, tunnels.Load())
	}
	for want, settings := range map[string]*state.TLS{"unknown authority": nil, `give "cert" and "key"`: {CA: certs.CA}} {
		if result := attempt(t.Context(), client, &outbound.Endpoint{URL: receiver.URL, TLS: settings}, 1); !strings.Contains(result.Err, want) {
			t.Errorf("got %+v, want %q", result, want)
		}
	}
}

// An owner writes the reply and reads the excerpt, so what is hidden there must not depend on the operator's secret.
func TestExcerptSaysNothingOfTheProxysPassword(t *testing.T) {
	certs := newCertificates(t)
	for _, body := range []string{proxyPassword[:3], "xyz", proxyPassword} {
		refuse := func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Length", "100") // so the body counts as cut
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, body)
		}
		server := httptest.NewUnstartedServer(http.HandlerFunc(refuse))
		server.TLS = certs.ServerTLS(tls.NoClientCert)
		server.StartTLS()
		t.Cleanup(server.Close)
		e := &outbound.Endpoint{URL: server.URL, TLS: &state.TLS{CA: certs.CA}}
		if result := attempt(t.Context(), clientBehind(t, tunnelTo(t, new(atomic.Int32), server.URL)), e, 1); result.Excerpt != body {
			t.Errorf("in a tunnel, %q gives %+v", body, result)
		}

		// This proxy answers in the server's place.
		client, plain := clientBehind(t, refuse), serve(t, refuse)
		for _, e := range []*outbound.Endpoint{{URL: plain}, {URL: server.URL, OAuth2: &state.OAuth2{TokenURL: plain}}} {
			if result := attempt(t.Context(), client, e, 1); result.Excerpt != "[redacted]" {
				t.Errorf("forwarded, %q gives %+v", body, result)
			}
		}
	}
}

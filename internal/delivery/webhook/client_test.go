package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/state"
)

func sendTo(t *testing.T, client *Client, url string) outbound.Result {
	return client.Send(t.Context(), batchOf(&outbound.Endpoint{URL: url}, eepEnvelope), nil)
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func hangUp(w http.ResponseWriter, r *http.Request, reply string) {
	_, _ = io.Copy(io.Discard, r.Body)
	conn, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(conn, reply)
	conn.Close()
}

func TestRedirectIsAFailureAndIsNotFollowed(t *testing.T) {
	var requests atomic.Int32
	result := sendTo(t, testClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	if result.Delivered() || !strings.HasPrefix(result.Summary(), "HTTP 307: redirects are not followed") || requests.Load() != 1 {
		t.Errorf("%+v after %d requests", result, requests.Load())
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		status int
		value  string
		want   time.Duration
	}{
		{429, "120", 2 * time.Minute}, {503, "Sat, 31 Jan 2026 12:00:30 GMT", 30 * time.Second},
		{503, "99999999999999999999999", time.Hour}, {429, "Fri, 31 Dec 9999 12:00:00 GMT", time.Hour},
		{429, "Fri, 30 Jan 2026 12:00:00 GMT", 0}, {429, "-5", 0}, {429, "1.5", 0}, {429, "soon", 0}, {429, "", 0}, {500, "120", 0},
	} {
		if got := retryAfter(httpwire.Reply{StatusCode: c.status, RetryAfter: c.value}, now); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	result := sendTo(t, testClient(t), serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	if result.RetryAfter != 7*time.Second {
		t.Errorf("got %+v", result)
	}
}

func TestEndlessOrStalledReplyIsCutOffAndStillCounts(t *testing.T) {
	for _, chunk := range []string{strings.Repeat("x", 8192), ""} {
		ended := make(chan struct{})
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			defer close(ended)
			_, _ = io.Copy(io.Discard, r.Body)
			_ = http.NewResponseController(w).Flush()
			for err := error(nil); err == nil && chunk != ""; {
				_, err = io.WriteString(w, chunk)
			}
			<-r.Context().Done()
		})
		if result := sendTo(t, NewClient(loopback, 24*time.Hour, 1), url); !result.Delivered() {
			t.Errorf("got %+v", result)
		}
		<-ended
	}
}

func TestFailuresAreInOurOwnWords(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) { hangUp(w, r, r.RequestURI+"\r\n\r\n") })
	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	hugeHeader := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X", strings.Repeat("x", 1<<17)) })
	dropping := serve(t, func(w http.ResponseWriter, r *http.Request) { hangUp(w, r, "") })
	alerting := serve(t, func(w http.ResponseWriter, r *http.Request) { hangUp(w, r, "\x15\x03\x03\x00\x02\x02\x32") })
	resetting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	})
	closed := httptest.NewServer(nil)
	closed.Close()
	for url, want := range map[string]string{
		echo:                               "the reply is not valid HTTP; check the URL's port",
		dropping:                           "the connection was closed before a reply came; see the server's logs",
		resetting:                          "the connection was reset before a reply came; see the server's logs",
		alerting:                           "the server answered plain HTTP with TLS; use https://",
		hugeHeader:                         "the reply's headers exceed 64 KiB; have the server",
		closed.URL:                         "connection refused; nothing listens on that port",
		secure.URL:                         `TLS: the certificate is signed by an unknown authority; give that authority as "ca" in "tls"`,
		"http" + secure.URL[len("https"):]: "HTTP 400: the port speaks TLS, not plain HTTP; use https://",
		"https" + hugeHeader[len("http"):]: "TLS: the server does not speak it on this port; correct",
		"http://%":                         "the URL cannot be read; write it",
	} {
		if result := sendTo(t, testClient(t), url+"/private?token=private"); !strings.HasPrefix(result.Summary(), want) || strings.Contains(result.Summary(), "private") {
			t.Errorf("got %+v, want %q", result, want)
		}
	}
	if result := sendTo(t, NewClient(loopback, 20*time.Millisecond, 1), serve(t, hang)); !strings.HasPrefix(result.Err, "timeout: no ") || !strings.Contains(result.Err, " within 20ms; ") {
		t.Errorf("got %+v", result)
	}
}

func TestGuardStopsLiteralsAndNamesBeforeConnecting(t *testing.T) {
	literal := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	for _, url := range []string{literal, strings.Replace(literal, "127.0.0.1", "localhost", 1)} {
		if result := sendTo(t, NewClient(guard.Policy{}, time.Minute, 1), url); !strings.Contains(result.Err, "--allow-network") {
			t.Errorf("%s: %+v", url, result)
		}
	}
}

func trusting(client *Client, server *httptest.Server) *Client {
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client.wire.TLS = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return client
}

func TestLargeBodyOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if n, err := io.Copy(io.Discard, r.Body); n != 1<<20 {
			t.Errorf("read %d bytes: %v", n, err)
		}
	}))
	defer server.Close()
	result := trusting(testClient(t), server).Send(t.Context(), batchOf(&outbound.Endpoint{URL: server.URL}, envelopeOfSize(1<<20)), nil)
	if !result.Delivered() {
		t.Errorf("got %+v", result)
	}
}

func TestProxyIsHandedTheName(t *testing.T) {
	asked := make(chan string, 2)
	proxy, _ := url.Parse(serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	client := NewClient(guard.Policy{Proxy: proxy}, time.Minute, 1)
	if result := sendTo(t, client, "https://subscriber.invalid/hook"); !strings.HasPrefix(result.Err, "the proxy answered HTTP 403; ") {
		t.Fatalf("got %+v", result)
	}
	if got := <-asked; got != "CONNECT subscriber.invalid:443" {
		t.Errorf("the proxy got %q", got)
	}
	if err := verify(t.Context(), client, "https://subscriber.invalid/hook"); err == nil {
		t.Error("the proxy's refusal did not reject")
	}
}

func TestHangingRequestLetsGoOfItsEvents(t *testing.T) {
	for _, size := range []int{600, 200 << 10} {
		for _, format := range []string{"", state.FormatStrict, state.FormatBinary} {
			for _, reused := range []bool{false, true} {
				client, url := testClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/hang" {
						hang(w, r)
					}
				})
				if reused {
					sendTo(t, client, url)
				}
				ctx, cancel := context.WithCancel(t.Context())
				written, ended := make(chan struct{}), make(chan outbound.Result)
				var envelope weak.Pointer[byte]
				go func() {
					b := batchOf(&outbound.Endpoint{URL: url + "/hang", Format: format}, envelopeOfSize(size))
					envelope = weak.Make(&b.Events[0].Envelope[0])
					ended <- client.Send(ctx, b, func() { close(written) })
				}()
				<-written
				for deadline := time.Now().Add(10 * time.Second); envelope.Value() != nil; runtime.GC() {
					if time.Now().After(deadline) {
						t.Fatalf("%d bytes as %q: the envelope is still alive", size, format)
					}
				}
				cancel()
				if result := <-ended; result.Err != "cut before a reply came" {
					t.Errorf("got %+v", result)
				}
			}
		}
	}
}

// Under the race detector, this shows that nothing reads the events once Send has returned.
func TestEarlyReplyEndsTheUseOfTheEvents(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	b := batchOf(&outbound.Endpoint{URL: url}, envelopeOfSize(8<<20))
	if result := testClient(t).Send(t.Context(), b, nil); result.Delivered() {
		t.Errorf("got %+v", result)
	}
	clear(b.Events[0].Envelope)
}

func TestConnectionIsKeptAlive(t *testing.T) {
	peers := make(chan string, 3)
	client, url := testClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		peers <- r.RemoteAddr
		fmt.Fprint(w, "thanks")
	})
	for range cap(peers) {
		sendTo(t, client, url)
	}
	if first, second, third := <-peers, <-peers, <-peers; first != second || first != third {
		t.Error("the requests came over different connections")
	}
}

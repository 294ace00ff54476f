package webhook

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

func TestEveryStatusNamesItsFixAndNothingOfTheReply(t *testing.T) {
	const body = "what the server said"
	fixes := map[int][2]string{ // for a batch, and for the challenge
		301: {"final URL", "final URL"}, 400: {"split_on", "hub.challenge"}, 401: {"delivery_secret", "no signature"},
		403: {"firewall", "no signature"}, 404: {"delivery_url", "verify_intent"}, 405: {"no POST", `"verify_intent": false`},
		408: {"read timeout"}, 410: {"resume"}, 413: {"max_batch_bytes"}, 415: {"max_batch_size"}, 418: {"response_excerpt"},
		422: {"response_excerpt"}, 429: {"max_requests_per_second", "rate"}, 500: {"its logs", "its logs"}, 502: {"gateway"},
		503: {"overloaded"}, 504: {"gateway's timeout"},
	}
	for status, fix := range fixes {
		synctest.Test(t, func(t *testing.T) {
			client, _ := scriptedClient(t, func(*http.Request) string { return body }, status)
			e := &outbound.Endpoint{URL: "http://subscriber.invalid", Batched: true}
			result := attempt(t.Context(), client, e, 1)
			for i, got := range []string{result.Summary(), fmt.Sprint(verify(t.Context(), client, e.URL))} {
				if !strings.Contains(got, fmt.Sprintf("HTTP %d: ", status)) || !strings.Contains(got, fix[i]) || strings.Contains(got, body) {
					t.Errorf("got %q, want %q", got, fix[i])
				}
			}
			if result.Excerpt != body {
				t.Errorf("%d: the excerpt is %q", status, result.Excerpt)
			}
		})
	}
}

func TestFailuresToConnectNameTheirFix(t *testing.T) {
	for want, failure := range map[string]error{
		"DNS: no such host; correct the URL's host":      &net.DNSError{IsNotFound: true, Name: "private"},
		"DNS: the lookup failed; check the name servers": &net.DNSError{Err: "private"},
		"no route to host; check the host and port":      syscall.EHOSTUNREACH,
		"timeout: no connection within 2s; check":        context.DeadlineExceeded,
	} {
		synctest.Test(t, func(t *testing.T) {
			client := testClient(t)
			client.wire.Dial = func(ctx context.Context, _ string, _ httpwire.DialMode) (net.Conn, error) {
				if strings.HasPrefix(want, "timeout") {
					<-ctx.Done()
				}
				return nil, &net.OpError{Op: "dial", Err: failure}
			}
			result := attempt(t.Context(), client, &outbound.Endpoint{URL: "http://subscriber.invalid", Timeout: 2 * time.Second}, 1)
			if !strings.HasPrefix(result.Err, want) || strings.Contains(result.Err, "private") {
				t.Errorf("got %q, want %q", result.Err, want)
			}
		})
	}
}

func TestEndpointsTimeoutReplacesTheClients(t *testing.T) {
	for own, want := range map[time.Duration]time.Duration{0: time.Minute, time.Second: time.Second, 2 * time.Minute: 2 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			client, _ := scriptedClient(t, theChallenge, silent)
			result := attempt(t.Context(), client, &outbound.Endpoint{URL: "http://subscriber.invalid", Timeout: own}, 1)
			if result.Duration != want || !strings.Contains(result.Err, "no reply within "+want.String()) || !strings.Contains(result.Err, "timeout_ms") {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestExcerptOfAnEchoHoldsNoSecret(t *testing.T) {
	certs := newCertificates(t)
	e := &outbound.Endpoint{PreviousSecret: "private-previous-secret", TLS: wholeTLS(certs), Headers: map[string]string{
		"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte("me:private<1>")), "Cookie": "a=b; session=private-2",
	}}
	e.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		session, _ := r.Cookie("session")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode([]string{
			r.Header.Get("Authorization"), password, session.Value, r.RequestURI, path.Base(r.URL.Path), r.FormValue("key"),
			testSecret[len("whsec_"):], e.PreviousSecret, certs.ClientKey,
		})
	}) + "/hook/private-segment-3?v=2&key=private%2F4"
	const want = `["[redacted]","[redacted]","[redacted]","/[redacted]?[redacted]","[redacted]","[redacted]","[redacted]","[redacted]",` +
		`"-----BEGIN PRIVATE KEY-----\n[redacted]\n-----END PRIVATE KEY-----\n"]` + "\n"
	if result := attempt(t.Context(), testClient(t), e, 1); result.Excerpt != want {
		t.Errorf("got %s", result.Excerpt)
	}
}

func TestExcerptIsTheFirstKiBOfAFailureOnly(t *testing.T) {
	filler := strings.Repeat("x", maxExcerpt-20)
	peers := map[string]bool{}
	client, url := testClient(t), serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/stalls" {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, "so far ", testSecret[:12])
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		if peers[r.RemoteAddr] = true; r.URL.Path == "/long" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, filler, testSecret, filler, filler, filler)
	})
	for _, c := range [][2]string{{"/long", filler + "[redacted]"}, {"/fine", ""}, {"/stalls", "so far [redacted]"}} {
		if result := sendTo(t, client, url+c[0]); result.Excerpt != c[1] || result.StatusCode == 0 {
			t.Errorf("%s: %+v", c[0], result)
		}
	}
	if len(peers) != 1 {
		t.Error("a long failed reply cost the connection")
	}
}

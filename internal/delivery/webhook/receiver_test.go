package webhook

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/delivery"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	testSecret  = "whsec_ZXhhbXBsZS1vbmx5LWV4YW1wbGUtb25seS1leGFtcGw="
	eepEnvelope = `{"id":"1", "source":"s","type":"t","eep_version":"0.1","data":{"snake_case": 1.0}}`
)

var loopback = guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}

func testClient(t testing.TB) *Client {
	client := NewClient(loopback, time.Minute, 8)
	t.Cleanup(client.Close)
	return client
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func batchOf(e *outbound.Endpoint, envelopes ...string) outbound.Batch {
	if e.Secret == "" {
		e.Secret = testSecret
	}
	b := outbound.Batch{Endpoint: e, Topic: "events"}
	for i, envelope := range envelopes {
		b.Events = append(b.Events, outbound.Event{Offset: int64(i), ID: fmt.Append(nil, i+1), Envelope: []byte(envelope)})
	}
	return b
}

func envelopeOfSize(size int) string {
	const start = `{"id":"1","source":"s","type":"t","data":"`
	return start + strings.Repeat("x", size-len(start)-2) + `"}`
}

// received sends b to a server, and returns what arrived once its signature and length have been checked.
func received(t *testing.T, b outbound.Batch) (*http.Request, string) {
	t.Helper()
	var request *http.Request
	var body []byte
	arrived := make(chan struct{})
	b.Endpoint.URL = serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ = io.ReadAll(r.Body)
		request = r.Clone(t.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
		close(arrived)
	})
	if result := testClient(t).Send(t.Context(), b, nil); !result.Delivered() {
		t.Fatalf("not delivered: %s", result.Summary())
	}
	<-arrived
	if err := (delivery.Verifier{Secrets: []string{b.Endpoint.Secret}}).Verify(request.Header, body); err != nil {
		t.Fatal(err)
	}
	if got := request.Header.Get("Content-Length"); got != fmt.Sprint(len(body)) {
		t.Fatalf("Content-Length is %q for %d bytes", got, len(body))
	}
	return request, string(body)
}

func wantHeaders(t *testing.T, header http.Header, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := strings.Join(header.Values(name), "|"); got != value {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

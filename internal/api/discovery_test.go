package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// discover makes a call without a key, as if it had arrived at the address local. It opens no connection.
func discover(cfg Config, local, target string, header http.Header) *httptest.ResponseRecorder {
	cfg.Keys, cfg.Service, cfg.Logger = manage.NewKeyring(nil, nil), new(manage.Service), slog.New(slog.DiscardHandler)
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(local)))
	request, recorder := httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil), httptest.NewRecorder()
	if header != nil {
		request.Header = header
	}
	NewServer(cfg).Handler.ServeHTTP(recorder, request)
	return recorder
}

func TestTheManifestNeverRepeatsTheCallersHost(t *testing.T) {
	const loopback = "127.0.0.1:8081"
	for name, c := range map[string]struct {
		cfg                    Config
		local, host, forwarded string
		did, base              string
	}{
		"both flags":        {Config{DID: "did:key:z6Mk", PublicURL: "https://example.com/v1/"}, loopback, "other.test", "", "did:key:z6Mk", "https://example.com/v1"},
		"only a URL":        {Config{PublicURL: "https://Example.com:8443"}, loopback, loopback, "", "did:web:example.com%3A8443", "https://Example.com:8443"},
		"on this machine":   {Config{}, loopback, loopback, "", "did:web:localhost", "http://" + loopback},
		"as localhost":      {Config{}, "[::1]:8081", "localhost:8081", "", "did:web:localhost", "http://localhost:8081"},
		"another host":      {Config{}, loopback, "other.test", "", "did:web:localhost", ""},
		"behind a proxy":    {Config{}, loopback, loopback, "192.0.2.1", "did:web:localhost", ""},
		"a private address": {Config{}, "192.0.2.7:8081", "192.0.2.7:8081", "", "did:web:localhost", ""},
	} {
		got := discover(c.cfg, c.local, "http://"+c.host+manifestPath, http.Header{"X-Forwarded-For": {c.forwarded}})
		var m manifest
		if err := json.Unmarshal(got.Body.Bytes(), &m); err != nil {
			t.Fatal(err)
		}
		want := layers{State: c.base + manifestPath, Stream: c.base + "/eep/stream", Webhook: c.base + "/eep/subscribe"}
		if m.DID != c.did || m.Layers != want || CheckIdentity(m.DID, "") != nil {
			t.Errorf("%s: %s", name, got.Body)
		}
		if shared := strings.Contains(got.Header().Get("Cache-Control"), "public"); shared != (c.cfg.PublicURL != "") {
			t.Errorf("%s: Cache-Control is %q", name, got.Header().Get("Cache-Control"))
		}
	}
}

func TestTheManifestIsRevalidatedAndCompressed(t *testing.T) {
	get := func(name, value string) *httptest.ResponseRecorder {
		return discover(Config{PublicURL: "https://example.com"}, "127.0.0.1:1", manifestPath, http.Header{name: {value}})
	}
	plain := get("Accept", "application/json")
	tag := plain.Header().Get("ETag")
	for known, want := range map[string]int{tag: 304, `"other", ` + tag: 304, "*": 304, `W/"other"`: 200} {
		if got := get("If-None-Match", known); got.Code != want || got.Header().Get("ETag") != tag || (got.Body.Len() == 0) != (want == 304) {
			t.Errorf("If-None-Match %s gives %d, %v and %q", known, got.Code, got.Header(), got.Body)
		}
	}
	for accepted, packed := range map[string]bool{"gzip": true, "br, GZip; q=0.5": true, "gzip;q=0": false, "gzip;": false, "br": false} {
		got := get("Accept-Encoding", accepted)
		body := got.Body.Bytes()
		if reader, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
			body, _ = io.ReadAll(reader)
		}
		if (got.Header().Get("Content-Encoding") == "gzip") != packed || !bytes.Equal(body, plain.Body.Bytes()) {
			t.Errorf("Accept-Encoding %s gives %v and %q", accepted, got.Header(), body)
		}
	}
}

func TestEveryReplyLinksToSubscribing(t *testing.T) {
	for target, want := range map[string]int{"/health": 200, "/health?deep=1": 400, manifestPath: 200} {
		got := discover(Config{}, "127.0.0.1:1", "http://other.test"+target, nil)
		if got.Code != want || !strings.HasPrefix(got.Header().Get("Link"), `</eep/subscribe>; rel="subscribe"`) {
			t.Errorf("%s gives %d and %v", target, got.Code, got.Header())
		}
	}
}

func TestCheckIdentity(t *testing.T) {
	for _, c := range []struct{ did, url, want string }{
		{"", "", ""},
		{"did:web:example.com%3A8443:u:acme", "HTTPS://example.com:8443/a%20b/", ""},
		{"did:key:z6Mk", "http://[::1]:8081", ""},
		{"example.com", "", "did:METHOD:ID"},
		{"did:web:", "", "did:METHOD:ID"},
		{"did:web:example.com#key", "", "fragment"},
		{"did:web:example.com\n", "", "did:METHOD:ID"},
		{"", "example.com", "http or https"},
		{"", "ftp://example.com", "http or https"},
		{"", "https://example.com/\r\nX: y", "http or https"},
		{"", "https://me:hunter2@example.com", "leave out the user"},
		{"", "https://example.com/?", "query"},
		{"", "https://example.com/a>b", "percent-encode"},
		{"", "https://bücher.example", "punycode"},
		{"", "https://example.com:70000", "port"},
	} {
		err := CheckIdentity(c.did, c.url)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q and %q give %v, want %q", c.did, c.url, err, c.want)
		}
	}
}

func FuzzAnAcceptedPublicURLFitsALink(f *testing.F) {
	for _, seed := range []string{"https://example.com/v1/", "http://[::1]:8081", "https://a/b>c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		acceptsGzip(text)
		if text == "" || CheckIdentity("", text) != nil {
			return
		}
		route, err := url.Parse(strings.TrimRight(text, "/") + "/eep/stream")
		unsafe := strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`<>",;\`, r) })
		if err != nil || !strings.HasSuffix(route.Path, "/eep/stream") || unsafe || CheckIdentity(webDID(text), "") != nil {
			t.Errorf("%q is accepted, with the DID %q: %v", text, webDID(text), err)
		}
	})
}

package api

import (
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

const (
	eepVersion   = "0.1"
	manifestPath = "/.well-known/eep.json"
)

// discoveryRoutes need no key, so their calls have no caller and no body.
var discoveryRoutes = []route{
	{http.MethodGet, "/health", withParameters(health)},
	{http.MethodGet, manifestPath, withParameters(serveManifest)},
}

// commonHeaders sets the headers of every reply.
func (s *server) commonHeaders(w http.ResponseWriter, _ *http.Request) {
	base := strings.TrimRight(s.PublicURL, "/")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("EEP-Version", eepVersion)
	w.Header().Set("Link", "<"+base+`/eep/subscribe>; rel="subscribe"; type="application/json", <`+base+`/eep/stream>; rel="monitor"`)
}

type healthReply struct {
	Status string `json:"status"`
}

// health says only that the API answers. Whether Kafka does is for the admin listener, and not for everyone.
func health(_ context.Context, c call) error {
	return reply(c.w, http.StatusOK, healthReply{Status: "ok"})
}

// manifest may have only the members of EEP's schema for it.
type manifest struct {
	DID          string   `json:"did"`
	Version      string   `json:"eep_version"`
	Layers       layers   `json:"layers"`
	ContentTypes []string `json:"supported_content_types"`
	PQCReady     bool     `json:"pqc_ready"`
	X402Enabled  bool     `json:"x402_enabled"`
}

type layers struct {
	// The schema requires State, and the manifest is the only document of that layer here.
	State   string `json:"layer1"`
	Stream  string `json:"layer2_sse"`
	Webhook string `json:"layer2_webhook"`
}

// A new gzip.Writer takes a megabyte, which a call without a key must not cost.
var packers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func serveManifest(_ context.Context, c call) error {
	base, caching := strings.TrimRight(c.server.PublicURL, "/"), "public, max-age=300"
	if base == "" {
		base, caching = loopbackURL(c.Request), "private, no-cache"
	}
	body, err := json.Marshal(manifest{
		DID: cmp.Or(c.server.DID, webDID(c.server.PublicURL)), Version: eepVersion, ContentTypes: []string{"application/json"},
		Layers: layers{State: base + manifestPath, Stream: base + "/eep/stream", Webhook: base + "/eep/subscribe"},
	})
	if err != nil {
		return err
	}
	// The tag is weak, as it stands for both codings.
	sum, header := sha256.Sum256(body), c.w.Header()
	tag := fmt.Sprintf(`"%x"`, sum[:12])
	header.Set("ETag", "W/"+tag)
	header.Set("Cache-Control", caching)
	header.Set("Vary", "Accept-Encoding")
	if known := strings.Join(c.Header.Values("If-None-Match"), ","); known == "*" || strings.Contains(known, tag) {
		c.w.WriteHeader(http.StatusNotModified)
		return nil
	}
	header.Set("Content-Type", "application/json")
	// A write fails only when the caller has left.
	if body = append(body, '\n'); !acceptsGzip(c.Header.Get("Accept-Encoding")) {
		_, _ = c.w.Write(body)
		return nil
	}
	header.Set("Content-Encoding", "gzip")
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	packer.Reset(c.w)
	_, _ = packer.Write(body)
	_ = packer.Close()
	return nil
}

// loopbackURL returns the API's own URL for a caller on this machine. For any other it is empty, which leaves paths:
// the Host header is the caller's text, and neither it nor the listener knows the scheme of a proxy in front.
func loopbackURL(r *http.Request) string {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local == nil || !local.IP.IsLoopback() || r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "" {
		return ""
	}
	for _, own := range []string{local.String(), "localhost:" + strconv.Itoa(local.Port)} {
		if r.Host == own {
			return "http://" + own
		}
	}
	return ""
}

func acceptsGzip(header string) bool {
	for coding := range strings.SplitSeq(strings.ToLower(header), ",") {
		if name, weight, weighted := strings.Cut(coding, ";"); strings.TrimSpace(name) == "gzip" {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return !weighted || err == nil && q > 0
		}
	}
	return false
}

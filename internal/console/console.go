// Package console serves the web console, which is also the customers' portal. Like the API it only translates to and
// from package manage, so it can do nothing that the API would refuse. It keeps no sessions: the cookie is the key.
package console

import (
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	root = "/console"

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Config holds the console's settings.
type Config struct {
	Keys    *manage.Keyring
	Service *manage.Service
	Logger  *slog.Logger
	// PublicURL is where browsers reach the listener, or empty.
	PublicURL string
}

type server struct {
	Config
	// base is the console's path as browsers see it.
	base string
	// behindTLS is set if the public URL says so.
	behindTLS bool
	pages     map[string]*template.Template
}

// Mount returns a handler that serves the console, and leaves every other path to rest.
func Mount(cfg Config, rest http.Handler) http.Handler {
	public, err := url.Parse(cfg.PublicURL)
	if err != nil {
		public = new(url.URL)
	}
	prefix := strings.TrimRight(public.EscapedPath(), "/")
	s := &server{Config: cfg, base: prefix + root, behindTLS: public.Scheme == "https"}
	s.pages = s.parsePages()
	pages := withHeaders(s.sameOrigin(public, s.mux()))
	prefixed := http.StripPrefix(strings.TrimRight(public.Path, "/"), pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.EscapedPath() + "/"; {
		// A proxy usually takes the prefix off, but the links must also work on the listener itself.
		case strings.HasPrefix(path, s.base+"/"):
			prefixed.ServeHTTP(w, r)
		case strings.HasPrefix(path, root+"/"):
			pages.ServeHTTP(w, r)
		default:
			rest.ServeHTTP(w, r)
		}
	})
}

// sameOrigin refuses what another site makes a browser send.
func (s *server) sameOrigin(public *url.URL, next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	if public.Host != "" {
		// A proxy may rewrite Host. A URL that is no origin adds no trust.
		_ = protection.AddTrustedOrigin(public.Scheme + "://" + strings.ToLower(public.Host))
	}
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call{Request: r, server: s, w: w}.fail(refuse(http.StatusForbidden, "this request came from another site, so nothing was done"))
	}))
	return protection.Handler(next)
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		// No other site gets a referrer. Under no-referrer a browser posts our own forms with "Origin: null", and over
		// plain HTTP, where it sends no Sec-Fetch-Site, they would all be refused.
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

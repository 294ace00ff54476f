package testbed

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
)

// The one client that a TokenServer knows. The secret has characters that every encoding changes.
const (
	OAuthClientID     = "eep-client"
	OAuthClientSecret = `cl1ent/secret+of&the "tests"`
)

// TokenServer grants OAuth 2.0 tokens for client credentials that come in the Authorization header.
type TokenServer struct {
	URL string

	server *httptest.Server

	mu      sync.Mutex
	granted int
	valid   map[string]bool
}

// NewTokenServer starts one on a loopback port, with HTTPS unless config is nil.
func NewTokenServer(config *tls.Config) *TokenServer {
	s := &TokenServer{valid: map[string]bool{}}
	s.server = startServer(http.HandlerFunc(s.grant), config)
	s.URL = s.server.URL + "/token"
	return s
}

func (s *TokenServer) Close() { s.server.Close() }

func (s *TokenServer) grant(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	if id != OAuthClientID || secret != url.QueryEscape(OAuthClientSecret) || r.PostFormValue("grant_type") != "client_credentials" {
		http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		return
	}
	token := rand.Text()
	s.mu.Lock()
	s.granted++
	s.valid[token] = true
	s.mu.Unlock()
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, token)
}

// Granted counts the tokens so far.
func (s *TokenServer) Granted() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.granted
}

// Revoke ends all tokens so far.
func (s *TokenServer) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.valid)
}

// Guard answers 401 to a request without a valid token, and leaves the others to the script.
func (s *TokenServer) Guard(script Script) Script {
	return func(r Request) Reply {
		token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		s.mu.Lock()
		valid := bearer && s.valid[token]
		s.mu.Unlock()
		if !valid {
			return Reply{Status: http.StatusUnauthorized}
		}
		return script(r)
	}
}

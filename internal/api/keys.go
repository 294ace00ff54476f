package api

import (
	"net/http"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

var keyRoutes []route

// authenticate returns the caller's key, or the refusal.
func (s *server) authenticate(w http.ResponseWriter, r *http.Request) (*manage.Key, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		if key := s.Keys.Find(strings.TrimSpace(token)); key != nil {
			return key, nil
		}
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	return nil, refuse(http.StatusUnauthorized, "send a known key as Authorization: Bearer KEY")
}

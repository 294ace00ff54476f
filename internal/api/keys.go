package api

import (
	"net/http"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

var keyRoutes []route

// authenticate returns nil for an unknown caller.
func (s *server) authenticate(r *http.Request) *manage.Key {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	return s.Keys.Find(strings.TrimSpace(token))
}

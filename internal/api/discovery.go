package api

import "net/http"

// discoveryRoutes need no key, so their calls have no caller and no body.
var discoveryRoutes []route

// commonHeaders sets the headers of every reply.
func (s *server) commonHeaders(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("EEP-Version", "0.1")
}

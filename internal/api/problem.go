package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// problemBody is RFC 9457's, with the two members that EEP's clients read.
type problemBody struct {
	Type string `json:"type"`
	state.Problem
	Code    string `json:"error"`
	Message string `json:"message"`
	// Limit names the limit that refuses the call.
	Limit string `json:"limit,omitempty"`
	// Oldest is the time of the oldest record left, in a 410.
	Oldest time.Time `json:"oldest,omitzero"`
	// retryAfter is zero unless waiting helps.
	retryAfter time.Duration
}

var errorCodes = map[int]string{
	http.StatusBadRequest:         "invalid_request",
	http.StatusUnauthorized:       "unauthorized",
	http.StatusForbidden:          "forbidden",
	http.StatusNotFound:           "not_found",
	http.StatusMethodNotAllowed:   "method_not_allowed",
	http.StatusRequestTimeout:     "timeout",
	http.StatusConflict:           "conflict",
	http.StatusGone:               "gone",
	http.StatusTooManyRequests:    "rate_limited",
	http.StatusServiceUnavailable: "unavailable",
}

func refuse(status int, format string, args ...any) error {
	return &state.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (s *server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	body := s.problemFor(r, err)
	if body.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if body.retryAfter > 0 {
		w.Header().Set("Retry-After", wholeSeconds(body.retryAfter))
	}
	writeJSON(w, body.Status, "application/problem+json", body)
}

// problemFor returns what the caller may see of an error, and logs what only the operator may.
func (s *server) problemFor(r *http.Request, err error) problemBody {
	refusal := manage.RefusalFor(r.Context(), s.Logger, r.Pattern, err)
	body := problemBody{
		Type: "about:blank", Problem: refusal.Problem, Code: errorCodes[refusal.Status], Message: refusal.Error(),
		Limit: refusal.Limit, Oldest: refusal.Oldest, retryAfter: refusal.RetryAfter,
	}
	if body.Limit != "" && body.Status == http.StatusForbidden {
		body.Code = "quota_exceeded"
	}
	body.Title = cmp.Or(body.Title, strings.ToLower(http.StatusText(body.Status)))
	return body
}

func reply[T any](w http.ResponseWriter, status int, body T) error {
	writeJSON(w, status, "application/json", body)
	return nil
}

func writeJSON[T any](w http.ResponseWriter, status int, mediaType string, body T) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only when the caller has left
}

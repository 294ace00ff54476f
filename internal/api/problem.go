package api

import (
	"cmp"
	"encoding/json"
	"errors"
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
	gone, isGone := errors.AsType[manage.GoneError](err)
	if isGone {
		err = refuse(http.StatusGone, "%v", gone)
	}
	if expired, ok := errors.AsType[manage.ExpiredError](err); ok {
		err = refuse(http.StatusConflict, "%v: renew it first, by subscribing again or patching lease_seconds", expired)
	}
	if _, missing := errors.AsType[manage.NotFoundError](err); missing {
		err = refuse(http.StatusNotFound, "there is no such subscription")
	}
	if sealed, ok := errors.AsType[manage.SealedError](err); ok {
		s.Logger.Warn("an API call needs a subscription's secrets", "error", sealed)
		err = refuse(http.StatusConflict, "the subscription's secrets cannot be opened here: ask the operator to restore their key")
	}
	reached, limited := errors.AsType[manage.LimitError](err)
	if limited {
		err = limitProblem(reached)
	}
	problem, ok := errors.AsType[*state.Problem](err)
	if !ok {
		// The cause names brokers and topics, which are not the caller's business.
		if r.Context().Err() == nil {
			s.Logger.Warn("an API call failed", "route", r.Pattern, "error", err)
		}
		problem = &state.Problem{Status: http.StatusServiceUnavailable, Detail: unavailableDetail(err)}
	}
	body := problemBody{Type: "about:blank", Problem: *problem, Code: errorCodes[problem.Status], Message: problem.Error()}
	if body.Limit = reached.Limit; limited && problem.Status == http.StatusForbidden {
		body.Code = "quota_exceeded"
	}
	body.Title = cmp.Or(body.Title, strings.ToLower(http.StatusText(problem.Status)))
	if body.Oldest, body.retryAfter = gone.Oldest, reached.RetryAfter; problem.Status == http.StatusServiceUnavailable {
		body.retryAfter = 5 * time.Second
	}
	return body
}

func unavailableDetail(err error) string {
	const cause = "another producer has left a transaction open on the subscriptions topic, which the operator can end"
	switch held, is := errors.AsType[manage.TransactionError](err); {
	case !is:
		return "the subscriptions and events cannot be reached now: try again"
	case held.Written:
		return cause + ": the change is stored, and takes effect then"
	default:
		return cause + ": nothing was changed, so try again"
	}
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

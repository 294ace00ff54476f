package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

const (
	defaultLimit = 100
	largestLimit = 1000
)

// call is one request by a known key.
type call struct {
	*http.Request
	w      http.ResponseWriter
	caller manage.Caller
	body   []byte
}

// handler writes the reply unless it returns an error.
type handler func(context.Context, call) error

type route struct {
	method, path string
	answer       handler
}

var routes = slices.Concat(subscriptionRoutes, keyRoutes)

var subscriptionRoutes = []route{
	{http.MethodPost, "/eep/subscribe", subscribe},
	{http.MethodGet, "/eep/subscriptions", list},
	{http.MethodGet, "/eep/subscriptions/{id}", byID(http.StatusOK, manage.Caller.Show)},
	{http.MethodPatch, "/eep/subscriptions/{id}", patch},
	{http.MethodDelete, "/eep/subscriptions/{id}", unsubscribe},
	{http.MethodPost, "/eep/subscriptions/{id}/pause", byID(http.StatusOK, manage.Caller.Pause)},
	{http.MethodPost, "/eep/subscriptions/{id}/resume", byID(http.StatusOK, manage.Caller.Resume)},
	{http.MethodPost, "/eep/subscriptions/{id}/test", byID(http.StatusAccepted, manage.Caller.StartTest)},
	{http.MethodGet, "/eep/subscriptions/{id}/delivery-log", deliveryLog},
}

func (s *server) mux() http.Handler {
	mux := http.NewServeMux()
	methods := make(map[string][]string)
	for _, r := range routes {
		mux.Handle(r.method+" "+r.path, s.guarded(r.answer))
		methods[r.path] = append(methods[r.path], r.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.guarded(func(_ context.Context, c call) error {
			c.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return refuse(http.StatusMethodNotAllowed, "use %s here", strings.Join(allowed, " or "))
		}))
	}
	mux.Handle("/", s.guarded(func(context.Context, call) error {
		return refuse(http.StatusNotFound, "there is no such route: start with POST /eep/subscribe or GET /eep/subscriptions")
	}))
	return mux
}

// guarded lets answer see only a whole request, of bounded size, from a known key.
func (s *server) guarded(answer handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("EEP-Version", "0.1")
		if err := s.serve(w, r, answer); err != nil {
			s.writeProblem(w, r, err)
		}
	})
}

func (s *server) serve(w http.ResponseWriter, r *http.Request, answer handler) error {
	key, err := s.authenticate(r)
	if err != nil {
		return err
	}
	// The turn comes before the body, so that calls which wait hold little memory.
	allowance, end, err := s.Service.As(key.Grants).BeginCall(r.Context())
	if tellAllowance(w, allowance); err != nil {
		return err
	}
	defer end()
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	// The turn and the body can take longer than a revocation may.
	if key, err = s.authenticate(r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), manage.CallTimeout)
	defer cancel()
	return answer(ctx, call{Request: r, w: w, caller: s.Keys.As(key), body: body})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, state.MaxSubscriptionBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusBadRequest, "the body is longer than %d bytes", state.MaxSubscriptionBytes)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refuse(http.StatusRequestTimeout, "the request did not arrive within %s", requestTimeout)
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body breaks off")
	}
	return body, nil
}

func (c call) limit() (int, error) {
	text := c.URL.Query().Get("limit")
	if text == "" {
		return defaultLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, refuse(http.StatusBadRequest, "limit must be a whole number from 1 to %d", largestLimit)
	}
	return min(limit, largestLimit), nil
}

package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/eep-stream/eep-stream/internal/lock"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/state"
)

const (
	defaultLimit = 100
	largestLimit = 1000
)

// call is one request by a known key.
type call struct {
	*http.Request
	w    http.ResponseWriter
	key  *Key
	body []byte
}

type route struct {
	method, path string
	// answer writes the reply unless it returns an error.
	answer func(*server, context.Context, call) error
}

var routes = []route{
	{http.MethodPost, "/eep/subscribe", (*server).subscribe},
	{http.MethodGet, "/eep/subscriptions", (*server).list},
	{http.MethodGet, "/eep/subscriptions/{id}", (*server).show},
	{http.MethodPatch, "/eep/subscriptions/{id}", (*server).patch},
	{http.MethodDelete, "/eep/subscriptions/{id}", (*server).delete},
	{http.MethodPost, "/eep/subscriptions/{id}/pause", (*server).pause},
	{http.MethodPost, "/eep/subscriptions/{id}/resume", (*server).resume},
	{http.MethodPost, "/eep/subscriptions/{id}/test", (*server).test},
	{http.MethodGet, "/eep/subscriptions/{id}/delivery-log", (*server).deliveryLog},
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	methods := make(map[string][]string)
	for _, r := range routes {
		mux.Handle(r.method+" "+r.path, s.guarded(r.answer))
		methods[r.path] = append(methods[r.path], r.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.guarded(func(_ *server, _ context.Context, c call) error {
			c.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return refuse(http.StatusMethodNotAllowed, "use %s here", strings.Join(allowed, " or "))
		}))
	}
	mux.Handle("/", s.guarded(func(*server, context.Context, call) error {
		return refuse(http.StatusNotFound, "there is no such route: start with POST /eep/subscribe or GET /eep/subscriptions")
	}))
	return mux
}

// guarded lets answer see only a whole request, of bounded size, from a known key.
func (s *server) guarded(answer func(*server, context.Context, call) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("EEP-Version", "0.1")
		c, err := s.accept(w, r)
		if err == nil {
			// This also bounds how long the call holds a lock.
			ctx, cancel := context.WithTimeout(r.Context(), lock.LongestHold)
			defer cancel()
			err = answer(s, ctx, c)
		}
		if err != nil {
			s.writeProblem(w, r, err)
		}
	})
}

func (s *server) accept(w http.ResponseWriter, r *http.Request) (call, error) {
	key := s.Keys.authenticate(r)
	if key == nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return call{}, refuse(http.StatusUnauthorized, "send a known key as Authorization: Bearer KEY")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, state.MaxSubscriptionBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return call{}, refuse(http.StatusBadRequest, "the body is longer than %d bytes", state.MaxSubscriptionBytes)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return call{}, refuse(http.StatusRequestTimeout, "the request did not arrive within %s", requestTimeout)
	} else if err != nil {
		return call{}, refuse(http.StatusBadRequest, "the body breaks off")
	}
	return call{Request: r, w: w, key: key, body: body}, nil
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

// find returns the subscription as of now, if the key may see it.
func (s *server) find(ctx context.Context, key *Key, id string) (registry.Stored, error) {
	if err := s.registry.Sync(ctx); err != nil {
		return registry.Stored{}, err
	}
	stored, exists := s.registry.Get(id)
	if !exists || !key.sees(stored) {
		return registry.Stored{}, errNoSubscription
	}
	return stored, nil
}

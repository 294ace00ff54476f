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
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

const (
	defaultLimit = 100
	largestLimit = 1000
)

// call is one request, by a known key unless its route needs none.
type call struct {
	*http.Request
	server *server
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

var (
	// shortRoutes are answered within manage.CallTimeout.
	shortRoutes = slices.Concat(subscriptionRoutes, aliasRoutes, keyRoutes, activityRoutes)
	// longRoutes may wait for events. Their context has no deadline, and they have longReplyTimeout to write.
	longRoutes = slices.Concat(readingRoutes, traceRoutes, repairRoutes, mcpRoutes)
	routes     = slices.Concat(shortRoutes, longRoutes, discoveryRoutes)
)

var subscriptionRoutes = []route{
	{http.MethodPost, "/eep/subscribe", subscribe},
	{http.MethodGet, "/eep/subscriptions", list},
	{http.MethodGet, "/eep/subscriptions/{id}", byID(http.StatusOK, manage.Caller.Show)},
	{http.MethodPatch, "/eep/subscriptions/{id}", patch},
	{http.MethodDelete, "/eep/subscriptions/{id}", unsubscribe},
	{http.MethodPost, "/eep/subscriptions/{id}/pause", byID(http.StatusOK, manage.Caller.Pause)},
	{http.MethodPost, "/eep/subscriptions/{id}/resume", byID(http.StatusOK, manage.Caller.Resume)},
	{http.MethodPost, "/eep/subscriptions/{id}/test", startTest},
	{http.MethodGet, "/eep/subscriptions/{id}/delivery-log", deliveryLog},
}

func (s *server) mux() http.Handler {
	mux := http.NewServeMux()
	methods := make(map[string][]string)
	add := func(routes []route, front, wrongMethod func(handler) http.Handler) {
		for _, r := range routes {
			mux.Handle(r.method+" "+r.path, front(r.answer))
			if methods[r.path] = append(methods[r.path], r.method); len(methods[r.path]) > 1 {
				continue
			}
			mux.Handle(r.path, wrongMethod(func(_ context.Context, c call) error {
				c.w.Header().Set("Allow", strings.Join(methods[r.path], ", "))
				return refuse(http.StatusMethodNotAllowed, "use %s here", strings.Join(methods[r.path], " or "))
			}))
		}
	}
	add(shortRoutes, s.short, s.short)
	add(longRoutes, s.long, s.short)
	add(discoveryRoutes, s.open, s.open)
	mux.Handle("/", s.short(func(context.Context, call) error {
		return refuse(http.StatusNotFound, "there is no such route: start with POST /eep/subscribe, GET /eep/subscriptions or GET /eep/events")
	}))
	return mux
}

// open lets anyone call answer.
func (s *server) open(answer handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.commonHeaders(w, r)
		if err := answer(r.Context(), call{Request: r, server: s, w: w}); err != nil {
			s.writeProblem(w, r, err)
		}
	})
}

func (s *server) short(answer handler) http.Handler {
	return s.guarded(func(ctx context.Context, c call) error {
		ctx, cancel := context.WithTimeout(ctx, manage.CallTimeout)
		defer cancel()
		return answer(ctx, c)
	})
}

func (s *server) long(answer handler) http.Handler {
	return s.guarded(func(ctx context.Context, c call) error {
		c.writeWithin(longReplyTimeout)
		return answer(ctx, c)
	})
}

// writeWithin moves the time at which a caller who does not read is dropped.
func (c call) writeWithin(d time.Duration) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(d)) // if the connection has ended, so does the next write
}

// guarded lets answer see only a whole request, of bounded size, from a known key.
func (s *server) guarded(answer handler) http.Handler {
	return s.open(func(_ context.Context, c call) error { return s.serve(c.w, c.Request, answer) })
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
	return answer(r.Context(), call{Request: r, server: s, w: w, caller: s.Keys.As(key).InTurn(end), body: body})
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

package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// pageTimeout is for a GET whose route names no time. A POST has manage.CallTimeout.
	pageTimeout = 15 * time.Second
	// reachTimeout is how long Kafka may take to answer before a page says that it is away.
	reachTimeout = 4 * time.Second
	// writeTimeout is what a browser has for taking the page, beyond the route's time.
	writeTimeout = 20 * time.Second
	// An edit has a record twice: in its controls, which percent-encoding can triple, and escaped in its original. The rest is for layout.
	maxFormBytes = 7 * state.MaxSubscriptionBytes
)

// call is one request. Its form is parsed. key and caller are set unless the route is open.
type call struct {
	*http.Request
	server *server
	w      http.ResponseWriter
	key    *manage.Key
	caller manage.Caller
	// endTurn may be called more than once.
	endTurn func()
}

// handler writes the reply unless it returns an error, which becomes a page.
type handler func(context.Context, call) error

type route struct {
	// path is a pattern of http.ServeMux below /console, such as "/subscriptions/{id}".
	method, path string
	answer       handler
	// within replaces the usual deadline of answer's context.
	within time.Duration
}

// signedInRoutes need a key. No GET among them may change anything.
func signedInRoutes() []route {
	return slices.Concat(overviewRoutes, subscriptionRoutes, editRoutes, eventRoutes, letterRoutes, keyRoutes)
}

// Routes returns the pattern of every route that needs a key, such as "GET /console/subscriptions/{id}".
func Routes() []string {
	var patterns []string
	for _, r := range signedInRoutes() {
		patterns = append(patterns, r.pattern())
	}
	return patterns
}

func (r route) pattern() string { return r.method + " " + root + r.path }

func (r route) timeout() time.Duration {
	switch {
	case r.within > 0:
		return r.within
	case r.method == http.MethodGet:
		return pageTimeout
	default:
		return manage.CallTimeout
	}
}

func (s *server) mux() http.Handler {
	mux := http.NewServeMux()
	for _, r := range signedInRoutes() {
		mux.Handle(r.pattern(), s.serve(r, answerSignedIn))
	}
	for _, r := range openRoutes {
		mux.Handle(r.pattern(), s.serve(r, answerAnyone))
	}
	mux.Handle("/", s.serve(route{answer: noSuchPage}, answerSignedIn))
	return mux
}

func noSuchPage(context.Context, call) error {
	return refuse(http.StatusNotFound, "there is no such page")
}

func (s *server) serve(r route, answer func(*call, route) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// If the connection has ended, so does the next write.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(r.timeout() + writeTimeout))
		c := call{Request: request, server: s, w: w}
		if err := answer(&c, r); err != nil {
			c.fail(err)
		}
	})
}

func answerAnyone(c *call, r route) error {
	if err := c.readForm(maxSignInBytes); err != nil {
		return err
	}
	return r.answer(c.Context(), *c)
}

// answerSignedIn takes the same steps as the API, and counts against the same limits.
func answerSignedIn(c *call, r route) (err error) {
	if c.key, err = c.authenticate(); err != nil {
		return err
	}
	_, end, err := c.server.Service.As(c.key.Grants).BeginCall(c.Context())
	if err != nil {
		return err
	}
	defer end()
	if err := c.readForm(maxFormBytes); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Context(), r.timeout())
	defer cancel()
	// With Kafka away the handler's first operation fails at once, and a form can still show what was typed.
	if !c.server.Service.Reachable(ctx, reachTimeout) {
		cancel()
	}
	// The turn and the body can take longer than a revocation may.
	if c.key, err = c.authenticate(); err != nil {
		return err
	}
	c.caller, c.endTurn = c.server.Keys.As(c.key).InTurn(end), end
	return r.answer(ctx, *c)
}

// nextCall counts one more call against the key's limits, for a page that repeats what the API does once a call.
// Whoever uses it must also defer endTurn, as it is by then.
func (c *call) nextCall(ctx context.Context) error {
	c.endTurn()
	_, end, err := c.caller.BeginCall(ctx)
	if err == nil {
		c.caller, c.endTurn = c.caller.InTurn(end), end
	}
	return err
}

func (c call) readForm(most int64) error {
	c.Body = http.MaxBytesReader(c.w, c.Body, most)
	err := c.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusBadRequest, "the form is longer than %d bytes: go back and shorten it", most)
	} else if err != nil {
		return refuse(http.StatusBadRequest, "the address or the form is malformed: go back and try again")
	}
	return nil
}

package webhook

import (
	"context"
	"sync"
	"time"

	"golang.org/x/oauth2"

	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/state"
)

// A token is replaced this long before its end, or after three quarters of a short life.
const tokenMargin = 30 * time.Second

type token struct {
	value string
	// replaceAt is zero if the server named no end.
	replaceAt time.Time
}

// appendField adds nothing for a nil token.
func (t *token) appendField(fields []byte) []byte {
	if t == nil {
		return fields
	}
	return appendField(fields, "Authorization: Bearer ", t.value)
}

// tokenSource keeps one subscription's token. A nil source gives nil tokens.
//
// The request that finds no token fetches it, within its own slot and timeout, and the others wait for that one.
// So a token_url that hangs takes no more from other subscriptions than an endpoint that does.
type tokenSource struct {
	client   *Client
	settings *state.OAuth2
	target
	// unusable says why token_url cannot be called.
	unusable error
	// style is how the server last took the client's secret. It belongs to the request that is fetching.
	style oauth2.AuthStyle

	mu       sync.Mutex
	current  *token
	refused  bool
	fetching *tokenFetch
}

type tokenFetch struct {
	done chan struct{}
	// Both are nil if the request that fetched was cut.
	token *token
	err   error
}

func newTokenSource(c *Client, settings *state.OAuth2, identity *httpwire.Identity) *tokenSource {
	s := &tokenSource{client: c, settings: settings, style: oauth2.AuthStyleInHeader}
	s.target, s.unusable = c.locate(settings.TokenURL, identity)
	return s
}

// get fails with ctx.Err() or a *tokenError.
func (s *tokenSource) get(ctx context.Context, deadline time.Time) (*token, error) {
	if s == nil {
		return nil, nil
	}
	for ctx.Err() == nil {
		kept, f, ours := s.join()
		switch {
		case kept != nil:
			return kept, nil
		case ours:
			s.lead(ctx, deadline, f)
		default:
			select {
			case <-f.done:
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(time.Until(deadline)):
				return nil, tokenTimeout(context.DeadlineExceeded)
			}
		}
		if f.token != nil || f.err != nil {
			return f.token, f.err
		}
	}
	return nil, ctx.Err()
}

// join returns a token that is still good, or else the fetch to wait for. If that is ours, the caller must lead it.
func (s *tokenSource) join() (kept *token, f *tokenFetch, ours bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.current; t != nil && !s.refused && (t.replaceAt.IsZero() || time.Now().Before(t.replaceAt)) {
		return t, nil, false
	}
	if ours = s.fetching == nil; ours {
		s.fetching = &tokenFetch{done: make(chan struct{})}
	}
	return nil, s.fetching, ours
}

func (s *tokenSource) lead(ctx context.Context, deadline time.Time, f *tokenFetch) {
	fetched, err := s.fetch(ctx, deadline)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		f.token, s.current, s.refused = fetched, fetched, false
	} else if ctx.Err() == nil {
		f.err = err
	}
	s.fetching = nil
	close(f.done)
}

// drop has a token that was refused replaced: once, however many requests carried it.
func (s *tokenSource) drop(refused *token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused = s.refused || s.current == refused
}

// latest returns the last token that was fetched, good or not, or nil.
func (s *tokenSource) latest() *token {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

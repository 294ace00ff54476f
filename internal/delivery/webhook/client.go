// Package webhook makes one request to a subscriber: it builds the body, signs it, sends it and
// reports what came back. It knows nothing of Kafka, and does not decide what a failure leads to.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// Client sends requests. It is safe for concurrent use.
type Client struct {
	wire     httpwire.Client
	guard    guard.Policy
	timeout  time.Duration
	capacity Capacity
	keyring  keyring
	// A challenge holds a place in challenges, and after a timeout or a shortage also one in lateChallenges,
	// which has half as many. So those that are stuck leave room for new ones.
	challenges, lateChallenges chan struct{}
}

// loadRoots reads the system's authorities while files are to be had. Go tries that only once in a process.
var loadRoots = sync.OnceFunc(func() { _, _ = x509.SystemCertPool() })

// NewClient returns a client that gives each delivery timeout unless its endpoint has its own, and keeps connections for maxRequests,
// or for as many as the limit on open files allows.
func NewClient(policy guard.Policy, timeout time.Duration, maxRequests int) *Client {
	loadRoots()
	return newClient(policy, timeout, max(maxRequests, 1), capacityFor(fileLimit()))
}

func newClient(policy guard.Policy, timeout time.Duration, maxRequests int, capacity Capacity) *Client {
	challenges := min(maxRequests, capacity.challenges)
	return &Client{
		wire: httpwire.Client{
			Dial: func(ctx context.Context, address string, mode httpwire.DialMode) (net.Conn, error) {
				return dial(ctx, policy, address, mode)
			},
			Proxy:    policy.Proxy,
			MaxIdle:  maxRequests,
			MaxFiles: capacity.files,
		},
		guard:          policy,
		timeout:        timeout,
		capacity:       capacity,
		challenges:     make(chan struct{}, challenges),
		lateChallenges: make(chan struct{}, max(challenges/2, 1)),
	}
}

// Capacity says what the limit on open files allows.
func (c *Client) Capacity() Capacity { return c.capacity }

// Timeout is how long a delivery to the endpoint may take, the wait for a token included.
func (c *Client) Timeout(e *outbound.Endpoint) time.Duration { return cmp.Or(e.Timeout, c.timeout) }

// Close closes the idle connections. Open requests end through their contexts.
func (c *Client) Close() { c.wire.Close() }

// Send makes one attempt at b, which must hold an event. Nothing touches the events once it has returned.
// If the result is void, the caller should send b again: at once if it is stale, or after ShortagePause.
//
// written, if not nil, is called at most once and on the caller's goroutine, when the body has been
// consumed: from then on the request neither touches b.Events and their bytes nor keeps them alive.
// It must not block.
func (c *Client) Send(ctx context.Context, b outbound.Batch, written func()) outbound.Result {
	result := outbound.Result{WebhookID: webhookID(b), Started: time.Now()}
	to, timeout := c.prepared(b.Endpoint), c.Timeout(b.Endpoint)
	if to.err != nil {
		result.Err = to.describe(to.err)
		return result
	}
	deadline := result.Started.Add(timeout)
	bearer, err := to.tokens.get(ctx, deadline)
	if err != nil {
		to.fail(ctx, &result, timeout, err)
		return result
	}
	p := newPost(to, b, result.WebhookID, result.Started, bearer, written)
	defer p.close()

	do := c.wire.Do
	if to.stale.take(result.WebhookID) {
		do = c.wire.DoFresh
	}
	reply, err := do(ctx, to.origin, deadline, p, nil)
	if err != nil {
		to.fail(ctx, &result, timeout, err)
		return result
	}
	result.Duration = reply.Arrived.Sub(result.Started)
	if resent := to.unauthorized.take(result.WebhookID); reply.StatusCode == http.StatusUnauthorized && bearer != nil && !resent {
		// The caller sends it again, since the events were let go of while the reply was awaited.
		to.tokens.drop(bearer)
		to.unauthorized.add(result.WebhookID)
		result.Err, result.Stale = "the token was refused", true
		return result
	}
	if result.StatusCode = reply.StatusCode; !result.Delivered() {
		result.RetryAfter = retryAfter(reply, reply.Arrived)
		result.Advice, result.Excerpt = to.deliveryAdvice(reply), to.excerpt(to.target, reply, bearer)
	}
	return result
}

// fail completes the result of an attempt that got no reply from the endpoint.
func (d *destination) fail(ctx context.Context, result *outbound.Result, timeout time.Duration, err error) {
	result.Duration = time.Since(result.Started)
	noToken, _ := errors.AsType[*tokenError](err)
	switch shortage := httpwire.ShortageOf(err); {
	case ctx.Err() != nil:
		result.Err = "cut before a reply came"
	case shortage != nil:
		result.Err, result.Shortage = shortage.Error(), true
	case noToken != nil:
		result.Err = noToken.words
		result.RetryAfter, result.Excerpt = retryAfter(noToken.reply, noToken.reply.Arrived), d.excerpt(d.tokens.target, noToken.reply, nil)
	case errors.Is(err, httpwire.ErrStale):
		result.Err, result.Stale = err.Error(), true
		d.stale.add(result.WebhookID)
	case result.Duration >= timeout:
		result.Err = timedOut(timeout, err, `have the endpoint answer sooner, or raise "timeout_ms"`)
	default:
		result.Err = d.describe(err)
	}
}

// fetch makes a request whose reply's body is needed, and repeats it at once if a kept connection was closed.
func (c *Client) fetch(ctx context.Context, from httpwire.Origin, deadline time.Time, request wholeRequest) (httpwire.Reply, []byte, error) {
	var body bytes.Buffer
	reply, err := c.wire.Do(ctx, from, deadline, request, &body)
	if errors.Is(err, httpwire.ErrStale) {
		reply, err = c.wire.DoFresh(ctx, from, deadline, request, &body)
	}
	if reply.StatusCode != 0 && reply.StatusCode/100 != 2 {
		// The status stands, whatever became of the body.
		reply.Excerpt = string(body.Bytes()[:min(body.Len(), 2*maxExcerpt)])
		reply.Partial, err = err != nil || len(reply.Excerpt) < body.Len(), nil
	}
	return reply, body.Bytes(), err
}

// wholeRequest is a request that is already in memory.
type wholeRequest []byte

func (r wholeRequest) Write(w io.Writer) error {
	_, err := w.Write(r)
	return err
}

func (wholeRequest) Release() {}

// Package webhook makes one request to a subscriber: it builds the body, signs it, sends it and
// reports what came back. It knows nothing of Kafka, and does not decide what a failure leads to.
package webhook

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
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
	// A challenge holds a place in challenges, and after a timeout or a shortage also one in lateChallenges,
	// which has half as many. So those that are stuck leave room for new ones.
	challenges, lateChallenges chan struct{}
}

// loadRoots reads the system's authorities while files are to be had. Go tries that only once in a process.
var loadRoots = sync.OnceFunc(func() { _, _ = x509.SystemCertPool() })

// NewClient returns a client that gives each delivery timeout, and keeps connections for maxRequests,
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
				return dial(ctx, policy, address, mode, max(timeout, challengeTimeout))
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

// Timeout is how long a delivery to the endpoint may take.
func (c *Client) Timeout(*outbound.Endpoint) time.Duration { return c.timeout }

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
		result.Err = describe(to.err)
		return result
	}
	p := newPost(to, b, result.WebhookID, result.Started, written)
	defer p.close()

	do := c.wire.Do
	if to.stale.take(result.WebhookID) {
		do = c.wire.DoFresh
	}
	reply, err := do(ctx, to.origin, result.Started.Add(timeout), p, nil)
	if err == nil {
		result.Duration, result.StatusCode = reply.Arrived.Sub(result.Started), reply.StatusCode
		result.RetryAfter = retryAfter(reply, reply.Arrived)
		return result
	}
	result.Duration = time.Since(result.Started)
	switch shortage := httpwire.ShortageOf(err); {
	case ctx.Err() != nil:
		result.Err = "cut before a reply came"
	case shortage != nil:
		result.Err, result.Shortage = shortage.Error(), true
	case errors.Is(err, httpwire.ErrStale):
		result.Err, result.Stale = err.Error(), true
		to.stale.add(result.WebhookID)
	case result.Duration >= timeout:
		result.Err = timedOut(timeout, err)
	default:
		result.Err = describe(err)
	}
	return result
}

// bareHead is a request without a body.
type bareHead []byte

func (h bareHead) Write(w io.Writer) error {
	_, err := w.Write(h)
	return err
}

func (bareHead) Release() {}

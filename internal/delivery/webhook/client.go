// Package webhook makes one request to a subscriber: it builds the body, signs it, sends it and
// reports what came back. It knows nothing of Kafka, and does not decide what a failure leads to.
package webhook

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// Client sends requests. It is safe for concurrent use.
type Client struct {
	wire       httpwire.Client
	guard      guard.Policy
	timeout    time.Duration
	challenges chan struct{}
}

// NewClient returns a client that gives each delivery timeout, and keeps connections for maxRequests.
func NewClient(policy guard.Policy, timeout time.Duration, maxRequests int) *Client {
	maxRequests = max(maxRequests, 1)
	return &Client{
		wire: httpwire.Client{
			Dial: func(ctx context.Context, address string, plain bool) (net.Conn, error) {
				return dial(ctx, policy, address, plain, max(timeout, challengeTimeout))
			},
			Proxy:   policy.Proxy,
			MaxIdle: maxRequests,
		},
		guard:      policy,
		timeout:    timeout,
		challenges: make(chan struct{}, maxRequests),
	}
}

// Close closes the idle connections. Open requests end through their contexts.
func (c *Client) Close() { c.wire.Close() }

// Send makes one attempt at b, which must hold an event. Nothing touches the events once it has returned.
//
// written, if not nil, is called at most once and on the caller's goroutine, when the body has been
// consumed: from then on the request neither touches b.Events and their bytes nor keeps them alive.
// It must not block.
func (c *Client) Send(ctx context.Context, b outbound.Batch, written func()) outbound.Result {
	result := outbound.Result{WebhookID: webhookID(b), Started: time.Now()}
	to := c.prepared(b.Endpoint)
	if to.err != nil {
		result.Err = describe(to.err)
		return result
	}
	p := newPost(to, b, result.WebhookID, result.Started, written)
	defer p.close()

	deadline := result.Started.Add(c.timeout)
	reply, err := c.wire.Do(ctx, to.origin, deadline, p, nil)
	if err == nil {
		result.Duration, result.StatusCode = reply.Arrived.Sub(result.Started), reply.StatusCode
		result.RetryAfter = retryAfter(reply, reply.Arrived)
		return result
	}
	result.Duration = time.Since(result.Started)
	switch {
	case ctx.Err() != nil:
		result.Err = "cut before a reply came"
	case result.Duration >= c.timeout:
		result.Err = timedOut(c.timeout)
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

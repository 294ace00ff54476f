package webhook

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/eep-stream/eep-stream/internal/target"
)

const (
	maxReplyBytes = 64 << 10
	// replyBodyWait bounds the wait for a reply's body, which is read only to keep the connection.
	replyBodyWait = 250 * time.Millisecond
	// idleTimeout is below the 60 s after which common load balancers drop a connection.
	idleTimeout = 50 * time.Second
)

var errUnreadableURL = errors.New("the URL cannot be read")

// Client sends requests. It is safe for concurrent use.
type Client struct {
	// The guard's verdict on an address depends on the scheme, which a dial function is not told.
	plain, secure *http.Transport
	timeout       time.Duration
	challenges    chan struct{}
}

// NewClient returns a client that gives each delivery timeout, and keeps connections for maxRequests.
func NewClient(guard target.Guard, timeout time.Duration, maxRequests int) *Client {
	maxRequests = max(maxRequests, 1)
	connectTimeout := max(timeout, challengeTimeout)
	return &Client{
		plain:      newTransport(guard, true, connectTimeout, maxRequests),
		secure:     newTransport(guard, false, connectTimeout, maxRequests),
		timeout:    timeout,
		challenges: make(chan struct{}, maxRequests),
	}
}

func newTransport(guard target.Guard, plain bool, connectTimeout time.Duration, maxRequests int) *http.Transport {
	// Over HTTP/2 the subscribers of one host would share a connection, and one that stops reading
	// would use up the others' flow-control window.
	var onlyHTTP1 http.Protocols
	onlyHTTP1.SetHTTP1(true)
	return &http.Transport{
		Protocols: &onlyHTTP1,
		Proxy:     guard.Route,
		// A dial outlives the request that started it, so it needs time limits of its own.
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := guard.Dial(ctx, address, plain, connectTimeout)
			if err != nil {
				return nil, err
			}
			return chunkedConn{conn}, nil
		},
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, reply *http.Response) error {
			if reply.StatusCode != http.StatusOK {
				return proxyError(reply.StatusCode)
			}
			return nil
		},
		TLSHandshakeTimeout:    connectTimeout,
		MaxIdleConns:           maxRequests,
		MaxIdleConnsPerHost:    maxRequests,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxReplyBytes,
		DisableCompression:     true,
		ReadBufferSize:         1 << 10,
	}
}

// Close closes the idle connections. Open requests end through their contexts.
func (c *Client) Close() {
	c.plain.CloseIdleConnections()
	c.secure.CloseIdleConnections()
}

// Send makes one attempt at b, which must hold an event.
//
// written, if not nil, is called at most once and before Send returns, when the body has been
// consumed: from then on the request keeps neither b.Events nor their bytes alive. It must not block.
func (c *Client) Send(ctx context.Context, b Batch, written func()) Result {
	result := Result{WebhookID: b.WebhookID(), Started: time.Now()}
	endpoint := b.Endpoint.prepared()
	post := newPost(newMessage(b, result.WebhookID, result.Started), endpoint.url, written)
	defer post.close()

	attempt, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(c.timeout, cancel)
	defer deadline.Stop()

	reply, err := c.post(attempt, post)
	result.Duration = time.Since(result.Started)
	switch {
	case err == nil:
		result.StatusCode = reply.StatusCode
		result.RetryAfter = retryAfter(reply, time.Now())
		if reply.Body != http.NoBody {
			deadline.Reset(replyBodyWait)
			_ = readReply(io.Discard, reply) // the status is the verdict, whatever becomes of the body
		}
		_ = reply.Body.Close()
	case ctx.Err() != nil:
		result.Err = "cut before a reply came"
	case attempt.Err() != nil:
		result.Err = timedOut(c.timeout)
	default:
		result.Err = describe(err)
	}
	return result
}

// post tries a second time if the first try met a kept-alive connection that the server had closed.
func (c *Client) post(ctx context.Context, p *post) (*http.Response, error) {
	if p.url == nil {
		return nil, errUnreadableURL
	}
	ctx = httptrace.WithClientTrace(ctx, &p.trace)
	transport := c.transportFor(p.url)
	reply, err := transport.RoundTrip(p.request(ctx, p.body()))
	if err != nil && ctx.Err() == nil && p.metClosedConnection(err) {
		if body := p.body(); body != nil {
			reply, err = transport.RoundTrip(p.request(ctx, body))
		}
	}
	return reply, err
}

func (c *Client) transportFor(u *url.URL) *http.Transport {
	if u.Scheme == "https" {
		return c.secure
	}
	return c.plain
}

// readReply copies as much of the body as the limit on a whole reply leaves.
func readReply(dst io.Writer, reply *http.Response) error {
	// After a 101 the body is the bare connection, which cancelling the request does not close.
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	remaining := maxReplyBytes
	for name, values := range reply.Header {
		for _, value := range values {
			remaining -= len(name) + len(value)
		}
	}
	_, err := io.Copy(dst, io.LimitReader(reply.Body, int64(remaining)))
	return err
}

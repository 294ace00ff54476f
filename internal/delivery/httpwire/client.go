// Package httpwire is a small synchronous HTTP/1.1 client. A request is written and its reply read on the
// caller's goroutine, and an idle connection has no goroutine at all. With thousands of connections,
// net/http's Transport costs more than everything else in a delivery (see docs/architecture.md).
//
// It never speaks HTTP/2, over which the subscribers of one host would share a connection, and one that
// stops reading would use up the others' flow-control window.
package httpwire

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"time"
)

// ErrStale says that a kept-alive connection turned out dead before any byte of a reply. A close that
// crossed the request looks just like a handler that hangs up, so only DoFresh can tell which it was.
var ErrStale = errors.New("a kept-alive connection was closed before a reply came")

// Request is the bytes of a request. Its methods are called only on the goroutine that called Do.
type Request interface {
	// Write writes the head and the body. It is called at most once.
	Write(w io.Writer) error
	// Release says that the request is out, though the reply may be long in coming. It is called at most once.
	Release()
}

// Reply is the final reply to a request.
type Reply struct {
	StatusCode int
	// RetryAfter is that header's value, unless the status is 2xx.
	RetryAfter string
	// Excerpt is up to 2 KiB of the body, if the status is no 2xx and the caller gave no writer for the body.
	// Partial says that the body may have had more.
	Excerpt string
	Partial bool
	// Arrived is when the head had been read.
	Arrived time.Time
}

// Client is safe for concurrent use. Its fields must not change after its first request.
type Client struct {
	// Dial connects to a server or to the proxy.
	Dial func(ctx context.Context, address string, mode DialMode) (net.Conn, error)
	// Proxy, if set, carries every request. Its scheme is http, https or socks5.
	Proxy *url.URL
	// TLS may be nil. Its ServerName, Renegotiation, ClientSessionCache and GetClientCertificate are replaced.
	TLS *tls.Config
	// MaxIdle bounds the kept-alive connections to all servers together.
	MaxIdle int
	// MaxFiles, unless 0, bounds the files of all connections: idle, in use and being made.
	MaxFiles int

	idle pool
	// secondFiles counts those of the files that connections being made hold beyond their first.
	files, secondFiles atomic.Int64
	sessions           sessionCache
}

// Do sends r and reads the reply, giving up at deadline or as soon as ctx ends.
//
// With a nil body, the reply's body is read only to keep the connection and for an excerpt, and cannot make Do fail.
// Otherwise as much of it as the limit on a whole reply leaves is copied to body.
func (c *Client) Do(ctx context.Context, to Origin, deadline time.Time, r Request, body io.Writer) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	if kept := c.takeQuiet(to); kept != nil {
		return c.use(ctx, kept, exchange{request: r, body: body, deadline: deadline})
	}
	return c.DoFresh(ctx, to, deadline, r, body)
}

// DoFresh is Do on a new connection, so it never returns ErrStale.
func (c *Client) DoFresh(ctx context.Context, to Origin, deadline time.Time, r Request, body io.Writer) (Reply, error) {
	fresh, err := c.connect(ctx, to, deadline)
	if err != nil {
		return Reply{}, err
	}
	return c.use(ctx, fresh, exchange{request: r, body: body, deadline: deadline})
}

// Close closes the idle connections, and from now on each of the others when its request ends.
func (c *Client) Close() { c.idle.close() }

func (c *Client) takeQuiet(to Origin) *conn {
	for {
		kept := c.idle.take(to)
		if kept == nil || kept.quiet() {
			return kept
		}
		kept.abort()
	}
}

func (c *Client) use(ctx context.Context, conn *conn, x exchange) (Reply, error) {
	stop := context.AfterFunc(ctx, conn.abort)
	reply, reusable, err := x.run(conn)
	cut := !stop()
	if reusable && !cut {
		c.idle.put(conn, reply.Arrived, c.MaxIdle)
	} else {
		conn.abort()
	}
	// An early 2xx does not count if we then failed to send the whole body.
	if cut && (x.unfinished || errors.Is(err, ErrStale)) {
		return Reply{}, ctx.Err()
	}
	return reply, err
}

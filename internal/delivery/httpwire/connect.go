package httpwire

import (
	"context"
	"errors"
	"net"
	"time"
)

func (c *Client) connect(ctx context.Context, to Origin, deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := c.connectOnce(ctx, to, true)
	if failed, ok := errors.AsType[*HandshakeError](err); ok && failed.resuming && ctx.Err() == nil {
		// Some servers fail on a session that they should merely decline.
		return c.connectOnce(ctx, to, false)
	}
	return conn, err
}

func (c *Client) connectOnce(ctx context.Context, to Origin, resume bool) (*conn, error) {
	if c.Proxy != nil {
		return c.connectByProxy(ctx, to, resume)
	}
	s, stream, err := c.open(ctx, to, !to.secure, resume)
	if err != nil {
		return nil, err
	}
	return newConn(to, s, stream), nil
}

// open dials a server, and does the TLS handshake if it is https.
func (c *Client) open(ctx context.Context, server Origin, plain, resume bool) (*socket, net.Conn, error) {
	s, err := c.dial(ctx, server, plain)
	if err != nil {
		return nil, nil, err
	}
	if !server.secure {
		return s, s, nil
	}
	stream, err := c.handshake(ctx, s, s, server, resume)
	if err != nil {
		_ = s.Close()
		return nil, nil, err
	}
	return s, stream, nil
}

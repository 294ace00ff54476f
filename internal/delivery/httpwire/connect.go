package httpwire

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

func (c *Client) connect(ctx context.Context, to Origin, deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if c.Proxy != nil {
		return c.connectByProxy(ctx, to)
	}
	s, stream, err := c.open(ctx, to, !to.secure)
	if err != nil {
		return nil, err
	}
	return newConn(to, s, stream), nil
}

// open dials a server, and does the TLS handshake if it is https.
func (c *Client) open(ctx context.Context, server Origin, plain bool) (*socket, net.Conn, error) {
	dialled, err := c.Dial(ctx, server.address, plain)
	if err != nil {
		return nil, nil, err
	}
	s := newSocket(dialled)
	if !server.secure {
		return s, s, nil
	}
	stream, err := c.handshake(ctx, s, server)
	if err != nil {
		_ = s.Close()
		return nil, nil, err
	}
	return s, stream, nil
}

func (c *Client) handshake(ctx context.Context, over net.Conn, server Origin) (net.Conn, error) {
	config := c.TLS.Clone()
	if config == nil {
		config = &tls.Config{}
	}
	config.ServerName = server.hostname()
	stream := tls.Client(over, config)
	return stream, stream.HandshakeContext(ctx)
}

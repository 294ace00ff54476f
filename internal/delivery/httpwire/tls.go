package httpwire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

// maxHandshakes bounds those of one request, since each costs us CPU. A proxy's and the first count too.
const maxHandshakes = 4

var ErrRenegotiations = errors.New("TLS: the server renegotiates again and again")

// HandshakeError is a failure during a TLS handshake, the first or a renegotiation.
type HandshakeError struct {
	Err error
	// resuming says that a session was offered.
	resuming bool
}

func (e *HandshakeError) Error() string { return "in the TLS handshake: " + e.Err.Error() }
func (e *HandshakeError) Unwrap() error { return e.Err }

// handshake begins TLS over s, or over the tunnel that s carries.
func (c *Client) handshake(ctx context.Context, s *socket, over net.Conn, server Origin, resume bool) (net.Conn, error) {
	config := c.TLS.Clone()
	if config == nil {
		config = &tls.Config{}
	}
	session := &sessionOf{cache: &c.sessions, origin: server, resume: resume}
	config.ServerName, config.ClientSessionCache = server.hostname(), session
	// Servers with TLS settings for each path renegotiate once they have read the request, some for each request.
	config.Renegotiation = tls.RenegotiateFreelyAsClient
	config.VerifyConnection = func(tls.ConnectionState) error {
		if s.handshakes++; s.handshakes > maxHandshakes {
			return ErrRenegotiations
		}
		return nil
	}
	stream := tls.Client(over, config)
	if err := stream.HandshakeContext(ctx); err != nil {
		return nil, &HandshakeError{Err: err, resuming: session.offered}
	}
	return stream, nil
}

// inHandshake marks an error that ended a renegotiation.
func (c *conn) inHandshake(err error) error {
	if stream, ok := c.stream.(*tls.Conn); ok && !stream.ConnectionState().HandshakeComplete {
		return &HandshakeError{Err: err}
	}
	return err
}

package httpwire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
)

const (
	// maxRenegotiations bounds those of one request, since each costs us CPU.
	maxRenegotiations = 4
	// A client writes twice in a handshake, each time beginning with a record of this type.
	flightsPerHandshake, handshakeRecord = 2, 22
	// An alert begins with these two bytes.
	alertRecord, recordVersion = 21, 3
)

var ErrRenegotiations = errors.New("TLS: the server renegotiates again and again")

// HandshakeError is a failure during a TLS handshake, the first or a renegotiation.
type HandshakeError struct {
	Err error
	// resuming says that a session was offered.
	resuming bool
}

func (e *HandshakeError) Error() string { return "in the TLS handshake: " + e.Err.Error() }
func (e *HandshakeError) Unwrap() error { return e.Err }

// AfterCertificateRequest is a failure on a new connection whose server asked for a client certificate.
// Servers refuse one in many ways, and in TLS 1.3 only once the client has finished its handshake.
type AfterCertificateRequest struct{ Err error }

func (e *AfterCertificateRequest) Error() string {
	return "after a request for a certificate: " + e.Err.Error()
}
func (e *AfterCertificateRequest) Unwrap() error { return e.Err }

// handshake begins TLS over s, or over the tunnel that s carries.
func (c *Client) handshake(ctx context.Context, s *socket, over net.Conn, server Origin, resume bool) (net.Conn, error) {
	config := c.TLS.Clone()
	if config == nil {
		config = &tls.Config{}
	}
	certificate := server.identity.configure(config)
	// Left to itself, crypto/tls would withhold a certificate whose issuer the server does not list.
	s.askedForCertificate = false
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		s.askedForCertificate = true
		return certificate, nil
	}
	session := &sessionOf{cache: &c.sessions, key: server.sessionKey(), resume: resume}
	config.ServerName, config.ClientSessionCache = server.hostname(), session
	// Servers with TLS settings for each path renegotiate once they have read the request, some for each request.
	config.Renegotiation = tls.RenegotiateFreelyAsClient
	// Small first records let a browser start early. A receiver needs the whole body to check its signature.
	config.DynamicRecordSizingDisabled = true
	stream := tls.Client(&cork{Conn: flightCounter{over, &s.flights}}, config)
	if err := stream.HandshakeContext(ctx); err != nil {
		if s.askedForCertificate {
			err = &AfterCertificateRequest{err}
		}
		return nil, &HandshakeError{Err: err, resuming: session.offered}
	}
	return stream, nil
}

// flightCounter ends endless renegotiation, of which crypto/tls tells its caller nothing.
type flightCounter struct {
	net.Conn
	flights *int
}

func (c flightCounter) Write(records []byte) (int, error) {
	if len(records) > 0 && records[0] == handshakeRecord {
		if *c.flights++; *c.flights > maxRenegotiations*flightsPerHandshake {
			return 0, ErrRenegotiations
		}
	}
	return c.Conn.Write(records)
}

// inHandshake marks an error that ended a renegotiation.
func (c *conn) inHandshake(err error) error {
	if stream, ok := c.stream.(*tls.Conn); ok && !stream.ConnectionState().HandshakeComplete {
		return &HandshakeError{Err: err}
	}
	return err
}

package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const maxRetryAfter = time.Hour

func retryAfter(reply httpwire.Reply, now time.Time) time.Duration {
	if reply.StatusCode != http.StatusTooManyRequests && reply.StatusCode != http.StatusServiceUnavailable {
		return 0
	}
	value := reply.RetryAfter
	if value != "" && strings.Trim(value, "0123456789") == "" {
		seconds, _ := strconv.ParseInt(value, 10, 32) // out of range gives the largest value
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

func timedOut(limit time.Duration, err error) string {
	if _, ok := errors.AsType[*httpwire.HandshakeError](err); ok {
		return "timeout: the TLS handshake did not finish within " + limit.String()
	}
	return "timeout: no reply within " + limit.String()
}

// describe puts a failed request in our own words. Those of a library may quote what the server sent,
// or hold a local port.
func describe(err error) string {
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return refusal.Error()
	}
	if answer, ok := errors.AsType[httpwire.ProxyStatus](err); ok {
		return answer.Error()
	}
	if proxy, ok := errors.AsType[*httpwire.ProxyError](err); ok {
		return "connecting to the proxy: " + describe(proxy.Err)
	}
	for _, ours := range []error{httpwire.ErrUnusableURL, httpwire.ErrUnusableField, httpwire.ErrHeadTooLarge} {
		if errors.Is(err, ours) {
			return ours.Error()
		}
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return "DNS: no such host"
		}
		return "DNS: the lookup failed"
	}
	if words := describeTLS(err); words != "" {
		return words
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case timeout != nil && timeout.Timeout():
		return "timeout while connecting"
	case isNetwork && op.Op == "dial":
		return "could not connect"
	case isNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the connection was closed before a reply came"
	}
	return httpwire.ErrMalformed.Error()
}

const unknownAuthority = "TLS: the certificate is signed by an unknown authority; have the endpoint send its whole chain, " +
	"or start eep-stream with SSL_CERT_FILE naming a file that holds that authority's certificate"

func describeTLS(err error) string {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "TLS: the certificate is for another host"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return unknownAuthority
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "TLS: the certificate has expired or is not yet valid"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "TLS: the certificate is not valid"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "TLS: the server does not speak it on this port"
	}
	if errors.Is(err, httpwire.ErrRenegotiations) {
		return httpwire.ErrRenegotiations.Error()
	}
	// The words of an alert are from a fixed list.
	op, isNetwork := errors.AsType[*net.OpError](err)
	_, inHandshake := errors.AsType[*httpwire.HandshakeError](err)
	switch {
	case isNetwork && op.Op == "remote error":
		return "TLS: the server refused the connection (" + strings.TrimPrefix(op.Err.Error(), "tls: ") + ")"
	case isNetwork && op.Op == "local error":
		return "TLS: the server broke the protocol (" + strings.TrimPrefix(op.Err.Error(), "tls: ") + ")"
	case inHandshake && wasClosed(err):
		return "TLS: the connection was closed during the handshake; the server may want a client certificate, or a version before 1.2"
	case inHandshake:
		return "TLS: the handshake failed; the server must offer TLS 1.2 or later, with a current cipher suite"
	case strings.HasPrefix(err.Error(), "tls: "):
		return "TLS: the server broke the protocol"
	}
	return ""
}

func wasClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

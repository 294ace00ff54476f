package webhook

import (
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

const (
	checkReachable = "check the host and port, and that no firewall drops eep-stream's connections"
	// Customers and the operator read the same words, so a fix that is not the subscriber's says whose it is.
	askOperator = "ask the service's operator to "
)

// timedOut names the step that did not end in time. slowFix is for an endpoint that was reached.
func timedOut(limit time.Duration, err error, slowFix string) string {
	within := " within " + limit.String() + "; "
	if _, ok := errors.AsType[*httpwire.ProxyError](err); ok {
		return "timeout: no connection to the proxy" + within + askOperator + "check --proxy"
	}
	if _, ok := errors.AsType[*httpwire.HandshakeError](err); ok {
		return "timeout: the TLS handshake did not finish" + within + "check that the port speaks TLS, and that the server is not overloaded"
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "timeout: DNS gave no answer" + within + "check the name servers of the URL's host"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return "timeout: no connection" + within + checkReachable
	}
	return "timeout: no reply" + within + slowFix
}

// describe gives the cause and the fix of a failed request, in our own words. Those of a library may quote
// what the server sent, or hold a local port.
func (t target) describe(err error) string {
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return refusal.Error()
	}
	if answer, ok := errors.AsType[httpwire.ProxyStatus](err); ok {
		return answer.Error() + "; check the URL's host, or " + askOperator + "check what the proxy allows and the credentials in --proxy"
	}
	if proxy, ok := errors.AsType[*httpwire.ProxyError](err); ok {
		cause, _ := target{}.causeAndFix(proxy.Err)
		return "connecting to the proxy: " + cause + "; " + askOperator + "check --proxy"
	}
	cause, fix := t.causeAndFix(err)
	return cause + "; " + fix
}

var wireFixes = map[error]string{
	httpwire.ErrUnusableURL:      "write it as https://example.com/hook",
	httpwire.ErrUnusableField:    `correct "headers"`,
	httpwire.ErrUnusableIdentity: `give "tls" again, as PEM`,
	httpwire.ErrHeadTooLarge:     "have the server send fewer",
	httpwire.ErrTLSReply:         "use https:// in the URL",
	httpwire.ErrRenegotiations:   "turn renegotiation off at the server",
}

func (t target) causeAndFix(err error) (cause, fix string) {
	for ours, fix := range wireFixes {
		if errors.Is(err, ours) {
			return ours.Error(), fix
		}
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return "DNS: no such host", "correct the URL's host, or publish its name"
		}
		return "DNS: the lookup failed", "check the name servers of the URL's host, or " + askOperator + "check its resolver"
	}
	if cause, fix := t.describeTLS(err); cause != "" {
		return cause, fix
	}
	closedFix := "see the server's logs for a crash, or a limit on a request's time or size"
	if t.plain() {
		closedFix += ", and use https:// if the port speaks TLS"
	}
	errno, isErrno := errors.AsType[syscall.Errno](err)
	op, isNetwork := errors.AsType[*net.OpError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errno == syscall.ECONNREFUSED:
		return "connection refused", "nothing listens on that port: start the server, or correct the URL's port"
	case errno == syscall.ECONNRESET, errno == syscall.EPIPE:
		return "the connection was reset before a reply came", closedFix
	case isErrno:
		return errno.Error(), checkReachable
	case timeout != nil && timeout.Timeout():
		return "timeout while connecting", checkReachable
	case isNetwork && op.Op == "dial":
		return "could not connect", checkReachable
	case isNetwork, wasClosed(err):
		return "the connection was closed before a reply came", closedFix
	}
	return httpwire.ErrMalformed.Error(), "check the URL's port, and that the server speaks HTTP/1.1"
}

func wasClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

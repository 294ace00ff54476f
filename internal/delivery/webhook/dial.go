package webhook

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
)

// errUnreachable stands in when the dialer reports the refusal of one of a name's addresses, though
// another was allowed and merely did not answer. That is worth trying again; a refusal is not.
var errUnreachable = errors.New("no allowed address of the host accepted the connection")

// dial connects to address, for plain HTTP or for TLS. It checks each address just before connecting to
// it, so a name cannot pass a check and then resolve to something else.
func dial(ctx context.Context, policy guard.Policy, address string, plain bool, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	var someAllowed atomic.Bool
	// With a proxy, the only address ever dialled is the operator's own choice.
	if policy.Proxy == nil {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			err := policy.CheckResolved(resolved, plain)
			if err == nil {
				someAllowed.Store(true)
			}
			return err
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if _, refused := errors.AsType[*guard.Refusal](err); refused && someAllowed.Load() {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errUnreachable}
	}
	return conn, err
}

package guard

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"
)

// errUnreachable stands in when the dialer reports the refusal of one of a name's addresses, though
// another was allowed and merely did not answer. That is worth trying again; a refusal is not.
var errUnreachable = errors.New("no allowed address of the host accepted the connection")

// CheckProxied is Check for a request that goes through the operator's proxy. Without one, Dial judges the address.
func (g Policy) CheckProxied(u *url.URL) error {
	if g.Proxy == nil {
		return nil
	}
	return g.Check(u)
}

// Dial connects to address, for plain HTTP or for TLS. It judges each address just before connecting to
// it, so a name cannot pass a check and then resolve to something else.
func (g Policy) Dial(ctx context.Context, address string, plain bool, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	var someAllowed atomic.Bool
	// With a proxy, the only address ever dialled is the operator's own choice.
	if g.Proxy == nil {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			err := g.checkResolved(resolved, plain)
			if err == nil {
				someAllowed.Store(true)
			}
			return err
		}
	}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if _, refused := errors.AsType[*Refusal](err); refused && someAllowed.Load() {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errUnreachable}
	}
	return conn, err
}

func (g Policy) checkResolved(address string, plain bool) error {
	resolved, err := netip.ParseAddrPort(address)
	if err != nil {
		return &Refusal{errUnreadableHost.Error()}
	}
	return g.checkAddress(resolved.Addr(), plain)
}

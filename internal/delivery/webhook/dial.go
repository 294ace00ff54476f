package webhook

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

// errUnreachable stands in when the dialer reports the refusal of one of a name's addresses, though
// another was allowed and merely did not answer. That is worth trying again; a refusal is not.
var errUnreachable = errors.New("no allowed address of the host accepted the connection")

// dial connects to address, for plain HTTP or for TLS. It checks each address just before connecting to
// it, so a name cannot pass a check and then resolve to something else.
func dial(ctx context.Context, policy guard.Policy, address string, mode httpwire.DialMode) (net.Conn, error) {
	var dialer net.Dialer
	var someAllowed atomic.Bool
	// With a proxy, the only address ever dialled is the operator's own choice.
	if policy.Proxy == nil {
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			err := policy.CheckResolved(resolved, mode.Plain)
			if err == nil {
				someAllowed.Store(true)
			}
			return err
		}
	}
	conn, err := dialFamilies(mode, func(network string) (net.Conn, error) { return dialer.DialContext(ctx, network, address) })
	if _, refused := errors.AsType[*guard.Refusal](err); refused && someAllowed.Load() {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: errUnreachable}
	}
	return conn, err
}

// dialFamilies tries IPv4 and IPv6 side by side or, with one file, in turn.
func dialFamilies(mode httpwire.DialMode, dial func(network string) (net.Conn, error)) (net.Conn, error) {
	if !mode.OneFile {
		return dial("tcp")
	}
	conn, err4 := dial("tcp4")
	if err4 == nil {
		return conn, nil
	}
	conn, err6 := dial("tcp6")
	if err6 == nil || lacksAddress(err4) {
		return conn, err6
	}
	return nil, err4
}

func lacksAddress(err error) bool {
	lookup, _ := errors.AsType[*net.DNSError](err)
	_, onlyOthers := errors.AsType[*net.AddrError](err)
	return onlyOthers || lookup != nil && lookup.IsNotFound
}

package webhook

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"testing"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
)

func TestDial(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	byName := "localhost:" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)

	_, err = dial(t.Context(), guard.Policy{}, byName, httpwire.DialMode{})
	if _, refused := errors.AsType[*guard.Refusal](err); !refused {
		t.Errorf("a name for loopback: %v", err)
	}
	conn, err := dial(t.Context(), guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}, byName, httpwire.DialMode{Plain: true})
	if err != nil {
		t.Fatalf("an allowed range: %v", err)
	}
	conn.Close()
}

func TestFamiliesInTurn(t *testing.T) {
	noHost, noAddress := &net.DNSError{IsNotFound: true}, &net.AddrError{}
	for _, c := range []struct {
		v4, v6, want error
		tried        string
	}{
		{nil, noHost, nil, "tcp4"},
		{syscall.ECONNREFUSED, nil, nil, "tcp4tcp6"},
		{syscall.ECONNREFUSED, noHost, syscall.ECONNREFUSED, "tcp4tcp6"},
		{noHost, syscall.ECONNREFUSED, syscall.ECONNREFUSED, "tcp4tcp6"},
		{noAddress, syscall.EMFILE, syscall.EMFILE, "tcp4tcp6"},
	} {
		tried := ""
		_, err := dialFamilies(httpwire.DialMode{OneFile: true}, func(network string) (net.Conn, error) {
			tried += network
			return nil, map[string]error{"tcp4": c.v4, "tcp6": c.v6}[network]
		})
		if !errors.Is(err, c.want) || tried != c.tried {
			t.Errorf("%+v: %v after %s", c, err, tried)
		}
	}
}

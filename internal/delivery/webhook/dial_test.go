package webhook

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
)

func TestDial(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	byName := "localhost:" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)

	_, err = dial(t.Context(), guard.Policy{}, byName, false, time.Minute)
	if _, refused := errors.AsType[*guard.Refusal](err); !refused {
		t.Errorf("a name for loopback: %v", err)
	}
	conn, err := dial(t.Context(), guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}, byName, true, time.Minute)
	if err != nil {
		t.Fatalf("an allowed range: %v", err)
	}
	conn.Close()
}

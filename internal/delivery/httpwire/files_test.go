package httpwire

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"
)

// manyOrigins makes every address lead to the site's server, and returns a function that posts to the nth origin.
func (s *site) manyOrigins(t *testing.T) (post func(n int) error) {
	dial, address := s.Dial, s.url.Host
	s.Dial = func(ctx context.Context, _ string, mode DialMode) (net.Conn, error) { return dial(ctx, address, mode) }
	return func(n int) error {
		s.url.Host = fmt.Sprint("127.0.0.1:", n)
		_, err := s.post(t.Context(), 0)
		return err
	}
}

func TestLeastRecentlyUsedConnectionMakesRoom(t *testing.T) {
	s := startSite(t, "http", func(p peer) { p.answerAll(noContent) })
	s.MaxFiles = 3
	post := s.manyOrigins(t)
	for _, step := range []struct{ origin, connections int }{{1, 1}, {2, 2}, {3, 3}, {1, 3}, {4, 4}, {1, 4}, {3, 4}, {2, 5}} {
		if err := post(step.origin); err != nil || int(s.connections.Load()) != step.connections || s.files.Load() > 3 {
			t.Fatalf("%+v: %v, with %d connections made and %d open", step, err, s.connections.Load(), s.files.Load())
		}
	}
	if s.Close(); s.files.Load() != 0 || s.secondFiles.Load() != 0 {
		t.Errorf("%d files are still counted", s.files.Load())
	}
}

func TestNoRoomIsAShortage(t *testing.T) {
	arrived, ended := make(chan struct{}), make(chan struct{})
	s := startSite(t, "http", func(peer) {
		close(arrived)
		<-ended
	})
	s.MaxFiles = 1
	defer close(ended)
	go func() { _, _ = s.post(t.Context(), 0) }()
	<-arrived
	if _, err := s.post(t.Context(), 0); ShortageOf(err) != shortOfFiles {
		t.Errorf("got %v", err)
	}
}

func TestShortagesAreToldFromFailures(t *testing.T) {
	for errno, want := range map[syscall.Errno]*Shortage{
		syscall.EMFILE: shortOfFiles, syscall.ENFILE: shortOfSystemFiles, syscall.ENOBUFS: shortOfMemory, syscall.ENOMEM: shortOfMemory,
		syscall.ECONNREFUSED: nil, syscall.EHOSTUNREACH: nil,
	} {
		failed := &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("socket", errno)}
		resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, failed }}
		_, lookup := resolver.LookupHost(t.Context(), "subscriber.invalid.")
		for _, cause := range []error{failed, lookup} {
			s := startSite(t, "http", func(p peer) { p.answerAll(noContent) })
			post := s.manyOrigins(t)
			if err := post(1); err != nil {
				t.Fatal(err)
			}
			s.Dial = func(context.Context, string, DialMode) (net.Conn, error) { return nil, cause }
			if err := post(2); err == nil || ShortageOf(err) != want {
				t.Errorf("%v: got %v", cause, err)
			}
			if shed := s.files.Load() == 0; shed != (want != nil) {
				t.Errorf("%v: %d connections are left", cause, s.files.Load())
			}
		}
	}
}

func TestConnectionsThatHangWhileBeingMadeLeaveFilesForOthers(t *testing.T) {
	const hanging = 20
	s := startSite(t, "http", func(p peer) { p.answerAll(noContent) })
	s.MaxFiles = 24
	dial, began, inUse := s.Dial, make(chan DialMode), 0
	s.Dial = func(ctx context.Context, address string, mode DialMode) (net.Conn, error) {
		if address == s.url.Host {
			return dial(ctx, address, mode)
		}
		began <- mode
		<-ctx.Done()
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, hanging)
	for i := range hanging {
		go func() {
			_, err := s.connect(ctx, Origin{address: "subscriber.invalid:80"}, time.Now().Add(time.Hour))
			ended <- err
		}()
		select {
		case mode := <-began:
			if inUse++; !mode.OneFile {
				inUse++
			}
		case err := <-ended:
			t.Fatalf("connection %d: %v", i, err)
		}
	}
	if _, err := s.post(t.Context(), 0); err != nil || inUse != hanging+2 {
		t.Errorf("the healthy endpoint: %v, while the others may use %d files", err, inUse)
	}
	cancel()
	for range hanging {
		<-ended
	}
	if s.Close(); s.files.Load() != 0 || s.secondFiles.Load() != 0 {
		t.Errorf("%d files are still counted", s.files.Load())
	}
}

func TestOnlyWantOfPortsIsAShortageOfAddresses(t *testing.T) {
	s := startSite(t, "http", func(p peer) { p.answerAll(noContent) })
	to := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(s.url.Host))
	failed := &net.OpError{Op: "dial", Net: "tcp", Addr: to, Err: os.NewSyscallError("connect", syscall.EADDRNOTAVAIL)}
	if got := cmp.Or(shortageBehind(failed, func(*net.TCPAddr) bool { return false }), ShortageOf(failed)); got != nil {
		t.Errorf("an address that the machine cannot reach: %v", got)
	}
	// The last name server that was tried has such an address.
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, failed }}
	_, lookup := resolver.LookupHost(t.Context(), "subscriber.invalid.")
	for cause, want := range map[error]*Shortage{failed: shortOfPorts, lookup: nil} {
		s.Dial = func(context.Context, string, DialMode) (net.Conn, error) { return nil, cause }
		if _, err := s.post(t.Context(), 0); err == nil || ShortageOf(err) != want {
			t.Errorf("%v: got %v", cause, err)
		}
	}
}

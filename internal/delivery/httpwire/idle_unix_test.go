//go:build unix

package httpwire

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
)

func TestWhatHappensToAnIdleConnectionIsNoReplyAndNoFailure(t *testing.T) {
	forBothSchemes(t, func(t *testing.T, scheme string) {
		for _, unsolicited := range []string{"", noContent} {
			idle, done := make(chan struct{}), make(chan struct{})
			s := startSite(t, scheme, func(p peer) {
				if p.number > 1 {
					p.answer(padded(100))
					return
				}
				p.answer(noContent)
				<-idle
				if _, _ = io.WriteString(p, unsolicited); unsolicited == "" {
					p.Close()
				}
				close(done)
				p.head()
			})
			s.want(t, 10, 204)
			close(idle)
			<-done
			awaitReadable(t, s.idle.newest.socket)
			s.want(t, 10, 503)
		}
	})
}

// awaitReadable consumes nothing.
func awaitReadable(t *testing.T, s *socket) {
	raw, err := s.Conn.(*net.TCPConn).SyscallConn()
	if err == nil {
		err = raw.Read(func(fd uintptr) bool {
			_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
			return !errors.Is(err, syscall.EAGAIN)
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

package httpwire

import (
	"net"
	"os"
	"sync/atomic"
	"time"
)

// pollTimeout is how long a non-blocking read waits on systems that have no such read.
const pollTimeout = 100 * time.Microsecond

// socket is a connection that can tell when it would have to wait.
type socket struct {
	net.Conn
	direct *descriptor // nil if the connection has none that we can use
	// nonBlocking makes reads and writes fail with os.ErrDeadlineExceeded, which TLS survives in a read, rather than wait.
	nonBlocking bool
	// onBlocked, if not nil, is cleared and called before a write waits.
	onBlocked func()
	// spoiled says that TLS wrote while nonBlocking, as it does to begin a renegotiation that it then cannot wait for.
	spoiled bool
	// flights counts the writes of TLS handshakes since the request began.
	flights int
	// askedForCertificate says that the server did so in a handshake.
	askedForCertificate bool

	// files is the client's count, which includes this socket until it is closed.
	files  *atomic.Int64
	closed atomic.Bool
}

func (s *socket) Close() error {
	err := s.Conn.Close()
	if !s.closed.Swap(true) {
		s.files.Add(-1)
	}
	return err
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case !s.nonBlocking:
	case s.direct != nil:
		return s.direct.readNow(p)
	default:
		_ = s.SetReadDeadline(time.Now().Add(pollTimeout)) // the next request sets its own
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if s.nonBlocking {
		s.spoiled = true
	}
	sent := 0
	if s.direct != nil {
		var err error
		if sent, err = s.direct.writeNow(p); sent == len(p) || err != nil {
			return sent, err
		}
	}
	if s.nonBlocking {
		return sent, os.ErrDeadlineExceeded
	}
	if blocked := s.onBlocked; blocked != nil {
		s.onBlocked = nil
		blocked()
	}
	n, err := s.Conn.Write(p[sent:])
	return sent + n, err
}

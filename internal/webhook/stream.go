package webhook

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

var errReleased = errors.New("the request has ended")

// stream lends a large body to net/http, which reads it on a goroutine of its own and may go on after
// the request has ended. It lets go of the events as early as it can, so that a subscriber that never
// answers holds none.
type stream struct {
	mu      sync.Mutex
	content content // nil once released
	reader  *streamReader
	written func()
	// linger, if above 0, keeps a consumed body that long, for sending it again.
	linger time.Duration
	timer  *time.Timer
}

// streamReader is the body of one try.
type streamReader struct {
	stream    *stream
	source    io.Reader // guarded by stream.mu
	remaining int64
}

// open starts the body anew, ending an earlier reader. It returns nil once the events have been released.
func (s *stream) open(length int64) io.ReadCloser {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.content == nil {
		return nil
	}
	s.endReader()
	s.reader = &streamReader{stream: s, source: s.content.open(), remaining: length}
	return s.reader
}

func (s *stream) setLinger(linger time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.linger = linger
}

// close ends all use of the events; written is not called after it.
func (s *stream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == nil || s.reader.remaining > 0 {
		s.written = nil
	}
	s.release()
}

func (s *stream) endReader() {
	if s.reader != nil {
		s.reader.source = nil
	}
	if s.timer != nil {
		s.timer.Stop()
	}
}

func (s *stream) release() {
	s.endReader()
	s.content = nil
	if s.written != nil {
		s.written()
		s.written = nil
	}
}

func (r *streamReader) Read(p []byte) (int, error) {
	s := r.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.remaining == 0:
		return 0, io.EOF
	case r.source == nil:
		return 0, errReleased
	}
	n, err := io.ReadFull(r.source, p[:min(int64(len(p)), r.remaining)])
	r.remaining -= int64(n)
	switch {
	case r.remaining > 0:
		return n, err
	case s.linger > 0:
		s.timer = time.AfterFunc(s.linger, r.expire)
	default:
		s.release()
	}
	return n, nil
}

func (r *streamReader) expire() {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	if r.stream.reader == r {
		r.stream.release()
	}
}

// Close does nothing: net/http also calls it on a try that is about to be repeated.
func (r *streamReader) Close() error { return nil }

// chunkedConn copies bodies through a pooled buffer. A *net.TCPConn allocates 32 KiB for each, and
// needs twice the writes.
type chunkedConn struct{ net.Conn }

func (c chunkedConn) ReadFrom(body io.Reader) (int64, error) {
	chunk := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(chunk)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, chunk[:])
}

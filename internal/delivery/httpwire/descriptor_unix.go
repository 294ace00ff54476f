//go:build unix

package httpwire

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// descriptor makes single system calls on a non-blocking socket, one at a time. The arguments and
// results are fields, so that a call allocates no closure.
type descriptor struct {
	raw   syscall.RawConn
	read  func(fd uintptr)
	write func(fd uintptr) bool

	bytes []byte
	n     int
	err   error
}

func descriptorOf(c net.Conn) *descriptor {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	d := &descriptor{raw: raw}
	d.read = func(fd uintptr) { d.n, d.err = syscall.Read(int(fd), d.bytes) }
	d.write = func(fd uintptr) bool {
		d.n, d.err = syscall.Write(int(fd), d.bytes)
		return true
	}
	return d
}

// readNow disregards the deadline, which on an idle connection is that of an earlier request.
func (d *descriptor) readNow(p []byte) (int, error) {
	d.bytes = p
	n, err := d.result(d.raw.Control(d.read))
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return 0, os.ErrDeadlineExceeded
	case n == 0 && err == nil:
		return 0, io.EOF
	}
	return n, err
}

// writeNow writes as much as the socket takes at once.
func (d *descriptor) writeNow(p []byte) (int, error) {
	d.bytes = p
	n, err := d.result(d.raw.Write(d.write))
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		return 0, nil
	}
	return n, err
}

func (d *descriptor) result(unusable error) (int, error) {
	d.bytes = nil
	if unusable != nil {
		return 0, unusable
	}
	return max(d.n, 0), d.err
}

package server

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const mostUnsentBytes = 128 << 10

// boundUnsent keeps the kernel from queueing megabytes for each reader that does not read. Unlike a small send buffer,
// it does not slow a distant reader. Connections inherit it from their listener.
func boundUnsent(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, mostUnsentBytes) // without it the kernel's own bound holds
	})
}

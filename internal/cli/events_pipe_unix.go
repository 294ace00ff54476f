//go:build unix

package cli

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// readerHasLeft finds a closed pipe without writing to it, so that `events tail | head -1` ends with head.
func readerHasLeft(w io.Writer) (left bool) {
	file, is := w.(*os.File)
	if !is {
		return false
	}
	// If it cannot be asked, the next write tells.
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
			_, err := unix.Poll(polled, 0)
			left = err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
		})
	}
	return left
}

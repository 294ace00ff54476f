package httpwire

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
)

// Shortage is a failure for want of something in this process or on its machine. Its words give the fix.
type Shortage struct{ words string }

func (s *Shortage) Error() string { return s.words }

var (
	shortOfFiles       = &Shortage{"eep-stream has too many open files; raise its limit (ulimit -n)"}
	shortOfSystemFiles = &Shortage{"eep-stream's machine has too many open files; raise fs.file-max"}
	shortOfMemory      = &Shortage{"eep-stream's machine has no memory for a connection; give it more, or lower --max-requests"}
	shortOfAddresses   = &Shortage{"eep-stream's machine has no local port or address for a connection; " +
		"widen net.ipv4.ip_local_port_range, or for an IPv6 endpoint give the machine an IPv6 address"}

	shortages = map[syscall.Errno]*Shortage{
		syscall.EMFILE: shortOfFiles, syscall.ENFILE: shortOfSystemFiles,
		syscall.ENOBUFS: shortOfMemory, syscall.ENOMEM: shortOfMemory,
		syscall.EADDRNOTAVAIL: shortOfAddresses,
	}
)

// ShortageOf returns the shortage that made a request fail, or nil.
func ShortageOf(err error) *Shortage {
	if shortage, ok := errors.AsType[*Shortage](err); ok {
		return shortage
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return shortages[errno]
}

// shortageBehind is ShortageOf for a dial that has just failed.
func shortageBehind(err error) *Shortage {
	lookup, ok := errors.AsType[*net.DNSError](err)
	if !ok {
		return ShortageOf(err)
	}
	// A resolver keeps only the text of its cause.
	for errno, shortage := range shortages {
		if strings.HasSuffix(lookup.Err, errno.Error()) {
			return shortage
		}
	}
	// Or it hides the cause: one that cannot open its own files says that there is no such host.
	probe, err := os.Open(os.DevNull)
	if err == nil {
		_ = probe.Close()
	}
	return ShortageOf(err)
}

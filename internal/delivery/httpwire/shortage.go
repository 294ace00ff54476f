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
	shortOfPorts       = &Shortage{"eep-stream's machine has no local port for a connection; widen net.ipv4.ip_local_port_range"}

	shortages = map[syscall.Errno]*Shortage{
		syscall.EMFILE: shortOfFiles, syscall.ENFILE: shortOfSystemFiles,
		syscall.ENOBUFS: shortOfMemory, syscall.ENOMEM: shortOfMemory,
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
func shortageBehind(err error, hasSource func(*net.TCPAddr) bool) *Shortage {
	// The system says the same when its ports are used up as when it can never reach the address,
	// such as an IPv6 one without IPv6. That is the endpoint's failure, or it would be tried for ever.
	if op, ok := errors.AsType[*net.OpError](err); ok && errors.Is(op, syscall.EADDRNOTAVAIL) {
		if to, ok := op.Addr.(*net.TCPAddr); ok && hasSource(to) {
			return shortOfPorts
		}
	}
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

// hasSourceFor reports whether this machine has an address from which to reach another. It sends nothing,
// and needs no TCP port.
func hasSourceFor(to *net.TCPAddr) bool {
	probe, err := net.DialUDP("udp", nil, (*net.UDPAddr)(to))
	if err == nil {
		_ = probe.Close()
	}
	return err == nil || ShortageOf(err) != nil
}

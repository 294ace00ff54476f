//go:build !unix

package httpwire

import "net"

// descriptor is never made on these systems, where a socket manages with deadlines alone.
type descriptor struct {
	readNow, writeNow func([]byte) (int, error)
}

func descriptorOf(net.Conn) *descriptor { return nil }

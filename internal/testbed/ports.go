package testbed

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"syscall"
)

// The range is below the ports that the kernel hands to outgoing connections,
// so none of those takes an address between its choice and its use, or while its broker is stopped.
const (
	firstPort = 12000
	portCount = 20000
)

var (
	portOrigin = rand.Int64N(portCount)
	portsTried atomic.Int64
)

// FreeAddrs returns loopback addresses on which nothing listens, for other processes to listen on.
func FreeAddrs(n int) ([]string, error) {
	var addrs []string
	for range portCount {
		addr := fmt.Sprintf("127.0.0.1:%d", firstPort+(portOrigin+portsTried.Add(1))%portCount)
		if !free(addr) {
			continue
		}
		if addrs = append(addrs, addr); len(addrs) == n {
			return addrs, nil
		}
	}
	return nil, errors.New("no free port on 127.0.0.1")
}

func free(addr string) bool {
	// A child forked meanwhile would inherit the listener, and keep the port taken until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return false
	}
	return listener.Close() == nil
}

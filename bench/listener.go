package main

import (
	"net"
	"sync/atomic"
)

// counts are the receiver's connections and the bytes written to them.
type counts struct{ accepted, written atomic.Int64 }

// countingListener sits below TLS, so that those bytes can be subtracted from all that a contender read.
type countingListener struct {
	net.Listener
	*counts
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.accepted.Add(1)
	return countingConn{conn, &l.written}, nil
}

type countingConn struct {
	net.Conn
	written *atomic.Int64
}

func (c countingConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	c.written.Add(int64(n))
	return n, err
}

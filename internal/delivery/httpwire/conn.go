package httpwire

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// conn is a connection that carries one request at a time.
type conn struct {
	origin Origin
	socket *socket
	// stream is the socket, or TLS on top of it.
	stream  net.Conn
	replies replyReader
	// heard is not nil while a goroutine is reading the reply's head, or has read it for awaitHead.
	heard chan struct{}
	head  replyHead
	err   error
	// These are made once, since making a method value allocates.
	abort, onBlocked func()

	// The rest belongs to the pool. idleSince is zero until the first reply.
	idleSince    time.Time
	older, newer *conn // among all idle connections
	below, above *conn // among those of one origin
}

func newConn(origin Origin, s *socket, stream net.Conn) *conn {
	c := &conn{origin: origin, socket: s, stream: stream}
	c.replies.init(stream)
	c.abort, c.onBlocked = func() { _ = s.Close() }, c.listen
	return c
}

// quiet reports, without waiting, whether the server has neither closed an idle connection nor sent
// anything over it. Reading through TLS also finds what that has buffered, and skips its own messages.
func (c *conn) quiet() bool {
	c.replies.begin()
	c.socket.nonBlocking = true
	err := c.replies.await()
	c.socket.nonBlocking = false
	return errors.Is(err, os.ErrDeadlineExceeded) && !c.socket.spoiled
}

// retire closes an idle connection, and sends TLS's close_notify if that needs no waiting.
func (c *conn) retire() {
	c.socket.nonBlocking = true
	_ = c.stream.Close()
}

// write listens for a reply only if the socket takes no more: the server may have answered and stopped reading.
func (c *conn) write(r Request) error {
	c.socket.onBlocked = c.onBlocked
	var w io.Writer = c.stream
	if _, secure := c.stream.(*tls.Conn); secure {
		w = corkedWriter{c}
	}
	err := r.Write(w)
	if c.heard == nil {
		c.socket.onBlocked = nil
	}
	return err
}

// listen reads the reply's head on another goroutine, and then ends a write that is still going on.
// After a 2xx the write goes on: the server may acknowledge first and read later, and gets no second chance.
func (c *conn) listen() {
	heard := make(chan struct{})
	c.heard = heard
	go func() {
		defer close(heard)
		c.head, c.err = c.replies.readHead()
		if c.head.StatusCode/100 != 2 {
			_ = c.socket.SetWriteDeadline(time.Now())
		}
	}()
}

func (c *conn) awaitHead() (replyHead, error) {
	if c.heard == nil {
		return c.replies.readHead()
	}
	<-c.heard
	head, err := c.head, c.err
	c.heard, c.head, c.err = nil, replyHead{}, nil
	return head, err
}

package httpwire

import (
	"crypto/tls"
	"net"
	"sync"
)

const (
	// tlsRecordBytes is the most that one TLS record holds.
	tlsRecordBytes = 16 << 10
	// corkBytes is how much is encrypted before it is sent.
	corkBytes = 8 * tlsRecordBytes
)

var corks = sync.Pool{New: func() any { return new([corkBytes + corkBytes/64]byte) }}

// cork lies under TLS and gathers its records, each of which would otherwise be a system call and a packet.
type cork struct {
	net.Conn

	// mu keeps the records in order when a reader, too, makes TLS write.
	mu sync.Mutex
	// gathered is nil while records pass straight through.
	gathered []byte
}

func (c *cork) Write(records []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered == nil {
		return c.Conn.Write(records)
	}
	c.gathered = append(c.gathered, records...)
	return len(records), nil
}

// writeThrough writes to the TLS connection that lies on c, and sends its records together.
func (c *cork) writeThrough(stream *tls.Conn, p []byte) (int, error) {
	buffer, _ := corks.Get().(*[corkBytes + corkBytes/64]byte)
	defer corks.Put(buffer)
	c.mu.Lock()
	c.gathered = buffer[:0]
	c.mu.Unlock()

	_, err := stream.Write(p)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		_, err = c.Conn.Write(c.gathered)
	}
	if c.gathered = nil; err != nil {
		return 0, err
	}
	return len(p), nil
}

// corkedWriter is what a request is written to over TLS.
type corkedWriter struct{ c *conn }

func (w corkedWriter) Write(p []byte) (written int, err error) {
	stream, _ := w.c.stream.(*tls.Conn)
	under, _ := stream.NetConn().(*cork)
	// Once a goroutine listens, TLS may be renegotiating, and its records must not be held back.
	for len(p)-written > tlsRecordBytes && w.c.heard == nil {
		n, err := under.writeThrough(stream, p[written:min(len(p), written+corkBytes)])
		if written += n; err != nil || written == len(p) {
			return written, err
		}
	}
	n, err := stream.Write(p[written:])
	return written + n, err
}

package logio

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// franz-go allocates each response anew, and one slow partition would keep all of it in memory. So a Fetcher's
// connections read each partition's batches into a buffer of their own, which is used again, and give
// franz-go the response with a ticket for that buffer in their place.

const (
	ticketSize = 8
	// The size and the correlation id, which every response begins with.
	frameFront = 8
)

var (
	errMalformedAnswer = errors.New("the broker's answer to a fetch is malformed")
	errNoTicket        = errors.New("the connection was closed as its answer was taken")
)

// shelf keeps the buffers whose tickets are on their way through franz-go.
type shelf struct {
	mu      sync.Mutex
	last    uint64
	buffers map[uint64]*buffer
}

func (s *shelf) put(b *buffer) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffers == nil {
		s.buffers = make(map[uint64]*buffer)
	}
	s.last++
	s.buffers[s.last] = b
	return s.last
}

// take returns nil if the ticket has been used.
func (s *shelf) take(ticket uint64) *buffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.buffers[ticket]
	delete(s.buffers, ticket)
	return b
}

// redeem puts the batches back into the answer, and returns their memory.
func (s *shelf) redeem(answer *kmsg.FetchResponseTopicPartition) (*buffer, error) {
	if len(answer.RecordBatches) == 0 {
		return nil, nil
	}
	var b *buffer
	if len(answer.RecordBatches) == ticketSize {
		b = s.take(binary.BigEndian.Uint64(answer.RecordBatches))
	}
	if b == nil {
		return nil, errNoTicket
	}
	answer.RecordBatches = b.bytes
	return b, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// options returns opts, which cl was made with, for a client whose connections use the shelf.
func (s *shelf) options(cl *kgo.Client, opts []kgo.Opt) []kgo.Opt {
	// The client's own dialer has the TLS settings in it.
	dial, _ := cl.OptValue(kgo.Dialer).(dialFunc)
	mostBytes, _ := cl.OptValue(kgo.BrokerMaxReadBytes).(int32)
	return append(slices.Clip(opts), kgo.DialTLSConfig(nil), kgo.Dialer(s.dialer(dial, int(mostBytes))))
}

func hooksOf(cl *kgo.Client) []kgo.Hook {
	hooks, _ := cl.OptValue(kgo.WithHooks).([]kgo.Hook)
	return hooks
}

// countRead tells the clients' hooks of the bytes that went past franz-go. They belong to no request of their own.
func countRead(hooks []kgo.Hook, broker int32, bytes int) {
	const noKey = -1
	for _, hook := range hooks {
		if h, ok := hook.(kgo.HookBrokerE2E); ok && bytes > 0 {
			h.OnBrokerE2E(kgo.BrokerMetadata{NodeID: broker}, noKey, kgo.BrokerE2E{BytesRead: bytes})
		}
	}
}

// dialer returns dial with connections that use the shelf, for responses of up to mostBytes.
func (s *shelf) dialer(dial dialFunc, mostBytes int) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &divertingConn{Conn: conn, in: bufio.NewReaderSize(conn, 16<<10), shelf: s, mostBytes: mostBytes}, nil
	}
}

// divertingConn passes everything through but the answers to fetches. It relies on a line having
// one request open at a time, which is written with one call.
type divertingConn struct {
	net.Conn
	in        *bufio.Reader
	shelf     *shelf
	mostBytes int
	// open is the version and the correlation id of the fetch that waits for its answer, or 0.
	open           atomic.Uint64
	answer, unread []byte

	mu      sync.Mutex
	tickets []uint64
	closed  bool
}

func (c *divertingConn) Write(p []byte) (int, error) {
	const keyAt, versionAt, correlationAt = 4, 6, 8
	if len(p) >= correlationAt+4 && kmsg.Key(binary.BigEndian.Uint16(p[keyAt:])) == kmsg.Fetch {
		c.open.Store(uint64(binary.BigEndian.Uint16(p[versionAt:]))<<32 | uint64(binary.BigEndian.Uint32(p[correlationAt:])))
	}
	return c.Conn.Write(p)
}

func (c *divertingConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if _, err := c.in.Peek(1); err != nil {
			return 0, err
		}
		if err := c.divert(); err != nil {
			return 0, err
		}
	}
	if len(c.unread) == 0 {
		return c.in.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// divert reads the answer to the open fetch, if any. What is not that answer is left for franz-go to refuse.
func (c *divertingConn) divert() error {
	open := c.open.Swap(0)
	if open == 0 {
		return nil
	}
	front, err := c.in.Peek(frameFront)
	if err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(front))
	if size > int64(c.mostBytes) || binary.BigEndian.Uint32(front[4:]) != uint32(open) {
		return nil
	}
	r := answerReader{in: c.in, left: 4 + int(size), out: c.answer[:0], version: int16(open >> 32), shelf: c.shelf}
	r.read()
	c.keepTickets(r.tickets, false)
	if r.err != nil {
		return r.err
	}
	binary.BigEndian.PutUint32(r.out, uint32(len(r.out)-4))
	c.answer, c.unread = r.out, r.out
	return nil
}

func (c *divertingConn) Close() error {
	c.keepTickets(nil, true)
	return c.Conn.Close()
}

// keepTickets frees what was not taken of the answer before, as when its request was given up.
func (c *divertingConn) keepTickets(tickets []uint64, closing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.tickets
	if c.tickets, c.closed = tickets, c.closed || closing; c.closed {
		old, c.tickets = append(old, tickets...), nil
	}
	for _, ticket := range old {
		c.shelf.take(ticket).release()
	}
}

// answerReader copies a fetch response from in to out, but for the record batches.
// It understands only enough to find those. After an error it reads nothing more.
type answerReader struct {
	in      *bufio.Reader
	left    int
	out     []byte
	version int16
	shelf   *shelf
	tickets []uint64
	err     error
}

func (r *answerReader) flexible() bool { return r.version >= 12 }

func (r *answerReader) read() {
	r.copy(frameFront)
	r.tags()
	r.copy(4)        // throttle time
	r.copyFrom(7, 6) // error code and session id
	for topics := r.length(4); topics > 0 && r.err == nil; topics-- {
		if r.version > lastVersionByName {
			r.copy(16)
		} else {
			r.copy(r.length(2))
		}
		for partitions := r.length(4); partitions > 0 && r.err == nil; partitions-- {
			r.partition()
		}
		r.tags()
	}
	r.copy(r.left)
}

func (r *answerReader) partition() {
	r.copy(14)       // number, error code and high watermark
	r.copyFrom(4, 8) // last stable offset
	r.copyFrom(5, 8) // log start
	if r.version >= 4 {
		for aborted := r.length(4); aborted > 0 && r.err == nil; aborted-- {
			r.copy(16)
			r.tags()
		}
	}
	r.copyFrom(11, 4) // preferred replica
	lengthAt := len(r.out)
	if n := r.length(4); n > 0 && r.spend(n) {
		b := looseBuffer(n)
		_, r.err = io.ReadFull(r.in, b.bytes)
		r.tickets = append(r.tickets, r.shelf.put(b))
		if r.flexible() {
			r.out = append(r.out[:lengthAt], ticketSize+1)
		} else {
			r.out = binary.BigEndian.AppendUint32(r.out[:lengthAt], ticketSize)
		}
		r.out = binary.BigEndian.AppendUint64(r.out, r.tickets[len(r.tickets)-1])
	}
	r.tags()
}

func (r *answerReader) spend(n int) bool {
	if r.err == nil && (n < 0 || n > r.left) {
		r.err = errMalformedAnswer
	}
	r.left -= n
	return r.err == nil
}

// copy returns the n bytes that it copied, or nil.
func (r *answerReader) copy(n int) []byte {
	if !r.spend(n) {
		return nil
	}
	at := len(r.out)
	r.out = append(r.out, make([]byte, n)...)
	if _, r.err = io.ReadFull(r.in, r.out[at:]); r.err != nil {
		return nil
	}
	return r.out[at:]
}

// copyFrom copies a field that the response has from that version on.
func (r *answerReader) copyFrom(version int16, n int) {
	if r.version >= version {
		r.copy(n)
	}
}

// length reads that of a string, an array or bytes, which before the flexible versions takes width bytes. Null is 0.
func (r *answerReader) length(width int) int {
	if r.flexible() {
		return max(r.uvarint()-1, 0)
	}
	switch b := r.copy(width); len(b) {
	case 2:
		return max(int(int16(binary.BigEndian.Uint16(b))), 0)
	case 4:
		return max(int(int32At(b, 0)), 0)
	}
	return 0
}

func (r *answerReader) uvarint() (value int) {
	for shift := 0; shift < 35; shift += 7 {
		b := r.copy(1)
		if b == nil {
			return 0
		}
		if value |= int(b[0]&0x7f) << shift; b[0] < 0x80 {
			return value
		}
	}
	r.err = errMalformedAnswer
	return 0
}

func (r *answerReader) tags() {
	if !r.flexible() {
		return
	}
	for tags := r.uvarint(); tags > 0 && r.err == nil; tags-- {
		r.uvarint()
		r.copy(r.uvarint())
	}
}

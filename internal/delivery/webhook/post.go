package webhook

import (
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	// maxCopiedBody is the size up to which a body is copied out of its events before there is a
	// connection. Thousands of such copies are still small.
	maxCopiedBody = 4 << 10
	// maxGatheredBody is the size up to which a body is gathered once, and goes in one write with its head.
	maxGatheredBody = 124 << 10
	// chunkBytes is how much of a larger body is signed or written at a time.
	chunkBytes = 60 << 10
	// lastFieldsBytes is room for the fields that need the body: its length, and up to four signatures.
	lastFieldsBytes = 256
	maxKeptFields   = 4 << 10
)

// content gives a body from its start each time that it is opened.
type content interface {
	open() io.Reader
	// sizeHint is the body's length or somewhat more. It only picks a buffer.
	sizeHint() int
}

// post is one attempt at a batch, as an httpwire.Request.
type post struct {
	to        *destination
	id        string
	timestamp []byte
	// fields are those that depend on the batch but not on its body.
	fields []byte

	content   content // nil once the events have been let go of
	envelopes envelopes
	consumed  bool
	written   func()

	buffer *buffer
	// copied is the whole of a small request, in buffer.
	copied []byte
}

var posts = sync.Pool{New: func() any { return new(post) }}

func newPost(to *destination, b outbound.Batch, id string, now time.Time, bearer *token, written func()) *post {
	p := posts.Get().(*post)
	p.to, p.id, p.written = to, id, written
	p.timestamp = strconv.AppendInt(p.timestamp, now.Unix(), 10)
	p.format(b)
	p.fields = bearer.appendField(p.fields)
	p.fields = appendField(append(append(p.fields, "webhook-id: "...), id...), "\r\nwebhook-timestamp: ", p.timestamp)
	if p.content.sizeHint() <= maxCopiedBody {
		if request, whole := p.compose(); whole {
			p.copied, p.consumed = request, true
			p.releaseEvents()
		} else {
			p.releaseBuffer()
		}
	}
	return p
}

// compose signs the body, and returns the whole request if that fits a buffer, or else its head.
func (p *post) compose() (request []byte, whole bool) {
	headRoom, bodyRoom := len(p.to.start)+len(p.fields)+lastFieldsBytes, p.content.sizeHint()+1
	if bodyRoom > maxGatheredBody+1 {
		bodyRoom = chunkBytes
	}
	p.buffer = takeBuffer(headRoom + bodyRoom)
	chunk := p.buffer.bytes[headRoom:]

	signer := p.to.takeSigner()
	signer.Start(p.id, p.timestamp)
	body, length := p.content.open(), 0
	for n := len(chunk); n == len(chunk); length += n {
		n, _ = io.ReadFull(body, chunk) // content is in memory and was checked, so the only error is its end
		signer.Add(chunk[:n])
	}
	head := append(append(p.buffer.bytes[:0:headRoom], p.to.start...), p.fields...)
	head = signer.AppendHeader(append(head, "webhook-signature: "...))
	p.to.spare.Store(signer)
	head = append(strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(length), 10), "\r\n\r\n"...)
	if length >= len(chunk) {
		return head, false
	}
	request = p.buffer.bytes[headRoom-len(head) : headRoom+length]
	copy(request, head)
	return request, true
}

// Write holds a large buffer only while it writes, and not while the request waits for a connection or a reply.
func (p *post) Write(w io.Writer) error {
	if p.copied != nil {
		_, err := w.Write(p.copied)
		return err
	}
	defer p.releaseBuffer()
	request, whole := p.compose()
	_, err := w.Write(request)
	if !whole {
		chunk := p.buffer.bytes
		for body, n := p.content.open(), len(chunk); err == nil && n == len(chunk); {
			if n, _ = io.ReadFull(body, chunk); n > 0 {
				_, err = w.Write(chunk[:n])
			}
		}
	}
	p.consumed = err == nil
	return err
}

func (p *post) Release() {
	p.releaseEvents()
	p.releaseBuffer()
}

func (p *post) releaseEvents() {
	p.content, p.envelopes = nil, envelopes{}
	if written := p.written; written != nil && p.consumed {
		p.written = nil
		written()
	}
}

func (p *post) releaseBuffer() {
	if p.buffer != nil {
		p.buffer.release()
		p.buffer, p.copied = nil, nil
	}
}

func (p *post) close() {
	p.Release()
	if cap(p.fields) <= maxKeptFields {
		*p = post{timestamp: p.timestamp[:0], fields: p.fields[:0]}
		posts.Put(p)
	}
}

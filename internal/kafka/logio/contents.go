package logio

import (
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
)

// These two end a chunk, and leave the decoder where it can go on.
var (
	errChunkFull = errors.New("the chunk is full")
	errNoMemory  = errors.New("the memory for decompressing is in use")
)

// contents yields the bytes of a batch's records. Those of a compressed batch pass through one
// buffer, which grows only for a record that is longer.
type contents struct {
	claim claim
	// unread lies in the fetch, or is the end of what has been written to out.
	unread []byte
	// lent means that the chunk has records, which may point into out: nothing in it may move.
	lent bool

	out *buffer
	// free is the empty slice at which the next batch's bytes go.
	free       []byte
	compressed bool
	// stream is nil once it has given all that it has.
	stream *decompressor
	window int
}

// open starts on a batch's data. more is how much of the fetch is left, which sizes the buffer.
func (c *contents) open(codec int, data []byte, more int) (err error) {
	if codec == codecNone {
		c.unread = data
		return nil
	}
	const usualRatio = 8
	size, window := min(usualRatio*more, chunkBytes), 0
	whole := codec == codecSnappy && !isXerial(data)
	need := 1
	if whole {
		need, err = snappySize(data)
	} else {
		window, err = windowOf(codec, data)
	}
	if err != nil {
		return err
	}
	c.unread = c.free
	if err := c.makeRoom(need, max(need, size), window); err != nil {
		return err
	}
	c.compressed = true
	if whole {
		if _, err := s2.Decode(c.unread[:need], data); err != nil {
			return undecompressable(err)
		}
		c.unread = c.unread[:need]
		return nil
	}
	if c.stream, err = newDecompressor(codec, data, window); err != nil {
		return err
	}
	c.window = window
	return c.fill()
}

// makeRoom sees to it that unread can grow to need bytes. If that takes a new buffer, it has size bytes.
func (c *contents) makeRoom(need, size, window int) error {
	grow := c.out == nil || cap(c.out.bytes) < need
	if !grow {
		size = cap(c.out.bytes)
	}
	total := int64(bufferSize(size) + window)
	if c.lent && (grow || cap(c.unread) < need || total > c.claim.known) {
		return errChunkFull
	}
	if !c.claim.reserve(total) {
		return errNoMemory
	}
	if grow || cap(c.unread) < need {
		old := c.out
		if grow {
			c.out = newBuffer(size)
			defer old.release()
		}
		c.unread = append(c.out.bytes[:0], c.unread...)
	}
	return nil
}

// extend reads on until unread has need bytes or the batch has no more.
func (c *contents) extend(need int) error {
	if err := c.makeRoom(need, need, c.window); err != nil {
		return err
	}
	return c.fill()
}

// fill reads as far as the buffer goes, so that most batches give up their decompressor at once.
func (c *contents) fill() error {
	for c.stream != nil && len(c.unread) < cap(c.unread) {
		n, err := c.stream.Read(c.unread[len(c.unread):cap(c.unread)])
		c.unread = c.unread[:len(c.unread)+n]
		if errors.Is(err, io.EOF) {
			c.endStream()
		} else if err != nil {
			return undecompressable(err)
		}
	}
	return nil
}

// cutOut takes n bytes out of the contents at that place in unread, and fills unread again.
func (c *contents) cutOut(at, n int) error {
	for {
		cut := min(n, len(c.unread)-at)
		c.unread, n = append(c.unread[:at], c.unread[at+cut:]...), n-cut
		if n > 0 && c.stream == nil {
			return errShortRecord
		}
		if err := c.fill(); err != nil || n == 0 {
			return err
		}
	}
}

func (c *contents) endStream() {
	if c.stream != nil {
		c.stream.release(c.window)
		c.stream, c.window = nil, 0
	}
}

// close ends the batch. What was lent stays valid.
func (c *contents) close() {
	c.endStream()
	if c.compressed {
		c.free = c.unread[len(c.unread):]
	}
	c.unread, c.compressed = nil, false
}

// settle gives back what was claimed for decompressors that have ended.
func (c *contents) settle() {
	if c.out != nil {
		c.claim.shrink(int64(cap(c.out.bytes) + c.window))
	}
}

// release gives back all memory.
func (c *contents) release() {
	c.close()
	c.out.release()
	c.out, c.free = nil, nil
	c.claim.shrink(0)
}

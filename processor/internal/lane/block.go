package lane

import (
	"encoding/binary"
	"math/bits"
	"sync"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// Pool counts the memory of one part of a partition's buffer.
type Pool struct{ Used int64 }

const (
	blockOverhead = 128
	// A pointer in a slice that may have doubled.
	holdOverhead = 16
	// An index entry ends in the event's offset and the lengths of its envelope and its id.
	trailerBytes = 8 + 4 + 4
	// hasOrigin, in the id's length, means that the entry starts with an origin and then the length of that.
	hasOrigin         = 1 << 31
	originLengthBytes = 4
)

// block holds the copies of events that wait, so that they do not pin the fetch they came in. It is
// either one event, held once for any number of lanes, or one lane's own part of a batch's body.
//
// The envelopes lie at the front, with commas between them as in the body. An index with their ids
// grows down from the back. Sending a batch thus reads a few long runs, and not a place for each event.
type block struct {
	bytes []byte
	// bytes[front:back] is free.
	front, back int

	first, last int64
	// read and produced are those of the first event.
	read, produced Time
	envelopeBytes  int64
	// weight is what the events would take in blocks of their own.
	weight int64
	events int32

	holders int32
	pool    *Pool
	// own means that one lane holds it, and may add to it.
	own bool
	// lent means that a request or a reloaded batch, which holders does not count, may still read it.
	lent bool
}

// spare holds released blocks by size, with eight sizes to each doubling. Allocating and
// collecting a copy of every event would otherwise be the largest cost of delivering it.
var spare [8 * 12]sync.Pool

const (
	smallestSpare = 128
	largestSpare  = 256 << 10
)

// sizeClass rounds a size of at most largestSpare up to one of those in spare.
func sizeClass(size int) (class, rounded int) {
	size = max(size, smallestSpare)
	shift := bits.Len(uint(size-1)) - 4
	steps := (size-1)>>shift + 1
	return 8*(shift-3) + steps - 16, steps << shift
}

// newBlock returns a block of at least that size which holds the event.
// It is charged to the event's pool for as long as any lane holds it.
func newBlock(e *Event, size int, own bool) *block {
	var b *block
	if size <= largestSpare {
		var class int
		class, size = sizeClass(size)
		b, _ = spare[class].Get().(*block)
	}
	if b == nil {
		b = &block{bytes: make([]byte, size)}
	}
	b.front, b.back, b.events, b.envelopeBytes, b.weight = 0, len(b.bytes), 0, 0, 0
	b.first, b.read, b.produced, b.pool, b.own = e.Offset, e.Read, e.Produced, e.Pool, own
	b.add(e)
	return b
}

func (b *block) fits(e *Event) bool { return b.own && b.pool == e.Pool && e.size() <= b.back-b.front }

func (b *block) add(e *Event) {
	b.front += copy(b.bytes[b.front:], e.Envelope)
	b.bytes[b.front] = ','
	b.front++

	b.back -= len(e.ID) + trailerBytes
	entry := b.bytes[b.back:]
	trailer := entry[copy(entry, e.ID):][:trailerBytes]
	binary.LittleEndian.PutUint64(trailer, uint64(e.Offset))
	binary.LittleEndian.PutUint32(trailer[8:], uint32(len(e.Envelope)))
	binary.LittleEndian.PutUint32(trailer[12:], uint32(len(e.ID)))
	if len(e.Origin) > 0 {
		binary.LittleEndian.PutUint32(trailer[12:], uint32(len(e.ID))|hasOrigin)
		b.back -= len(e.Origin) + originLengthBytes
		entry = b.bytes[b.back:]
		binary.LittleEndian.PutUint32(entry[copy(entry, e.Origin):], uint32(len(e.Origin)))
	}

	b.last = e.Offset
	b.events++
	b.envelopeBytes += int64(len(e.Envelope))
	b.weight += e.weight()
}

func (b *block) appendEvents(events []outbound.Event) []outbound.Event {
	for front, back := 0, len(b.bytes); back > b.back; {
		back -= trailerBytes
		trailer := b.bytes[back:][:trailerBytes]
		envelopeEnd := front + int(binary.LittleEndian.Uint32(trailer[8:]))
		idLength := binary.LittleEndian.Uint32(trailer[12:])
		idStart := back - int(idLength&^hasOrigin)
		events = append(events, outbound.Event{
			Offset: int64(binary.LittleEndian.Uint64(trailer)),
			ID:     b.bytes[idStart:back], Envelope: b.bytes[front:envelopeEnd], Follows: front > 0,
		})
		front, back = envelopeEnd+1, idStart
		if idLength&hasOrigin != 0 {
			end := back - originLengthBytes
			back = end - int(binary.LittleEndian.Uint32(b.bytes[end:]))
			events[len(events)-1].Origin = b.bytes[back:end]
		}
	}
	return events
}

func (b *block) memory() int64 { return int64(len(b.bytes)) + blockOverhead }

func (b *block) hold() {
	if b.holders == 0 {
		b.pool.Used += b.memory()
	}
	b.holders++
	b.pool.Used += holdOverhead
}

// release must be the holder's last use of the block.
func (b *block) release() {
	b.holders--
	b.pool.Used -= holdOverhead
	if b.holders > 0 {
		return
	}
	b.pool.Used -= b.memory()
	if !b.lent && len(b.bytes) <= largestSpare {
		class, _ := sizeClass(len(b.bytes))
		spare[class].Put(b)
	}
}

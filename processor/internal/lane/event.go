package lane

import (
	"math/bits"
	"sync"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// Pool counts the memory of one part of a partition's buffer.
type Pool struct{ Used int64 }

const (
	eventOverhead = 128
	// A pointer in a slice that may have doubled.
	holdOverhead = 16
)

// Event is a selected event. It is held once, however many lanes wait to send it.
type Event struct {
	outbound.Event
	Read, Produced Time

	pool    *Pool
	holders int32
	// lent means that a request or a reloaded batch, which holders does not count, may still read it.
	lent bool
}

// spare holds released events by size, with eight sizes to each doubling. Allocating and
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

// NewEvent copies the envelope and the id, so that a waiting event does not pin the fetch it came in.
// It is charged to the pool for as long as any lane holds it.
func NewEvent(offset int64, id, envelope []byte, produced, read Time, pool *Pool) *Event {
	var e *Event
	size := len(envelope) + len(id)
	if size <= largestSpare {
		var class int
		class, size = sizeClass(size)
		e, _ = spare[class].Get().(*Event)
	}
	if e == nil {
		e = &Event{Event: outbound.Event{ID: make([]byte, 0, size)}}
	}
	// The id comes first, so its capacity is that of the whole copy.
	// Reslicing in place writes no pointer, which is costly while the collector runs.
	if len(e.ID) != len(id) || e.Envelope == nil {
		e.ID = e.ID[:len(id)]
		e.Envelope = e.ID[len(id):]
	}
	e.Envelope = e.Envelope[:len(envelope)]
	copy(e.ID, id)
	copy(e.Envelope, envelope)
	e.Offset, e.Read, e.Produced, e.pool = offset, read, produced, pool
	return e
}

func (e *Event) weight() int64 { return int64(cap(e.ID)) + eventOverhead }

func (e *Event) hold() {
	if e.holders == 0 {
		e.pool.Used += e.weight()
	}
	e.holders++
	e.pool.Used += holdOverhead
}

// release must be the holder's last use of the event.
func (e *Event) release() {
	e.holders--
	e.pool.Used -= holdOverhead
	if e.holders > 0 {
		return
	}
	e.pool.Used -= e.weight()
	if !e.lent && cap(e.ID) <= largestSpare {
		class, _ := sizeClass(cap(e.ID))
		spare[class].Put(e)
	}
}

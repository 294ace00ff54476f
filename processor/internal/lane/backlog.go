package lane

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// An event that more lanes select is copied once and shared.
const mostOwnCopies = 4

// Event is a selected event while it is being offered to the lanes. Its bytes are the reader's.
type Event struct {
	Offset         int64
	ID, Envelope   []byte
	Origin         outbound.Origin
	Read, Produced Time
	// Lanes is how many subscriptions select it.
	Lanes int
	// Pool is charged for its copies, and has Room left.
	Pool *Pool
	Room int64

	shared *block
}

// Shaped returns the event with another body and origin, for that many lanes.
func (e *Event) Shaped(body []byte, origin outbound.Origin, lanes int, room int64) Event {
	return Event{
		Offset: e.Offset, ID: e.ID, Envelope: body, Origin: origin, Read: e.Read, Produced: e.Produced, Lanes: lanes, Pool: e.Pool, Room: room,
	}
}

// size is what the event takes of a block.
func (e *Event) size() int {
	size := len(e.Envelope) + len(",") + len(e.ID) + trailerBytes
	if len(e.Origin) > 0 {
		size += len(e.Origin) + originLengthBytes
	}
	return size
}

func (e *Event) weight() int64 { return int64(e.size()) + blockOverhead }

func (e *Event) sharedBlock() *block {
	if e.shared == nil {
		e.shared = newBlock(e, e.size(), false)
	}
	return e.shared
}

// worthOwnCopy reports whether each lane should write the event into its next body now, while the
// bytes are in the CPU's cache.
func (e *Event) worthOwnCopy() bool {
	copies := int64(e.Lanes) * int64(e.size())
	return e.Lanes <= mostOwnCopies && copies <= min(e.Room, largestSpare/2)
}

// backlog is the events that are in no batch yet. Batches are as full as the limits allow, so it is known
// where each will end, and no block reaches over such an end.
type backlog struct {
	blocks []*block
	weight int64
	// last is what there is of the last batch to come.
	last fill
	// several means that more than one batch is to come.
	several bool
}

type fill struct {
	events        int
	envelopeBytes int64
}

func (f fill) plus(events int, envelopeBytes int64) fill {
	return fill{f.events + events, f.envelopeBytes + envelopeBytes}
}

func (f fill) within(limits *outbound.Limits) bool { return limits.Allows(f.events, f.envelopeBytes) }

func (q *backlog) empty() bool { return len(q.blocks) == 0 }

// filled reports whether the first batch to come can take no more.
func (q *backlog) filled(limits *outbound.Limits) bool {
	return q.several || limits.Filled(q.last.events, q.last.envelopeBytes)
}

func (q *backlog) add(e *Event, limits *outbound.Limits) {
	q.count(1, int64(len(e.Envelope)), limits)
	q.weight += e.weight()
	var b *block
	switch {
	case limits.Events == 1 || !e.worthOwnCopy():
		b = e.sharedBlock()
	case q.last.events > 1 && q.blocks[len(q.blocks)-1].fits(e):
		q.blocks[len(q.blocks)-1].add(e)
		return
	default:
		b = newBlock(e, q.nextBlockSize(e, limits), true)
	}
	if q.blocks == nil {
		q.blocks = make([]*block, 0, min(limits.Events, 8))
	}
	b.hold()
	q.blocks = append(q.blocks, b)
}

func (q *backlog) count(events int, envelopeBytes int64, limits *outbound.Limits) {
	if q.last = q.last.plus(events, envelopeBytes); !q.last.within(limits) {
		q.last, q.several = fill{events, envelopeBytes}, true
	}
}

// nextBlockSize doubles the room of the batch that the event was counted in, up to what that will
// need. So nothing is copied twice, and a batch that stays short wastes little.
func (q *backlog) nextBlockSize(e *Event, limits *outbound.Limits) int {
	have := int64(q.last.events)
	index := int64(e.size() - len(e.Envelope))
	usual := q.last.envelopeBytes/have + index
	toCome := min(int64(limits.Events)-have, (limits.BodyBytes-q.last.envelopeBytes)/usual+1)
	more := min(have*usual, toCome*(usual+usual/16), e.Room/(2*mostOwnCopies))
	return min(e.size()+int(max(more, 0)), largestSpare)
}

// cut takes out the first batch to come.
func (q *backlog) cut(limits *outbound.Limits) (blocks []*block, weight int64) {
	if !q.several {
		blocks, weight = q.blocks, q.weight
		*q = backlog{}
		return blocks, weight
	}
	n := q.batchLength(limits)
	blocks = slices.Clone(q.blocks[:n])
	for _, b := range blocks {
		weight += b.weight
	}
	clear(q.blocks[:n])
	q.blocks, q.weight = q.blocks[n:], q.weight-weight
	q.several = q.batchLength(limits) < len(q.blocks)
	return blocks, weight
}

// batchLength counts the blocks of the first batch to come.
func (q *backlog) batchLength(limits *outbound.Limits) int {
	var f fill
	for i, b := range q.blocks {
		if f = f.plus(int(b.events), b.envelopeBytes); !f.within(limits) {
			return i
		}
	}
	return len(q.blocks)
}

// keep drops all but the first n blocks.
func (q *backlog) keep(n int, limits *outbound.Limits) {
	for _, b := range q.blocks[n:] {
		b.release()
	}
	// Copying also frees the long array.
	*q = backlog{blocks: append([]*block(nil), q.blocks[:n]...)}
	for _, b := range q.blocks {
		q.count(int(b.events), b.envelopeBytes, limits)
		q.weight += b.weight
	}
}

package partition

import (
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

const (
	// After this many records the lanes send, and the table's lock is released for its writer.
	stepRecords = 256
)

var errTooManyHeaders = &event.Error{Code: event.CodeTooLarge, Reason: fmt.Sprintf("the record has over %d headers: produce it with fewer", fetched.MostHeaders)}

// ReadHead takes what it can from a chunk that begins at Head, and reports whether it took anything.
// If it does not, HeadWait says why.
func (m *Machine) ReadHead(chunk *fetched.Chunk, now time.Time) bool {
	from := chunk.From
	m.step(&m.buffer.head, chunk, now, func(v table.View) {
		m.head.Next = m.scan(v, &m.head, chunk, chunk.Next, lane.At(now))
		if chunk.From > from {
			m.base.LeaderEpoch, m.changed = chunk.LeaderEpoch, true
		}
	})
	return chunk.From > from
}

// ReadBehind is ReadHead for the catch-up reader. It skips what no lane waits for.
func (m *Machine) ReadBehind(chunk *fetched.Chunk, now time.Time) bool {
	from := chunk.From
	m.step(&m.buffer.catchUp, chunk, now, func(v table.View) {
		at, _ := m.catchUp.search(chunk.From)
		if !m.NeedsRead(chunk.From, chunk.Next) {
			chunk.SkipTo(chunk.Next)
			return
		}
		c := m.catchUp.cursors[at]
		chunk.SkipTo(c.Next)
		if reached := m.scan(v, c, chunk, min(chunk.Next, m.limit(at)), lane.At(now)); reached > c.Next {
			c.movedAt, m.changed = lane.At(now), true
			m.advance(at, reached)
		}
	})
	return chunk.From > from
}

func (m *Machine) step(pool *readerPool, chunk *fetched.Chunk, now time.Time, read func(table.View)) {
	// The table must know every filter from before the events, however long ago they arrived.
	arrived := now
	if !chunk.Arrived.IsZero() {
		arrived = chunk.Arrived
	}
	m.table.Read(func(v table.View) {
		m.follow(v)
		switch {
		case m.draining:
			pool.refused = stall.Handover
		case !v.Fresh(arrived):
			pool.refused = stall.TableBehind
		default:
			pool.refused = ""
			read(v)
		}
	})
	m.loading.owed = true
	m.sweepLoading(lane.At(now))
	m.settle(lane.At(now))
}

// scan routes the chunk's records below end to c's lanes, and returns how far it got.
func (m *Machine) scan(v table.View, c *cursor, chunk *fetched.Chunk, end int64, now lane.Time) int64 {
	pool, room := m.poolOf(c)
	if !pool.hasRoom(room) {
		pool.refused = stall.BufferFull
		return chunk.From
	}
	if len(chunk.Records) > 0 {
		// The head lists no members, so it matches every event.
		m.prefilter.Reset(c.selectors, chunk.Records[0].Value)
		m.among = c.appendFewEpochs(m.among[:0])
		m.gathering.noteRecord(len(chunk.Records[0].Value))
	}
	n, most := 0, stepRecords
	if c != &m.head && m.catchUp.step > 0 {
		most = m.catchUp.step
	}
	for ; n < len(chunk.Records) && chunk.Records[n].Offset < end; n++ {
		r := &chunk.Records[n]
		if pool.Used >= room {
			pool.markFull(now)
			pool.refused = stall.BufferFull
		} else if n < most {
			pool.refused = m.route(v, c, r, pool, room, now)
		}
		if pool.refused != "" || n == most {
			end = r.Offset
			break
		}
	}
	m.base.Seen = m.base.Seen.Add(checkpoint.Range{First: chunk.From, Last: end - 1})
	chunk.Records, chunk.From = chunk.Records[n:], end
	return end
}

// route is the hot path: one pass over the event, then only the lanes that selected it.
// If it gives a reason, it has done nothing, and the record must come again.
func (m *Machine) route(v table.View, c *cursor, r *event.Record, pool *readerPool, room int64, now lane.Time) stall.Reason {
	admitted := false
	if pool.large.size > 0 && pool.large.offset == r.Offset {
		if admitted = m.buffer.admitEvent(pool, room, pool.large.size); !admitted {
			return stall.BufferFull
		}
		pool.large.size = 0
	}

	var epochs []int64
	envelope, err := m.cfg.Decoder.Envelope(r)
	if len(r.Headers) > fetched.MostHeaders {
		envelope, err = nil, errTooManyHeaders
	}
	if m.cfg.Decoder.Adapted() {
		m.withhold(r.Offset)
	}
	seen := m.base.Seen.Contains(r.Offset)
	if envelope != nil && !seen {
		epochs, err = m.matcher.Match(envelope)
	} else if envelope != nil && m.prefilter.MayMatch(envelope) {
		epochs, err = m.matcher.MatchAmong(envelope, m.among)
	}
	switch size := int64(len(envelope)); {
	case err != nil:
		if !seen && !m.effects.DeadLetter(invalidLetter(r, envelope != nil, err)) {
			return stall.DeadLetters
		}
	case len(epochs) == 0:
	case !admitted && !m.buffer.admitEvent(pool, room, size):
		pool.large.offset, pool.large.size = r.Offset, size
		return stall.BufferFull
	default:
		m.offer(v, c, r, epochs, &lane.Event{
			Offset: r.Offset, ID: m.matcher.EventID(), Envelope: envelope, Read: now, Produced: lane.At(r.Time),
			Lanes: len(epochs), Pool: &pool.Pool, Room: room - pool.Used,
		})
	}
	if !seen {
		m.counts.add(envelope == nil && err == nil, len(epochs) > 0 && err == nil)
	}
	return ""
}

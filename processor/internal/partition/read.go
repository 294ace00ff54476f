package partition

import (
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// After this many records the lanes send, and the table's lock is released for its writer.
const stepRecords = 256

// ReadHead takes what it can from a chunk that begins at Head, and reports whether it took anything.
// It takes nothing while the buffer is full or the table is not fresh.
func (m *Machine) ReadHead(chunk *fetched.Chunk, now time.Time) bool {
	from := chunk.From
	m.step(now, func(v table.View) {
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
	m.step(now, func(v table.View) {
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

func (m *Machine) step(now time.Time, read func(table.View)) {
	m.table.Read(func(v table.View) {
		m.follow(v)
		if v.Fresh(now) && !m.draining {
			read(v)
		}
	})
	// Writing may have to wait for Kafka, and so is kept outside the table's lock.
	for _, letter := range m.letters {
		m.effects.DeadLetter(letter)
	}
	clear(m.letters)
	m.letters = m.letters[:0]
	m.touchLoading()
	m.settle(lane.At(now))
}

// touchLoading lets a reloaded batch complete even if the last offsets of its range hold no event for it.
func (m *Machine) touchLoading() {
	for _, l := range m.loading.lanes {
		m.touch(l)
	}
}

// scan routes the chunk's records below end to c's lanes, and returns how far it got.
func (m *Machine) scan(v table.View, c *cursor, chunk *fetched.Chunk, end int64, now lane.Time) int64 {
	pool, room := m.poolOf(c)
	if !pool.hasRoom(room) {
		return chunk.From
	}
	if len(chunk.Records) > 0 {
		// The head lists no members, so it matches every event.
		m.prefilter.Reset(c.selectors, chunk.Records[0].Value)
	}
	n := 0
	for ; n < len(chunk.Records) && chunk.Records[n].Offset < end; n++ {
		if n == stepRecords || pool.Used >= room {
			if pool.Used >= room {
				pool.markFull(now)
			}
			end = chunk.Records[n].Offset
			break
		}
		m.route(v, c, &chunk.Records[n], &pool.Pool, now)
	}
	m.base.Seen = m.base.Seen.Add(checkpoint.Range{First: chunk.From, Last: end - 1})
	chunk.Records, chunk.From = chunk.Records[n:], end
	return end
}

// route is the hot path: one pass over the event, then only the lanes that selected it.
func (m *Machine) route(v table.View, c *cursor, r *event.Record, pool *lane.Pool, now lane.Time) {
	var epochs []int64
	envelope, err := m.cfg.Decoder.Envelope(r)
	seen := m.base.Seen.Contains(r.Offset)
	if envelope != nil && (!seen || m.prefilter.MayMatch(envelope)) {
		epochs, err = m.matcher.Match(envelope)
	}
	if !seen {
		m.count(r, envelope, len(epochs), err)
	}
	if err != nil {
		return
	}

	var held *lane.Event
	for _, epoch := range epochs {
		l := m.lanes[epoch]
		if l == nil && c == &m.head {
			l = m.newLane(v.Route(epoch), checkpoint.Entry{Offset: r.Offset})
		}
		if l == nil || l.Cursor() != &c.Cursor {
			continue
		}
		m.touch(l)
		switch want, why := l.Offer(r.Offset); want {
		case lane.Keep:
			if held == nil {
				held = lane.NewEvent(r.Offset, m.matcher.EventID(), envelope, lane.At(r.Time), now, pool)
			}
			l.Take(held)
		case lane.DeadLetter:
			m.letters = append(m.letters, outbound.DeadLetter{Record: *r, Code: outbound.CodeExhausted, Reason: why, Subscription: l.Route().ID})
		case lane.Pass:
		}
	}
}

// count takes note of a record that is read for the first time.
func (m *Machine) count(r *event.Record, envelope []byte, matches int, err error) {
	m.counts.Read++
	switch {
	case err != nil:
		fault := &event.Error{Code: "invalid_event", Reason: err.Error()}
		errors.As(err, &fault)
		m.letters = append(m.letters, outbound.DeadLetter{Record: *r, Code: fault.Code, Reason: fault.Reason})
	case envelope == nil:
		m.counts.Skipped++
	case matches > 0:
		m.counts.Matched++
	}
}

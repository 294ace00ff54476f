package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// An event whose dead letter found no room is read again after this long.
const lettersRetryAfter = 500 * time.Millisecond

func (m *Machine) offer(v table.View, c *cursor, r *event.Record, epochs []int64, e *lane.Event) {
	used := e.Pool.Used
	if len(r.Headers) > 0 {
		m.shaping.origin = outbound.MakeOrigin(m.shaping.origin, 0, e.Envelope, r.Headers)
		e.Origin = m.shaping.origin
	}
	for _, epoch := range epochs {
		l := m.lanes[epoch]
		if l == nil && c == &m.head {
			l = m.newLane(v.Route(epoch), checkpoint.Entry{Offset: r.Offset})
		}
		if l == nil || l.Cursor() != &c.Cursor {
			continue
		}
		route, offered := l.Route(), e
		if route.Shape() != nil {
			// Only a lane that wants the event has it shaped, so the size is not known yet.
			offered = &lane.Event{Offset: e.Offset, Read: e.Read}
		}
		switch want, why := l.Offer(offered); want {
		case lane.Keep:
			if offered != e {
				m.shaping.takers = append(m.shaping.takers, taker{route.Shape(), route.Endpoint.Needs(), l})
				continue
			}
			if !l.Take(e) {
				continue
			}
		case lane.DeadLetter:
			// Only this lane waits for room, and not the others that the reader serves.
			if !m.effects.DeadLetter(outbound.DeadLetter{Record: *r, Code: outbound.CodeExhausted, Reason: why, Subscription: route.ID}) {
				l.Postpone(r.Offset, e.Read.Add(lettersRetryAfter))
			}
		case lane.Pass:
		}
		m.touch(l)
	}
	if len(m.shaping.takers) > 0 {
		pool, _ := m.poolOf(c)
		room := used + e.Room
		m.offerShaped(r, e, &allowance{pool: pool, room: room, extra: max(room/8, pool.admitted) - min(pool.Used-used, int64(len(e.Envelope)))})
	}
}

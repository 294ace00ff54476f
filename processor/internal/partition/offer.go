package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// An exhausted batch whose dead letters found no room is read again after this long.
const lettersRetryAfter = 500 * time.Millisecond

func (m *Machine) offer(v table.View, c *cursor, r *event.Record, epochs []int64, e *lane.Event) {
	for _, epoch := range epochs {
		l := m.lanes[epoch]
		if l == nil && c == &m.head {
			l = m.newLane(v.Route(epoch), checkpoint.Entry{Offset: r.Offset})
		}
		if l == nil || l.Cursor() != &c.Cursor {
			continue
		}
		switch want, why := l.Offer(e); want {
		case lane.Keep:
			if !l.Take(e) {
				continue
			}
		case lane.DeadLetter:
			// Only this lane waits for room, and not the others that the reader serves.
			if !m.effects.DeadLetter(outbound.DeadLetter{Record: *r, Code: outbound.CodeExhausted, Reason: why, Subscription: l.Route().ID}) {
				l.Postpone(r.Offset, e.Read.Add(lettersRetryAfter))
			}
		case lane.Pass:
		}
		m.touch(l)
	}
}

package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// HeadRemoved says that retention has overtaken the head, and the log now begins at start.
func (m *Machine) HeadRemoved(start int64, now time.Time) {
	m.table.Read(func(v table.View) {
		m.follow(v)
		for _, route := range sortedRoutes(v, func(route *table.Route) bool { return !route.Mode.Indexed() }) {
			l := m.lanes[route.Epoch]
			if l == nil {
				l = m.newLane(route, checkpoint.Entry{Offset: m.head.Next})
			}
			if l.Cursor() == &m.head.Cursor {
				m.removed(l, start)
			}
		}
	})
	m.buffer.head.refused = ""
	m.head.Next, m.base.LeaderEpoch, m.changed = start, fetched.NoLeaderEpoch, true
	m.BehindRemoved(start, now)
}

// BehindRemoved says that the catch-up reader found the log to begin at start.
func (m *Machine) BehindRemoved(start int64, now time.Time) {
	// The head reports what lies beyond it, when it gets there.
	start = min(start, m.head.Next)
	m.base.Seen = m.base.Seen.Add(checkpoint.Range{First: 0, Last: start - 1})
	for _, c := range m.catchUp.cursors {
		if c.Next >= start {
			break
		}
		for _, l := range c.members.lanes {
			m.removed(l, start)
		}
	}
	for len(m.catchUp.cursors) > 0 && m.catchUp.cursors[0].Next < start {
		m.advance(0, min(start, m.limit(0)))
	}
	m.settle(lane.At(now))
}

func (m *Machine) removed(l *trackedLane, start int64) {
	if l.Removed(start) {
		m.counts.Gaps++
		m.urgent = true
	}
	l.ForgetShownGaps(m.cfg.Topic, m.base.Partition)
	m.touch(l)
}

// Truncated says that a new leader's log ends at cut, below the head, so that the offsets from
// there on will name other events.
func (m *Machine) Truncated(cut int64, now time.Time) {
	m.table.Read(func(v table.View) {
		m.follow(v)
		for _, p := range m.parked.sorted() {
			if p.Offset > cut {
				m.newLane(v.Route(p.Epoch), m.parked.take(p.Epoch))
			}
		}
	})
	for _, epoch := range slices.Sorted(maps.Keys(m.lanes)) {
		l := m.lanes[epoch]
		if !l.Passes(cut) {
			continue
		}
		m.abandonRequests(l)
		if l.Truncated(cut, m.head.Next) {
			m.counts.Gaps++
		}
		m.list(l, nil)
		m.touch(l)
	}
	m.head.Next, m.base.LeaderEpoch, m.base.Seen = cut, fetched.NoLeaderEpoch, m.base.Seen.Below(cut)
	m.changed, m.urgent, m.buffer.head.refused = true, true, ""
	for n := len(m.catchUp.cursors); n > 0 && m.catchUp.cursors[n-1].Next >= cut; n-- {
		m.advance(n-1, m.catchUp.cursors[n-1].Next)
	}
	m.settle(lane.At(now))
}

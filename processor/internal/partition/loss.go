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
		for _, route := range sortedRoutes(v) {
			s := m.lanes[route.Epoch]
			if s == nil {
				s = m.newSlot(route, checkpoint.Entry{Offset: m.head.Next})
			}
			if s.Cursor() == &m.head.Cursor {
				m.removed(s, start)
			}
		}
	})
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
		for _, s := range c.members.slots {
			m.removed(s, start)
		}
	}
	for len(m.catchUp.cursors) > 0 && m.catchUp.cursors[0].Next < start {
		m.advance(0, min(start, m.limit(0)))
	}
	m.settle(lane.At(now))
}

func (m *Machine) removed(s *slot, start int64) {
	if s.Removed(start) {
		m.counts.Gaps++
		m.urgent = true
	}
	s.ForgetShownGaps(m.base.Partition)
	m.touch(s)
}

// Truncated says that a new leader's log ends at cut, below the head, so that the offsets from
// there on will name other events.
func (m *Machine) Truncated(cut int64, now time.Time) {
	m.table.Read(m.follow)
	for _, epoch := range slices.Sorted(maps.Keys(m.lanes)) {
		s := m.lanes[epoch]
		if !s.Passes(cut) {
			continue
		}
		m.abandonRequests(s)
		if s.Truncated(cut, m.head.Next) {
			m.counts.Gaps++
		}
		m.list(s, nil)
		m.touch(s)
	}
	m.head.Next, m.base.LeaderEpoch, m.base.Seen = cut, fetched.NoLeaderEpoch, m.base.Seen.Below(cut)
	m.changed, m.urgent = true, true
	for n := len(m.catchUp.cursors); n > 0 && m.catchUp.cursors[n-1].Next >= cut; n-- {
		m.advance(n-1, m.catchUp.cursors[n-1].Next)
	}
	m.settle(lane.At(now))
}

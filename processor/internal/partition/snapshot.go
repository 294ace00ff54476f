package partition

import (
	"maps"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Snapshot is what to make durable, in this order: the dead letters so far, Checkpoint, then Commit.
type Snapshot struct {
	// Checkpoint shares no memory that the machine changes. Its entries are not sorted yet.
	Checkpoint *checkpoint.Checkpoint
	// Commit is the lowest position of any subscription that is not dormant. While one of them is
	// still checkpoint.Unstarted, so is Commit, and nothing may be committed.
	Commit int64
}

// Changed reports whether a snapshot may differ from the last one.
func (m *Machine) Changed() bool { return m.changed }

// Urgent reports whether the registrar is waiting for what the next snapshot says.
func (m *Machine) Urgent() bool { return m.urgent }

// Snapshot describes the partition as it stands.
func (m *Machine) Snapshot() Snapshot {
	m.changed, m.urgent = false, false
	c := m.base
	c.Served = m.head.Next
	c.Seen, c.Withheld = m.base.Seen.Split(m.base.Withheld.Span())
	c.Parked = m.parked.sorted()
	c.Entries = make([]checkpoint.Entry, 0, len(m.lanes))
	commit := m.head.Next
	for offset := range m.parked.stopped {
		commit = min(commit, offset)
	}
	for _, l := range m.lanes {
		// Nothing else would discard a lane that started ahead of the head.
		if l.Discardable(&m.head.Cursor) {
			m.discard(l)
			continue
		}
		e := l.Entry()
		if !e.Dormant {
			commit = min(commit, e.Offset)
		}
		if (e.Dormant || !m.implied(e)) && !l.Route().Provisional() {
			c.Entries = append(c.Entries, e)
		}
	}
	m.shrinkLanes()
	return Snapshot{Checkpoint: &c, Commit: commit}
}

// shrinkLanes frees what a bulk change left behind: a map keeps its size, and takes that long to walk.
func (m *Machine) shrinkLanes() {
	if m.mostLanes > 1024 && len(m.lanes) < m.mostLanes/8 {
		m.lanes, m.mostLanes = maps.Collect(maps.All(m.lanes)), len(m.lanes)
		m.touched = append([]*trackedLane(nil), m.touched...)
	}
}

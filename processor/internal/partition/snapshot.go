package partition

import "github.com/eep-stream/eep-stream/internal/state/checkpoint"

// Snapshot is what to make durable, in this order: the dead letters so far, Checkpoint, then Commit.
type Snapshot struct {
	// Checkpoint shares no memory with the machine. Its entries are not sorted yet.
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
	c.Served, c.Seen = m.head.Next, append(checkpoint.Ranges(nil), m.base.Seen...)
	c.Entries = make([]checkpoint.Entry, 0, len(m.lanes))
	commit := m.head.Next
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
	return Snapshot{Checkpoint: &c, Commit: commit}
}

package partition

import (
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// touch notes that the slot's lane may have changed. Every entry point ends in settle.
func (m *Machine) touch(s *slot) {
	if !s.touched {
		s.touched = true
		m.touched = append(m.touched, s)
	}
}

// settle lets the touched lanes send, and files each where it now belongs.
func (m *Machine) settle(now lane.Time) {
	for len(m.touched) > 0 || m.admitReloads(now) {
		m.changed = true
		for _, s := range m.touched {
			s.touched = false
			if !s.discarded {
				m.settleSlot(s, now)
			}
		}
		clear(m.touched)
		m.touched = m.touched[:0]
	}
}

func (m *Machine) settleSlot(s *slot, now lane.Time) {
	if s.loadingAt != 0 {
		s.FinishLoading()
		m.urgent = m.urgent || s.Halted()
	}
	m.send(s, now, false)
	if !s.queued && s.NeedsReload(now) != nil {
		s.queued = true
		m.reloads = append(m.reloads, s)
	}
	if s.Cursor() == nil {
		m.list(s, nil)
	}
	if s.WantsRead() {
		c := m.cursorAt(s.Scan(), now)
		s.Refill(&c.Cursor, now)
		m.list(s, c)
	}
	if s.Idle(&m.head.Cursor) {
		m.discard(s)
		return
	}
	m.timers.set(s, s.Wake(now))
	m.holding.put(s, s.Holds())
	m.loading.put(s, s.Loading())
	m.countBehind(s, s.Route().Mode != table.Frozen && s.listed != &m.head)
}

func (m *Machine) countBehind(s *slot, behind bool) {
	switch {
	case behind && !s.behind:
		m.behind++
	case !behind && s.behind:
		m.behind--
	}
	s.behind = behind
}

// discard forgets the slot. Its open requests are cut, and their outcomes change nothing.
func (m *Machine) discard(s *slot) {
	m.abandonRequests(s)
	s.Close()
	s.discarded = true
	m.list(s, nil)
	m.timers.set(s, 0)
	m.holding.put(s, false)
	m.loading.put(s, false)
	m.countBehind(s, false)
	delete(m.lanes, s.Route().Epoch)
}

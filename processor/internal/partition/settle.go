package partition

import (
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// touch notes that the lane may have changed. Every entry point ends in settle.
func (m *Machine) touch(l *trackedLane) {
	if !l.touched {
		l.touched = true
		m.touched = append(m.touched, l)
	}
}

// settle lets the touched lanes send, and updates the collections that each is in.
func (m *Machine) settle(now lane.Time) {
	for len(m.touched) > 0 || m.admitReloads(now) {
		m.changed = true
		for _, l := range m.touched {
			l.touched = false
			if !l.discarded {
				m.settleLane(l, now)
			}
		}
		clear(m.touched)
		m.touched = m.touched[:0]
	}
}

func (m *Machine) settleLane(l *trackedLane, now lane.Time) {
	if l.loadingAt != 0 {
		if l.FinishLoading(); l.listed != &m.head {
			l.DetachIfBlocked()
		}
		m.urgent = m.urgent || l.NeedsPause()
	}
	l.EndRest(now)
	m.listen(l, now)
	m.send(l, now, false)
	if !l.queued && l.NeedsReload(now) != nil {
		l.queued = true
		m.reloads = append(m.reloads, l)
	}
	if l.Cursor() == nil {
		m.list(l, nil)
	}
	var readsAt lane.Time
	if l.WantsRead() {
		if readsAt = m.gatherUntil(l, now); readsAt == 0 {
			c := m.cursorAt(l.Scan(), now)
			l.Refill(&c.Cursor, now)
			m.list(l, c)
		}
	}
	switch {
	case l.Parkable():
		m.park(l.Route().Epoch, l.Route().Mode, l.Entry())
		fallthrough
	case l.Discardable(&m.head.Cursor):
		m.discard(l)
		return
	}
	l.replaying = l.replaying && l.listed != &m.head
	m.timers.set(l, l.wakeAt(now).Sooner(readsAt))
	m.holding.put(l, l.Holds())
	m.loading.put(l, l.Loading())
	m.countBehind(l, l.Route().Mode.Indexed() && l.listed != &m.head)
}

func (m *Machine) countBehind(l *trackedLane, behind bool) {
	switch {
	case behind && !l.behind:
		m.behind++
	case !behind && l.behind:
		m.behind--
	}
	l.behind = behind
}

// discard forgets the lane. Its open requests are cut, and their outcomes change nothing.
func (m *Machine) discard(l *trackedLane) {
	m.abandonRequests(l)
	m.returnTicket(l)
	l.Close()
	l.discarded = true
	m.list(l, nil)
	m.timers.set(l, 0)
	m.holding.put(l, false)
	m.loading.put(l, false)
	m.countBehind(l, false)
	delete(m.lanes, l.Route().Epoch)
}

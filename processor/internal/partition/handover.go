package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// windDown is the first stage of a handover, which lasts while slow subscribers have requests open.
// They and the failing ones start no more, and the others are served meanwhile.
type windDown struct {
	since lane.Time
	// slow holds the epochs whose last request was overdue. It is kept all along, as an idle subscription has no lane.
	slow map[int64]bool
}

// With more slow subscriptions than this, the rest are found only when a request is overdue during the handover.
const mostKnownSlow = 4096

func (w *windDown) noteReply(epoch int64, took time.Duration) {
	switch {
	case took > overdueAfter && len(w.slow) < mostKnownSlow:
		w.markSlow(epoch)
	case took <= overdueAfter && w.since == 0 && len(w.slow) > 0:
		delete(w.slow, epoch)
	}
}

func (w *windDown) markSlow(epoch int64) {
	if w.slow == nil {
		w.slow = make(map[int64]bool)
	}
	w.slow[epoch] = true
}

func (w *windDown) withholds(l *trackedLane) bool {
	return w.since != 0 && (w.slow[l.Route().Epoch] || l.Failing())
}

// WindDown begins or continues the first stage of a handover. It takes the epochs of subscriptions
// that other partitions have found slow, and returns those that this one newly has.
// quiet means that the requests now open, if any, are likely to end soon.
func (m *Machine) WindDown(slowElsewhere []int64, now time.Time) (slow []int64, quiet bool) {
	w, at := &m.windDown, lane.At(now)
	if w.since == 0 {
		w.since, slow = at, slices.Sorted(maps.Keys(w.slow))
	}
	for _, epoch := range slowElsewhere {
		w.markSlow(epoch)
	}
	quiet = true
	for _, token := range slices.Sorted(maps.Keys(m.requests)) {
		r := m.requests[token]
		if r.lane == nil {
			continue
		}
		epoch, opened := r.lane.Route().Epoch, r.batch.Opened()
		if !w.slow[epoch] && at > opened.Add(overdueAfter) {
			w.markSlow(epoch)
			slow = append(slow, epoch)
		}
		if w.withholds(r.lane) {
			m.effects.Withdraw(token)
		}
		quiet = quiet && opened > w.since && !w.slow[epoch]
	}
	return slow, quiet
}

// Drain ends all reading and sending for good. Requests that have started may finish.
func (m *Machine) Drain() {
	if !m.draining {
		m.cfg.Pacer.Leave(m.cfg.Notices)
		for _, l := range m.lanes {
			m.returnTicket(l)
		}
	}
	m.draining = true
	for _, token := range slices.Sorted(maps.Keys(m.requests)) {
		m.effects.Withdraw(token)
	}
}

// Abort is Drain, but cuts the requests that have started too.
func (m *Machine) Abort() {
	// Withdrawing comes first, or each cut would make room for a waiting request to start.
	m.Drain()
	for _, token := range slices.Sorted(maps.Keys(m.requests)) {
		m.effects.Cut(token)
	}
}

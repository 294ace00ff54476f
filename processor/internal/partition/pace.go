package partition

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
)

// A lane that has dropped its events while it waits for its turn reads them again this long before.
// That doubles, up to mostRestDoublings times, whenever it has to drop them again for the same turn.
const (
	restLead          = 500 * time.Millisecond
	mostRestDoublings = 3
)

// pace is a lane's dealings with the pacer. Most lanes never have one.
type pace struct {
	ticket pacing.Ticket
	// turn is the last answer, while the lane waits for its turn.
	turn pacing.Turn
	// limitedSince is when the rate began to delay every request of a lane that has not caught up since.
	limitedSince lane.Time
	// waited means that the next request has been refused a turn, and rests counts the lane's rests since.
	waited    bool
	rests     uint8
	listening bool
}

// calls holds the lanes that the pacer wants to ask again. It is the only part of a Machine that other goroutines touch.
type calls struct {
	any   atomic.Bool
	mu    sync.Mutex
	lanes []*trackedLane
}

func (m *Machine) paceOf(l *trackedLane) *pace {
	if l.pace == nil {
		l.pace = &pace{ticket: pacing.Ticket{Call: func() {
			m.calls.mu.Lock()
			m.calls.lanes = append(m.calls.lanes, l)
			m.calls.any.Store(true)
			m.calls.mu.Unlock()
			m.effects.Wake()
		}}}
	}
	return l.pace
}

func (m *Machine) touchCalled() {
	c := &m.calls
	if !c.any.Load() {
		return
	}
	c.mu.Lock()
	called := c.lanes
	c.lanes = nil
	c.any.Store(false)
	c.mu.Unlock()
	// The pacer calls in no order, and a run must be repeatable.
	slices.SortFunc(called, func(a, b *trackedLane) int { return cmp.Compare(a.Route().Epoch, b.Route().Epoch) })
	for _, l := range called {
		l.CancelRest()
		m.touch(l)
	}
}

// takeTurn reports whether a lane that is Ready may start its request.
func (m *Machine) takeTurn(l *trackedLane, now lane.Time) bool {
	if l.pace == nil && !m.cfg.Pacer.Limits(l.Route(), now) {
		return true
	}
	p := m.paceOf(l)
	p.turn = m.cfg.Pacer.Take(&p.ticket, l.Route(), now)
	switch {
	case p.turn.Wait == stall.RateLimit:
		p.limitedSince = p.limitedSince.Sooner(now)
	case p.turn.Wait != "" || !p.waited:
		p.limitedSince = 0
	}
	if p.waited = p.turn.Wait != ""; !p.waited {
		p.rests = 0
		if l.Route().Rate == 0 && !p.listening {
			m.returnTicket(l)
		}
	}
	return !p.waited
}

// standAside is for a lane that has nothing to send now.
func (m *Machine) standAside(l *trackedLane) {
	p := l.pace
	switch {
	case p == nil:
	case p.turn.Wait != "" && l.Rests():
		p.turn.AskAt = 0
		m.cfg.Pacer.StandAside(&p.ticket, pacing.Coming)
	case p.turn.Wait != "":
		p.turn = pacing.Turn{}
		m.cfg.Pacer.StandAside(&p.ticket, pacing.Away)
	case l.listed == &m.head && l.Backlog() == 0:
		p.limitedSince = 0
	}
}

// listen lets a lane in a long back-off hear of its subscription's successes.
func (m *Machine) listen(l *trackedLane, now lane.Time) {
	if !m.draining && l.BacksOff(now) {
		p := m.paceOf(l)
		if p.listening = !m.cfg.Pacer.Listen(&p.ticket, l.Route(), now); !p.listening {
			l.Recovered(now)
		}
	} else if p := l.pace; p != nil && p.listening {
		p.listening = false
		m.cfg.Pacer.StopListening(&p.ticket)
	}
}

func (m *Machine) returnTicket(l *trackedLane) {
	if l.pace != nil {
		m.cfg.Pacer.Return(&l.pace.ticket)
		l.pace = nil
	}
}

// turn says what the lane waits for, if that is its turn.
func (l *trackedLane) turn() pacing.Turn {
	if l.pace == nil {
		return pacing.Turn{}
	}
	return l.pace.turn
}

// turnWait is the present reason for that. A lane far back in the queue is not told when a hold begins or ends.
func (m *Machine) turnWait(l *trackedLane, now lane.Time) stall.Reason {
	switch {
	case l.turn().Wait == "":
		return ""
	case l.Route().Rate == 0 || m.cfg.Pacer.Holds(l.Route(), now):
		return stall.RetryAfter
	}
	return stall.RateLimit
}

func (l *trackedLane) limitedSince() lane.Time {
	if l.pace == nil {
		return 0
	}
	return l.pace.limitedSince
}

// paced reports whether the lane waits for its turn, or has lately had to.
func (l *trackedLane) paced() bool { return l.turn().Wait != "" || l.limitedSince() != 0 }

// wakeAt is Wake, but a lane that waits for its turn has something due all the while.
func (l *trackedLane) wakeAt(now lane.Time) lane.Time {
	wake, turn := l.Wake(now), l.turn()
	if turn.Wait != "" && wake <= now {
		wake = 0
	}
	return wake.Sooner(turn.AskAt)
}

// restIfFar frees the memory of a lane whose turn is a long way off.
func (l *trackedLane) restIfFar(now lane.Time) {
	if p := l.pace; p != nil && p.turn.Wait != "" {
		if until := p.turn.Expected.Add(-restLead << p.rests); until > now.Add(restLead) && l.Rest(until) {
			p.rests = min(p.rests+1, mostRestDoublings)
		}
	}
}

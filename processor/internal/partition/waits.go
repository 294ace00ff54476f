package partition

import (
	"cmp"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/state"
)

// Wait is a lane whose position has stood still.
type Wait struct {
	Subscription string
	Reason       stall.Reason
	// Detail is safe to log.
	Detail string
	Since  time.Time
	// Token names the request that it waits for, which may itself be waiting to start. Otherwise it is zero.
	Token uint64
}

// HeadWait says why the last ReadHead left records, or is empty.
func (m *Machine) HeadWait() stall.Reason { return m.buffer.head.refused }

// WorksOffBacklog reports whether the head waits only because every subscription has events in the buffer
// and they are being delivered. That is no stall, however long it lasts.
func (m *Machine) WorksOffBacklog() bool {
	head := &m.buffer.head
	return head.refused == stall.BufferFull && head.full && head.workingOff
}

// MayWait reports whether Waits has anything to look at.
func (m *Machine) MayWait() bool { return len(m.lanes)+len(m.parked.stopped) > 0 }

// Waits visits, in no order, the lanes that have been found at one position for at least that long, or held
// to their rate. It must be called regularly. A lane that waits only for the head reader is left out.
func (m *Machine) Waits(now time.Time, atLeast time.Duration, visit func(Wait)) {
	at := lane.At(now)
	m.parkedWaits(at, atLeast, visit)
	for _, l := range m.lanes {
		w := m.waitOf(l, at)
		if position := l.Position(); l.standsSince == 0 || position != l.standsAt || w.Reason == "" {
			l.standsAt, l.standsSince, l.oursSince = position, at, 0
		}
		// A moment's wait of ours must not take on the age of the subscriber's long failure.
		since := l.standsSince
		if w.Reason.Operators() {
			l.oursSince = l.oursSince.Sooner(at)
			since = l.oursSince
		} else {
			l.oursSince = 0
		}
		if w.Since = since.Time(); w.Reason != "" && at >= since.Add(atLeast) {
			visit(w)
		} else if since := l.limitedSince(); since != 0 && at >= since.Add(atLeast) && l.State() == lane.Sending && l.Route().Rate > 0 {
			// Its position moves, but only as fast as its rate allows.
			visit(Wait{Subscription: w.Subscription, Reason: stall.RateLimit, Since: since.Time()})
		}
	}
}

// Owed visits, in no order, the lanes that are known to owe an event of at least that age.
func (m *Machine) Owed(now time.Time, atLeast time.Duration, visit func(*table.Route, time.Duration)) {
	for _, l := range m.lanes {
		if since := l.OwedSince(); since > 0 && lane.At(now) >= since.Add(atLeast) && l.Route().Life != 0 {
			visit(l.Route(), time.Duration(lane.At(now)-since))
		}
	}
}

func (m *Machine) parkedWaits(now lane.Time, atLeast time.Duration, visit func(Wait)) {
	anyLong := false
	for offset, at := range m.parked.stopped {
		at.since = at.since.Sooner(now)
		m.parked.stopped[offset], anyLong = at, anyLong || now >= at.since.Add(atLeast)
	}
	for epoch, since := range m.parked.late {
		m.parked.late[epoch] = since.Sooner(now)
	}
	if !anyLong {
		return
	}
	for _, p := range m.parked.sorted() {
		if !p.Stopped {
			continue
		}
		since := max(m.parked.stopped[p.Offset].since, m.parked.late[p.Epoch])
		if now < since.Add(atLeast) {
			continue
		}
		var w Wait
		m.table.Read(func(v table.View) {
			// The table may be ahead of the machine.
			if route := v.Route(p.Epoch); route != nil && route.Mode == table.Stopped {
				w = m.waitForStatus(v, route)
			}
		})
		if w.Since = since.Time(); w.Reason != "" {
			visit(w)
		}
	}
}

func (m *Machine) waitOf(l *trackedLane, now lane.Time) Wait {
	reason, b := l.Wait(now, m.turnWait(l, now))
	w := Wait{Subscription: l.Route().ID, Reason: reason}
	if b != nil && b.Opened() != 0 {
		w.Token = b.Token
	}
	switch {
	case reason == stall.EndpointFailing:
		w.Detail = l.LastError()
	case reason == stall.Unanswered:
		m.table.Read(func(v table.View) { w = m.waitForStatus(v, l.Route()) })
	case reason != stall.CatchUp || l.listed == nil:
	case l.listed == &m.head:
		w.Reason = ""
	default:
		w.Reason = cmp.Or(m.buffer.catchUp.refused, stall.CatchUp)
	}
	return w
}

// waitForStatus says why no status lets the subscription go on.
func (m *Machine) waitForStatus(v table.View, route *table.Route) Wait {
	w := Wait{Subscription: route.ID, Reason: stall.Unanswered}
	if refusal := route.Refusal(); refusal != nil {
		w.Reason, w.Detail = stall.SettingsDiffer, refusal.Error()
		return w
	}
	switch e := v.Entry(route.ID); {
	case e == nil || !e.Answered():
	case e.Record.Offset < e.Status.Revision:
		w.Reason = stall.TableBehind
	case e.Status.Status.Status == state.PendingVerification:
		w.Reason, w.Detail = stall.Challenge, e.Status.LastError
	case e.Status.Status.Status == state.Active && e.Status.FailureCount >= m.cfg.Policy.PauseAfter:
		w.Reason, w.Detail = stall.SettingsDiffer, "it has failed often enough for this processor's --pause-after-failures, but not for the registrar's"
	}
	return w
}

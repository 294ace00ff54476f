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

// HasLanes reports whether Waits has anything to look at.
func (m *Machine) HasLanes() bool { return len(m.lanes) > 0 }

// Waits visits, in no order, the lanes that have been found at one position for at least that long.
// It must be called regularly. A lane that waits only for the head reader is left out.
func (m *Machine) Waits(now time.Time, atLeast time.Duration, visit func(Wait)) {
	at := lane.At(now)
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
		}
	}
}

func (m *Machine) waitOf(l *trackedLane, now lane.Time) Wait {
	reason, b := l.Wait(now)
	w := Wait{Subscription: l.Route().ID, Reason: reason}
	if b != nil && b.Opened() != 0 {
		w.Token = b.Token
	}
	switch reason {
	case stall.SettingsDiffer:
		w.Detail = l.Route().Refusal().Error()
	case stall.EndpointFailing:
		w.Detail = l.LastError()
	case stall.Unanswered:
		m.table.Read(func(v table.View) {
			switch e := v.Entry(w.Subscription); {
			case e == nil || !e.Answered():
			case e.Record.Offset < e.Status.Revision:
				w.Reason = stall.TableBehind
			case e.Status.Status.Status == state.PendingVerification:
				w.Reason, w.Detail = stall.Challenge, e.Status.LastError
			case e.Status.Status.Status == state.Active && e.Status.FailureCount >= m.cfg.Policy.PauseAfter:
				w.Reason, w.Detail = stall.SettingsDiffer, "it has failed often enough for this processor's --pause-after-failures, but not for the registrar's"
			}
		})
	case stall.CatchUp:
		switch l.listed {
		case &m.head:
			w.Reason = ""
		case nil:
		default:
			w.Reason = cmp.Or(m.buffer.catchUp.refused, stall.CatchUp)
		}
	}
	return w
}

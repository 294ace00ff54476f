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

// HasLanes reports whether Waits has anything to look at.
func (m *Machine) HasLanes() bool { return len(m.lanes) > 0 }

// Waits visits, in no order, the lanes that have been found at one position for at least that long.
// It must be called regularly. A lane that waits only for the head reader is left out.
func (m *Machine) Waits(now time.Time, atLeast time.Duration, visit func(Wait)) {
	at := lane.At(now)
	for _, l := range m.lanes {
		if position := l.Position(); l.standsSince == 0 || position != l.standsAt {
			l.standsAt, l.standsSince = position, at
		}
		if at < l.standsSince.Add(atLeast) {
			continue
		}
		if w := m.waitOf(l, at); w.Reason != "" {
			visit(w)
		} else {
			l.standsSince = 0
		}
	}
}

func (m *Machine) waitOf(l *trackedLane, now lane.Time) Wait {
	reason, b := l.Wait(now)
	w := Wait{Subscription: l.Route().ID, Reason: reason, Since: l.standsSince.Time()}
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

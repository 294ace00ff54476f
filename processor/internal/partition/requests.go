package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// openRequest awaits its outcome. Its lane is nil once that outcome is to be ignored.
type openRequest struct {
	lane  *trackedLane
	batch *lane.Batch
}

func (m *Machine) send(l *trackedLane, now lane.Time, flush bool) {
	if m.windDown.withholds(l) {
		l.Withhold()
	}
	for !m.draining {
		if !l.Ready(now, flush) {
			m.standAside(l)
			return
		}
		if !m.takeTurn(l, now) {
			return
		}
		b := l.Next(now)
		m.lastToken++
		b.Token = m.lastToken
		m.requests[b.Token] = openRequest{l, b}
		route := l.Route()
		events, produced := b.Events()
		deferred := m.effects.Send(outbound.Request{
			Batch: outbound.Batch{
				Endpoint: &route.Endpoint, Topic: m.cfg.Topic, Partition: m.base.Partition, Epoch: route.Epoch, Events: events,
			},
			Attempt: b.Attempt(), Last: m.cfg.Policy.Schedule.Exhausts(b.Attempt()) && !b.Early(),
			Failing: l.Failing() || b.Attempt() > 1, Produced: produced, Token: b.Token,
		}, route)
		if deferred {
			l.Defer()
		}
	}
}

// Finish takes the outcomes of requests.
func (m *Machine) Finish(outcomes []outbound.Outcome, now time.Time) {
	at := lane.At(now)
	for i := range outcomes {
		o := &outcomes[i]
		f := m.requests[o.Token]
		delete(m.requests, o.Token)
		if f.lane == nil {
			continue
		}
		if o.Cut {
			f.lane.Withdrawn(f.batch)
		} else {
			m.cfg.Pacer.Answered(f.batch.Route(), &o.Result, at)
			f.lane.Answered(f.batch, o.Result, at)
			f.lane.slow = o.Result.Duration > maxReaderWait
			m.windDown.noteReply(f.lane.Route().Epoch, o.Result.Duration)
			m.urgent = m.urgent || f.lane.NeedsPause()
		}
		m.touch(f.lane)
	}
	m.settle(at)
}

func (m *Machine) abandonRequests(l *trackedLane) {
	for b := range l.Open {
		m.requests[b.Token] = openRequest{}
		m.effects.Cut(b.Token)
	}
}

// Open counts the requests whose outcome has not come.
func (m *Machine) Open() int { return len(m.requests) }

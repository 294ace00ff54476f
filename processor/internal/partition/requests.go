package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// flight is an open request. Its slot is nil once nobody cares how it ends.
type flight struct {
	slot  *slot
	batch *lane.Batch
}

func (m *Machine) send(s *slot, now lane.Time, flush bool) {
	for !m.draining {
		b := s.Next(now, flush)
		if b == nil {
			return
		}
		m.lastToken++
		b.Token = m.lastToken
		m.flights[b.Token] = flight{s, b}
		route := s.Route()
		events, produced := b.Events()
		m.effects.Send(outbound.Request{
			Batch: outbound.Batch{
				Endpoint: &route.Endpoint, Topic: m.cfg.Topic, Partition: m.base.Partition, Epoch: route.Epoch, Events: events,
			},
			Attempt: b.Attempt(), Last: m.cfg.Policy.Schedule.Exhausts(b.Attempt()),
			Failing: s.Failing() || b.Attempt() > 1, Produced: produced, Token: b.Token,
		})
	}
}

// Finish takes the outcomes of requests.
func (m *Machine) Finish(outcomes []outbound.Outcome, now time.Time) {
	at := lane.At(now)
	for i := range outcomes {
		o := &outcomes[i]
		f := m.flights[o.Token]
		delete(m.flights, o.Token)
		if f.slot == nil {
			continue
		}
		if o.Cut {
			f.slot.Withdrawn(f.batch)
		} else {
			f.slot.Answered(f.batch, o.Result, at)
			f.slot.slow = o.Result.Duration > patience
			m.urgent = m.urgent || f.slot.Halted()
		}
		m.touch(f.slot)
	}
	m.settle(at)
}

func (m *Machine) abandonRequests(s *slot) {
	for b := range s.Open {
		m.flights[b.Token] = flight{}
		m.effects.Cut(b.Token)
	}
}

// Open counts the requests whose outcome has not come.
func (m *Machine) Open() int { return len(m.flights) }

// Drain ends all reading and sending for good. Requests that have started may finish.
func (m *Machine) Drain() {
	m.draining = true
	for _, token := range slices.Sorted(maps.Keys(m.flights)) {
		m.effects.Withdraw(token)
	}
}

// Abort is Drain, but cuts the requests that have started too.
func (m *Machine) Abort() {
	// Withdrawing comes first, or each cut would make room for a waiting request to start.
	m.Drain()
	for _, token := range slices.Sorted(maps.Keys(m.flights)) {
		m.effects.Cut(token)
	}
}

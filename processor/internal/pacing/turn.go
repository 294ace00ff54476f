package pacing

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

const (
	// A turn that is taken up to this late does not delay the next, or timers would lower every rate.
	slack = 20 * time.Millisecond
	// Turns are spaced as if a second were this long, so that making up for lateness never puts one too many in a second.
	ratePeriod = time.Second + slack
	// This keeps times from overflowing.
	longestGap = 50 * 365 * 24 * time.Hour
	// A turn that seems to have been taken this far in the future shows that the clock was set back.
	clockStep = time.Minute
)

// Ticket is the place of one lane, test or redrive among those of its subscription.
type Ticket struct {
	// Call tells its holder to ask again. It runs under the pacer's lock, on any goroutine, and must not block.
	Call func()
	// Test marks a test event, for which somebody waits. It goes first, and only the rate holds it back.
	Test bool

	// The rest is guarded by Pacer.mu.
	waits, listens *subscription
	presence       Presence
	heard          bool
}

// Presence says whether the holder of a place in the queue would use its turn.
type Presence uint8

const (
	// Away has nothing to send for now.
	Away Presence = iota
	// Coming has dropped its events, and will have read them again at about its turn.
	Coming
	ready
)

// Turn is the answer to Take.
type Turn struct {
	// Wait is empty if the request may start now.
	Wait stall.Reason
	// AskAt is when to ask again. It is zero while another ticket is first; then Call says when.
	AskAt lane.Time
	// Expected is when the turn comes if nothing changes, and Soonest when the next turn of any ticket does.
	Expected, Soonest lane.Time
}

// Take takes a turn for one request, or else a place in the queue for one. Turns go to the tickets in the
// order in which they first asked, so one busy partition gets them all, and several get them by turns.
func (p *Pacer) Take(t *Ticket, route *table.Route, now lane.Time) Turn {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.of(route, now)
	var held lane.Time
	if !t.Test {
		held = s.holdOf(route)
	}
	if route.Rate == 0 {
		p.dequeue(t)
		if held > now {
			return Turn{Wait: stall.RetryAfter, AskAt: held, Expected: held, Soonest: held}
		}
		return Turn{}
	}

	if s.last > now.Add(clockStep) {
		s.last = now
	}
	gap, due := p.gap(route), lane.Time(0)
	if s.last != 0 {
		due = s.last.Add(gap)
	}
	first, ahead := s.before(t)
	theirs := min(gap, longestGap/time.Duration(ahead+1)) * time.Duration(ahead)
	// Where there are turns for those ahead too, waiting for them would hold a high rate to the pace of the busiest partition.
	start := max(due, now.Add(-slack))
	if from := max(due, held); from > now || !first && start.Add(theirs) > now {
		p.enqueue(s, t)
		turn := Turn{Wait: stall.RateLimit, Soonest: max(from, now)}
		turn.Expected = turn.Soonest.Add(theirs)
		if held > now {
			turn.Wait = stall.RetryAfter
		}
		if first {
			turn.AskAt = from
		}
		return turn
	}

	if s.last = start; start > due && first && t.waits == nil {
		// Time spent idle earns nothing.
		s.last = now
	}
	s.freeAt = s.last.Add(gap + slack)
	p.dequeue(t)
	return Turn{}
}

// StandAside lets others pass a ticket that cannot use a turn now. It keeps its place.
func (p *Pacer) StandAside(t *Ticket, presence Presence) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasFirst := t.waits != nil && t.waits.first() == t
	if t.presence = presence; wasFirst {
		t.waits.callFirst()
	}
}

// Return gives up the ticket's place, and ends its listening.
func (p *Pacer) Return(t *Ticket) {
	p.StopListening(t)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dequeue(t)
}

// gap is the time between two requests of this processor. One that has no partition of the feed may still
// have to send a test or a redrive, and takes the share of one.
func (p *Pacer) gap(route *table.Route) time.Duration {
	owned := max(p.owned[route.Notices()], 1)
	share := float64(owned) / float64(max(p.partitions(route.Notices()), owned))
	return time.Duration(min(float64(ratePeriod)/(route.Rate*share), float64(longestGap)))
}

// before reports whether no ticket before t is ready, and counts those that will want a turn before it.
func (s *subscription) before(t *Ticket) (first bool, ahead int) {
	first = true
	for _, other := range s.queue {
		if other == t || t.Test {
			break
		}
		if first = first && other.presence != ready; other.presence != Away {
			ahead++
		}
	}
	return first, ahead
}

func (s *subscription) first() *Ticket {
	for _, t := range s.queue {
		if t.presence == ready {
			return t
		}
	}
	return nil
}

func (s *subscription) callFirst() {
	if t := s.first(); t != nil {
		t.Call()
	}
}

func (p *Pacer) enqueue(s *subscription, t *Ticket) {
	if t.presence = ready; t.waits != nil {
		return
	}
	t.waits, p.queued[s] = s, struct{}{}
	if t.Test {
		s.queue = append([]*Ticket{t}, s.queue...)
	} else {
		s.queue = append(s.queue, t)
	}
}

func (p *Pacer) dequeue(t *Ticket) {
	s := t.waits
	if s == nil {
		return
	}
	wasFirst := s.first() == t
	if s.queue, t.waits = without(s.queue, t), nil; len(s.queue) == 0 {
		delete(p.queued, s)
	} else if wasFirst {
		s.callFirst()
	}
}

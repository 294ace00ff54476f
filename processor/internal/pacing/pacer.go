// Package pacing is what a subscription's lanes, tests and redrives have in common on one processor: its
// rate, the Retry-After of its last 429, and the news that a request has succeeded.
// It has no goroutine, clock or I/O.
package pacing

import (
	"slices"
	"sync"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

const tooManyRequests = 429

// Pacer is safe for concurrent use.
type Pacer struct {
	partitions func(notices bool) int
	// known has the keys of subscriptions, so that the requests of all others take no lock.
	known sync.Map

	mu sync.Mutex
	// owned counts this processor's partitions, by whether they hold notices.
	owned map[bool]int
	// subscriptions is by id, as a seek must not start the rate anew.
	subscriptions map[string]*subscription
	queued        map[*subscription]struct{}
	sweepAt       int
}

// subscription exists only while it has something to remember.
type subscription struct {
	id    string
	epoch int64
	// last is when its last request counts as started. That matters until freeAt.
	last, freeAt lane.Time
	// The hold is for heldRevision and earlier ones, so that a resume still retries at once.
	heldUntil    lane.Time
	heldRevision int64

	queue, listeners []*Ticket
}

// New returns a pacer. partitions says how many the whole group reads, of the notices or else of all events topics.
func New(partitions func(notices bool) int) *Pacer {
	return &Pacer{
		partitions: partitions, owned: make(map[bool]int),
		subscriptions: make(map[string]*subscription), queued: make(map[*subscription]struct{}),
	}
}

// Join adds a partition's share of every rate to this processor's.
func (p *Pacer) Join(notices bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owned[notices]++
	for s := range p.queued {
		s.callFirst()
		for _, t := range s.queue {
			if t.presence == Coming {
				// Its turn is now sooner than it was told.
				t.Call()
			}
		}
	}
}

// Leave undoes a Join.
func (p *Pacer) Leave(notices bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owned[notices]--
}

// Limits reports whether a request by the route needs a turn.
func (p *Pacer) Limits(route *table.Route, now lane.Time) bool {
	return route.Rate > 0 || p.Holds(route, now)
}

// Holds reports whether a Retry-After holds back requests by the route.
func (p *Pacer) Holds(route *table.Route, now lane.Time) bool {
	if !p.knows(route.ID) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.subscriptions[route.ID]
	if s == nil {
		return false
	}
	p.tidy(s, now)
	return s.holdOf(route) > now
}

// Answered takes the result of any request that was made by the route.
func (p *Pacer) Answered(route *table.Route, result *outbound.Result, now lane.Time) {
	if result.Delivered() {
		p.Succeeded(route.ID)
	}
	if result.StatusCode != tooManyRequests || result.RetryAfter <= 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.of(route, now); route.Revision >= s.heldRevision {
		s.heldUntil, s.heldRevision = max(s.holdOf(route), now.Add(result.RetryAfter)), route.Revision
	}
}

// Succeeded calls the tickets that Listen for the subscription.
func (p *Pacer) Succeeded(id string) {
	if !p.knows(id) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.subscriptions[id]; s != nil {
		for _, t := range s.listeners {
			t.listens, t.heard = nil, true
			t.Call()
		}
		s.listeners = nil
	}
}

// Listen reports whether a request has succeeded since the ticket began to listen, which ends that.
// Otherwise the ticket listens from now on.
func (p *Pacer) Listen(t *Ticket, route *table.Route, now lane.Time) (heard bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if heard, t.heard = t.heard, false; !heard && t.listens == nil {
		t.listens = p.of(route, now)
		t.listens.listeners = append(t.listens.listeners, t)
	}
	return heard
}

// StopListening also forgets what the ticket has heard.
func (p *Pacer) StopListening(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := t.listens; s != nil {
		s.listeners = without(s.listeners, t)
	}
	t.listens, t.heard = nil, false
}

// Deleted lets the pacer forget a subscription, which with a very low rate it would not for a long time.
func (p *Pacer) Deleted(route *table.Route) {
	if !p.knows(route.ID) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.subscriptions[route.ID]; s != nil && s.epoch <= route.Epoch {
		s.freeAt, s.heldUntil = 0, 0
	}
}

func (p *Pacer) knows(id string) bool {
	_, known := p.known.Load(id)
	return known
}

func (s *subscription) holdOf(route *table.Route) lane.Time {
	if route.Revision > s.heldRevision {
		return 0
	}
	return s.heldUntil
}

func (p *Pacer) of(route *table.Route, now lane.Time) *subscription {
	s := p.subscriptions[route.ID]
	if s == nil {
		if len(p.subscriptions) >= p.sweepAt {
			for _, other := range p.subscriptions {
				p.tidy(other, now)
			}
			p.sweepAt = 2*len(p.subscriptions) + 64
		}
		s = &subscription{id: route.ID}
		p.subscriptions[s.id] = s
		p.known.Store(s.id, nil)
	}
	s.epoch = max(s.epoch, route.Epoch)
	return s
}

func (p *Pacer) tidy(s *subscription, now lane.Time) {
	if len(s.queue)+len(s.listeners) == 0 && now >= max(s.freeAt, s.heldUntil) {
		delete(p.subscriptions, s.id)
		p.known.Delete(s.id)
	}
}

func without(tickets []*Ticket, t *Ticket) []*Ticket {
	at := slices.Index(tickets, t)
	return slices.Delete(tickets, at, at+1)
}

package sender

import "time"

const (
	// overdueAfter is how long a request may be open before its subscription counts as slow.
	overdueAfter = time.Second
	// slowFor is how long that is remembered, unless a prompt reply comes first.
	slowFor = time.Minute
	// cutPenalty keeps a subscription slow after a cut despite prompt replies. Else one that is prompt on
	// some partitions could have its slow request cut again and again, and never get it through.
	cutPenalty = 10 * time.Second
)

// account is what is known of one subscription. It exists only while that has requests, or is slow.
type account struct {
	id              string
	normal, failing queue
	open, overdue   int
	slow            bool
	// An account stops being slow on a prompt reply after promptFrom, or at slowUntil.
	promptFrom, slowUntil time.Time
	// idleSlow links an account that is kept only because it is slow.
	idleSlow link[account]
}

// queue holds requests of one account. It is in a ring whenever it holds any.
type queue struct {
	requests list[Request]
	turn     link[queue]
	// ticket orders the turns across both rings.
	ticket uint64
}

// share decides which request gets a slot, and which loses one. It has no clock, lock or goroutine,
// and each operation takes constant time.
//
// Subscriptions take turns. A failing request, or one of a slow subscription, is restrained: such
// requests start only while they hold less than half of the slots.
type share struct {
	slots    int
	accounts map[string]*account
	idleSlow list[account]

	healthyRing, restrainedRing list[queue]
	tickets                     uint64
	healthyWaiting              int

	// Each open request is in one of these, oldest first. hanging holds the overdue ones that started
	// as healthy, and settled the other overdue ones and those being cut.
	young, hanging, settled list[Request]
	restrainedOpen, cutting int
}

func newShare(slots int) *share {
	return &share{slots: max(slots, 1), accounts: map[string]*account{}}
}

func (s *share) open() int { return s.young.len + s.hanging.len + s.settled.len }

func (s *share) add(r *Request) {
	id := r.Batch.Endpoint.SubscriptionID
	a := s.accounts[id]
	if a == nil {
		a = &account{id: id}
		a.normal.turn.owner, a.failing.turn.owner, a.idleSlow.owner = &a.normal, &a.failing, a
		s.accounts[id] = a
	}
	a.idleSlow.leave()
	r.account, r.place.owner, r.queue = a, r, &a.normal
	r.restrained, r.overdue, r.cut = false, false, false
	ring := &s.healthyRing
	if r.Failing {
		r.queue = &a.failing
	}
	if r.Failing || a.slow {
		ring = &s.restrainedRing
	} else {
		s.healthyWaiting++
	}
	r.queue.requests.push(&r.place)
	if r.queue.turn.list == nil {
		s.takeTicket(r.queue, ring)
	}
}

func (s *share) takeTicket(q *queue, ring *list[queue]) {
	s.tickets++
	q.ticket = s.tickets
	ring.push(&q.turn)
}

// start opens and returns the request whose turn it is, or nil if none may start.
func (s *share) start(now time.Time) *Request {
	if s.open() >= s.slots {
		return nil
	}
	q := s.healthyRing.first()
	if other := s.restrainedRing.first(); other != nil && s.restrainedOpen < max(s.slots/2, 1) && (q == nil || other.ticket < q.ticket) {
		q = other
	}
	if q == nil {
		return nil
	}
	r, ring := q.requests.first(), q.turn.list
	s.dequeue(r)
	if q.requests.len > 0 {
		s.takeTicket(q, ring)
	}
	if ring == &s.restrainedRing {
		r.restrained = true
		s.restrainedOpen++
	}
	r.started = now
	r.account.open++
	s.young.push(&r.place)
	return r
}

func (s *share) dequeue(r *Request) {
	q := r.queue
	if q.turn.list == &s.healthyRing {
		s.healthyWaiting--
	}
	r.place.leave()
	r.queue = nil
	if q.requests.len == 0 {
		q.turn.leave()
	}
}

// withdraw removes a waiting request.
func (s *share) withdraw(r *Request) {
	s.dequeue(r)
	s.release(r)
}

// firstWaiting returns any waiting request.
func (s *share) firstWaiting() *Request {
	for _, ring := range []*list[queue]{&s.healthyRing, &s.restrainedRing} {
		if q := ring.first(); q != nil {
			return q.requests.first()
		}
	}
	return nil
}

// finish frees the slot of an open request.
func (s *share) finish(r *Request, now time.Time) {
	a := r.account
	r.place.leave()
	a.open--
	if r.restrained {
		s.restrainedOpen--
	}
	if r.cut {
		s.cutting--
	}
	if r.overdue {
		a.overdue--
		a.slowUntil = now.Add(slowFor)
	} else if !r.cut && a.overdue == 0 && !now.Before(a.promptFrom) {
		s.setSlow(a, false)
	}
	s.release(r)
}

func (s *share) release(r *Request) {
	a := r.account
	r.account = nil
	switch {
	case a.open > 0 || a.normal.requests.len > 0 || a.failing.requests.len > 0:
	case a.slow:
		s.idleSlow.push(&a.idleSlow)
	default:
		delete(s.accounts, a.id)
	}
}

func (s *share) setSlow(a *account, slow bool) {
	if a.slow == slow {
		return
	}
	a.slow = slow
	switch waiting := a.normal.requests.len; {
	case waiting == 0:
	case slow:
		s.healthyWaiting -= waiting
		s.takeTicket(&a.normal, &s.restrainedRing)
	default:
		s.healthyWaiting += waiting
		s.takeTicket(&a.normal, &s.healthyRing)
	}
}

// age marks the requests that have become overdue, and forgets accounts that were slow long ago.
func (s *share) age(now time.Time) {
	for r := s.young.first(); r != nil && now.Sub(r.started) >= overdueAfter; r = s.young.first() {
		r.overdue = true
		r.account.overdue++
		s.setSlow(r.account, true)
		if r.restrained {
			s.settled.push(&r.place)
		} else {
			r.restrained = true
			s.restrainedOpen++
			s.hanging.push(&r.place)
		}
	}
	for a := s.idleSlow.first(); a != nil && !now.Before(a.slowUntil); a = s.idleSlow.first() {
		a.idleSlow.leave()
		delete(s.accounts, a.id)
	}
}

// surplus returns an open request that must give way to a healthy one, or nil. It is only ever one
// that took its slot as healthy, so a slow subscriber's next try runs to its end.
func (s *share) surplus(now time.Time) *Request {
	r := s.hanging.first()
	if r == nil || s.healthyWaiting <= s.slots-s.open()+s.cutting || s.restrainedOpen-s.cutting <= s.slots/2 {
		return nil
	}
	r.account.promptFrom = now.Add(cutPenalty)
	return r
}

// markCut notes that an open request is about to free its slot.
func (s *share) markCut(r *Request) {
	r.cut = true
	s.cutting++
	s.settled.push(&r.place)
}

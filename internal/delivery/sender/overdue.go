package sender

import "time"

const (
	// A request is overdue after a tenth of its timeout, within these bounds. Below, a busy CPU would make
	// it so; above, a long timeout would let first-time hangers keep the others waiting.
	minPatience, maxPatience = 250 * time.Millisecond, 2 * time.Second
	// ageEvery is how late a request may be noticed as overdue. One ticker costs less than a timer each.
	ageEvery = 100 * time.Millisecond
)

func patienceFor(timeout time.Duration) time.Duration {
	return min(max(timeout/10, minPatience), maxPatience)
}

// wheel holds open requests by the tick at which they become overdue. It spans more than maxPatience.
type wheel struct {
	ticks [32]list[Request]
	// passed is the last tick that was emptied.
	passed int64
}

func (w *wheel) at(tick int64) *list[Request] { return &w.ticks[uint64(tick)%uint64(len(w.ticks))] }

func (w *wheel) add(r *Request, due time.Duration) {
	r.due = due
	w.at(int64((due + ageEvery - 1) / ageEvery)).push(&r.place)
}

// expire calls overdue, which must take the request out of the wheel, for each one that is due.
func (w *wheel) expire(now time.Duration, overdue func(*Request)) {
	last := int64(now / ageEvery)
	for tick := max(w.passed, last-int64(len(w.ticks))) + 1; tick <= last; tick++ {
		for k := w.at(tick).head; k != nil; {
			r := k.owner
			// After a long gap between calls, a list also holds requests of the wheel's next turn.
			if k = k.next; r.due <= now {
				overdue(r)
			}
		}
	}
	w.passed = last
}

// age marks the requests that have become overdue, and forgets the accounts that have long been idle.
func (s *share) age(now time.Duration) {
	s.young.expire(now, s.markOverdue)
	s.forgetOld(now)
}

func (s *share) markOverdue(r *Request) {
	a := r.account
	r.overdue, a.proven = true, a.proven && a.standing == slow
	if a.overdue++; a.standing == prompt {
		a.standing = doubtful
		s.rejoin(a)
	}
	if r.standing != prompt {
		s.settled.push(&r.place)
		return
	}
	// It no longer counts against the owner's prompt subscriptions.
	from := r.line
	r.line = a.owner.line(doubtful)
	from.held--
	r.line.held++
	s.rerank(from)
	s.rerank(r.line)
	s.borrowed++
	a.owner.borrowed.push(&r.place)
	s.rankDebt(a.owner)
}

func (s *share) rankDebt(o *owner) {
	if rank := magnitude(o.borrowed.len); rank == 0 {
		s.debtors.remove(&o.debt)
	} else if !o.debt.has(rank) {
		s.debtors.put(&o.debt, rank)
	}
}

// unlist takes an open request out of its list.
func (s *share) unlist(r *Request) {
	if r.place.leave(); r.overdue {
		s.rankDebt(r.account.owner)
	}
}

// settle keeps an open request from becoming overdue, and from being chosen for a cut.
func (s *share) settle(r *Request) {
	s.unlist(r)
	s.settled.push(&r.place)
}

// overdrawn reports whether borrowed requests, less those that are leaving, put a standing over its limit.
func (s *share) overdrawn(leaving int) bool {
	over := s.borrowed - leaving
	return over > 0 && (s.held[doubtful]+over > s.slots/2 || s.held[slow]+over > s.limits[slow])
}

// spare is how many slots would be left if the prompt requests that wait, and perhaps the slow ones, started.
// It is negative if they lack slots.
func (s *share) spare(withSlow bool) (slots int, wanted bool) {
	waiting, rank := 0, 0
	if l := s.turns[prompt].lowest(); l != nil {
		waiting, rank = s.waiting[prompt], l.turn.rank
	}
	if l := s.turns[slow].lowest(); l != nil && withSlow {
		if allowed := min(s.waiting[slow], s.room(slow, l.turn.rank)); allowed > 0 {
			waiting, rank = waiting+allowed, max(rank, l.turn.rank)
		}
	}
	return s.room(prompt, rank) - waiting, waiting > 0
}

// givingWay reports whether the free slots are kept for subscriptions that answer. Otherwise a request that
// was cut would take its slot back, and the next one to need a slot would have to cut another.
func (s *share) givingWay() bool {
	if !s.overdrawn(0) {
		return false
	}
	spare, wanted := s.spare(true)
	return wanted && spare <= 0 || s.room(prompt, s.topRank/2) <= 0
}

// surplus returns an open request that must give way to a subscription that answers, or nil. It is the
// oldest of the owner that has borrowed most. That subscription's next try is not prompt, and so runs to its end.
func (s *share) surplus(now time.Duration) *Request {
	o := s.debtors.highest()
	if o == nil || !s.overdrawn(s.cutting) {
		return nil
	}
	r := o.borrowed.first()
	// One that has proved merely slow does not give way to its like, nor to itself.
	if spare, wanted := s.spare(r.account.standing != slow); !wanted || spare+s.cutting >= 0 {
		return nil
	}
	r.account.promptFrom = now + cutPenalty
	return r
}

// markCut notes that an open request is about to free its slot.
func (s *share) markCut(r *Request) {
	r.cut = true
	s.cutting++
	s.settle(r)
}

// openRequests returns them all.
func (s *share) openRequests() (open []*Request) {
	open = s.settled.appendTo(open)
	for i := range s.young.ticks {
		open = s.young.ticks[i].appendTo(open)
	}
	for _, owners := range &s.debtors.ranks {
		for k := owners.head; k != nil; k = k.next {
			open = k.owner.borrowed.appendTo(open)
		}
	}
	return open
}

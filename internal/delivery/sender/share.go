package sender

import "time"

// eighths is how much of the slots the requests that started with a standing, or a worse one, may hold together.
var eighths = [standings]int{prompt: 8, slow: 6, doubtful: 4, hanging: 3}

const (
	// An owner may have a sixteenth of the slots open on trust, or this many if that is more.
	leastOnTrust = 512
	// Beyond that, a subscription still gets an equal part of as many, up to this and at least one.
	fewOnTrust = 8
)

// ending is what the end of a request says about its subscription.
type ending uint8

const (
	saysNothing ending = iota
	answered
	unanswered
)

// share decides which request gets a slot, and which loses one. It has no clock, lock or goroutine,
// and each operation takes constant time. Times count from any fixed moment.
//
// A free slot goes to the owner that holds the fewest, by magnitude, and there to its subscriptions in turn.
// Two bounds keep slots free for those who come later. Each standing has a limit, so that the better ones
// always have room. And of each limit, an owner must leave more unused the more it holds, up to an eighth.
//
// Open requests also cost memory, and dialling them CPU. So an owner may have only so many for subscriptions that
// have not answered. Beyond that, each of those gets only a few at a time.
type share struct {
	ledger
	slots   int
	limits  [standings]int
	topRank int
	trust   int

	turns   [standings]ranking[line]
	tickets uint64
	waiting [standings]int
	// held counts the open requests that started with that standing or a worse one.
	held [standings]int

	// Each open request is in young, among its owner's borrowed ones, or in settled.
	young   wheel
	debtors ranking[owner]
	settled list[Request]
	// borrowed counts the overdue requests that started as prompt, and cutting those about to free their slot.
	borrowed, cutting int

	// short counts the open requests that wait out a shortage, and shortage is the last one's cause.
	short    int
	shortage string
}

func newShare(slots int) *share {
	slots = max(slots, 1)
	s := &share{slots: slots, topRank: magnitude(slots) + 1, trust: max(slots/16, leastOnTrust)}
	s.accounts, s.owners = map[accountKey]*account{}, map[string]*owner{}
	for st, part := range eighths {
		s.limits[st] = max(slots*part/8, 1)
	}
	return s
}

func (s *share) open() int { return s.held[prompt] }

// startable counts the waiting requests of the standings that may start one.
func (s *share) startable() (count int) {
	for st := range standings {
		if s.nextLineOf(st) != nil {
			count += s.waiting[st]
		}
	}
	return count
}

// add queues a request that has timeout for its reply.
func (s *share) add(r *Request, timeout, now time.Duration) {
	e := r.Batch.Endpoint
	a := s.enter(accountKey{e.Owner, e.SubscriptionID}, now)
	r.slot = slot{account: a, queue: &a.normal, submitted: now, patience: patienceFor(timeout)}
	r.place.owner = r
	if r.Failing {
		r.queue = &a.failing
	}
	q := r.queue
	if q.requests.push(&r.place); q.line == nil {
		s.join(a, q)
	} else {
		s.waiting[q.line.standing]++
	}
}

// join puts a queue, if it holds requests, at the end of the line where it now belongs.
func (s *share) join(a *account, q *queue) {
	if q.requests.len == 0 {
		return
	}
	st := a.standing
	if q == &a.failing {
		st = max(st, doubtful)
	}
	old, l := q.line, a.owner.line(st)
	switch q.line = l; {
	case a.open == 0:
		l.first.push(&q.turn)
	case !a.proven && a.owner.onTrust >= s.trust && a.open >= min(s.trust/a.owner.accounts, fewOnTrust):
		l.deferred.push(&q.turn)
	default:
		l.further.push(&q.turn)
	}
	s.waiting[st] += q.requests.len
	if old != nil {
		s.waiting[old.standing] -= q.requests.len
		s.rerank(old)
	}
	s.rerank(l)
}

func (s *share) rejoin(a *account) {
	s.join(a, &a.normal)
	s.join(a, &a.failing)
}

// rerank follows any change to a line. One whose rank stays keeps its place.
func (s *share) rerank(l *line) {
	q := l.next()
	if q == nil {
		s.turns[l.standing].remove(&l.turn)
	} else if rank := l.rankOf(q); !l.turn.has(rank) {
		s.tickets++
		l.ticket = s.tickets
		s.turns[l.standing].put(&l.turn, rank)
	}
}

// room is how many more requests of that rank the limit of one standing allows. It may be negative.
func (s *share) room(st standing, rank int) int {
	room := s.limits[st] - s.held[st]
	if rank > 0 {
		room -= (s.limits[st]/8*rank + s.topRank - 1) / s.topRank
	}
	return room
}

// barrier returns the tightest limit that keeps a request from starting, if there is one.
func (s *share) barrier(st standing, rank int) (_ standing, barred bool) {
	for ; s.room(st, rank) > 0; st-- {
		if st == prompt {
			return 0, false
		}
	}
	return st, true
}

// nextLine returns the line whose turn it is, or nil if none may start a request.
func (s *share) nextLine() (best *line) {
	for st := range standings {
		l := s.nextLineOf(st)
		if l != nil && (best == nil || l.turn.rank < best.turn.rank || l.turn.rank == best.turn.rank && l.ticket < best.ticket) {
			best = l
		}
	}
	return best
}

func (s *share) nextLineOf(st standing) *line {
	l := s.turns[st].lowest()
	if l == nil || st >= doubtful && s.givingWay() {
		return nil
	}
	if _, barred := s.barrier(st, l.turn.rank); barred {
		return nil
	}
	return l
}

// start opens and returns the request whose turn it is, or nil if none may start.
func (s *share) start(now time.Duration) *Request {
	l := s.nextLine()
	if l == nil {
		return nil
	}
	s.turns[l.standing].remove(&l.turn) // it goes to the end of its rank
	r := l.next().requests.first()
	r.line, r.standing = l, l.standing
	l.held++
	r.account.open++
	if r.onTrust = !r.account.proven; r.onTrust {
		r.account.owner.onTrust++
	}
	for st := range r.standing + 1 {
		s.held[st]++
	}
	s.dequeue(r)
	s.rejoin(r.account)
	s.young.add(r, now+r.patience)
	return r
}

func (s *share) dequeue(r *Request) {
	q, l := r.queue, r.queue.line
	s.waiting[l.standing]--
	r.place.leave()
	r.queue = nil
	if q.requests.len == 0 {
		q.turn.leave()
		q.line = nil
		s.rerank(l)
	}
}

// withdraw removes a waiting request.
func (s *share) withdraw(r *Request, now time.Duration) {
	s.dequeue(r)
	s.leave(r.account, now)
	r.account = nil
}

// waitingRequests returns them all.
func (s *share) waitingRequests() (waiting []*Request) {
	for _, a := range s.accounts {
		waiting = a.failing.requests.appendTo(a.normal.requests.appendTo(waiting))
	}
	return waiting
}

// finish frees the slot of an open request.
func (s *share) finish(r *Request, end ending, now time.Duration) {
	a := r.account
	s.unlist(r)
	r.line.held--
	s.rerank(r.line)
	for st := range r.standing + 1 {
		s.held[st]--
	}
	if r.overdue {
		if a.overdue--; r.standing == prompt {
			s.borrowed--
		}
	}
	if r.cut {
		s.cutting--
	}
	if r.short {
		s.short--
	}
	before, proven := a.standing, a.proven
	a.judge(r.overdue, end, now)
	if a.open--; a.open == 0 || a.standing != before || a.proven != proven {
		s.rejoin(a)
	}
	if r.onTrust {
		s.returnTrust(a.owner)
	}
	s.leave(a, now)
	r.account, r.line, r.short = nil, nil, false
}

// returnTrust lets one of the owner's deferred queues go on, if that leaves room for it.
func (s *share) returnTrust(o *owner) {
	if o.onTrust--; o.onTrust >= s.trust {
		return
	}
	for _, l := range o.lines {
		if l != nil && l.deferred.len > 0 {
			l.further.push(&l.deferred.first().turn)
			s.rerank(l)
			return
		}
	}
}

// deferred reports whether a request waits for its subscription to answer another.
func (r *Request) deferred() bool {
	return r.queue != nil && r.queue.turn.list == &r.queue.line.deferred
}

// judge sets the standing after a request has ended.
func (a *account) judge(overdue bool, end ending, now time.Duration) {
	if end == saysNothing {
		return
	}
	a.shortage, a.proven = "", end == answered
	switch {
	case !overdue && a.overdue == 0 && now >= a.promptFrom:
		a.standing = prompt
	case end == answered:
		a.standing = slow
	case overdue:
		a.standing = hanging
	}
}

// markShort notes that an open request met our own shortage, and returns how long that has lasted for its
// subscription. The request keeps its slot for a pause, which bounds the tries of all subscriptions together.
func (s *share) markShort(r *Request, cause string, now time.Duration) time.Duration {
	a := r.account
	if a.shortage == "" {
		a.shortageSince = now
	}
	a.shortage, s.shortage, r.short = cause, cause, true
	s.short++
	s.settle(r)
	if a.standing == prompt {
		// A shortage can be one endpoint's alone, as of ports, and then must not take every slot.
		a.standing = slow
		s.rejoin(a)
	}
	return now - a.shortageSince
}

package sender

import "time"

const (
	// rememberFor is how long an idle subscription keeps a standing other than prompt. It spans the first retries.
	rememberFor = 5 * time.Minute
	// cutPenalty keeps a subscription from being prompt after a cut. Else one that is prompt on some
	// partitions could have its slow request cut again and again, and never get it through.
	cutPenalty = 10 * time.Second
	// shortageGap is how long a subscription may be idle within one shortage.
	shortageGap = time.Second
	maxSpares   = 1024
)

// standing is what a subscription's requests can be expected to do with a slot, from best to worst.
type standing uint8

const (
	// prompt ones answer before they are overdue, or have not been heard from.
	prompt standing = iota
	// slow ones answer late.
	slow
	// doubtful ones failed last time, or have been overdue and have not yet answered.
	doubtful
	// hanging ones were last overdue and never answered.
	hanging
	standings
)

type accountKey struct{ owner, subscription string }

// account is what is known of one subscription. It exists only while that has requests, or is remembered.
type account struct {
	key accountKey
	// owner is nil while the account is idle.
	owner           *owner
	normal, failing queue
	open, overdue   int
	standing        standing
	promptFrom      time.Duration
	// proven means that it has answered, and has not been overdue since.
	proven bool
	// shortage is the cause, if the last request ended in one.
	shortage      string
	shortageSince time.Duration

	remembered link[account]
	idleSince  time.Duration
}

// queue holds waiting requests of one account. It is in a line whenever it holds any.
type queue struct {
	requests list[Request]
	line     *line
	turn     link[queue]
}

// owner is the subscriptions of one owner, or a single subscription that has none.
type owner struct {
	accounts int
	// onTrust counts the open requests that started while their subscription was not proven.
	onTrust int
	lines   [standings]*line // made when first needed
	// borrowed holds its requests that started as prompt and are overdue, oldest first. Only those are ever cut.
	borrowed list[Request]
	debt     ranked[owner]
}

// line is one owner's requests of one standing.
type line struct {
	standing standing
	// held counts the open requests.
	held int
	// Subscriptions with no request open go first. Within each list they take turns.
	first, further list[queue]
	// deferred ones have a few requests open and are not proven, while the owner has all that it may on trust.
	deferred list[queue]
	turn     ranked[line]
	// ticket orders the turns of equal rank across standings.
	ticket uint64
}

func (o *owner) line(st standing) *line {
	if o.lines[st] == nil {
		l := &line{standing: st}
		l.turn.owner, o.lines[st] = l, l
	}
	return o.lines[st]
}

// next returns the queue whose turn it is, or nil.
func (l *line) next() *queue {
	if q := l.first.first(); q != nil {
		return q
	}
	return l.further.first()
}

// rankOf orders requests for a slot: it grows with what the owner holds, and is one more if the subscription holds any.
func (l *line) rankOf(q *queue) int {
	if q.turn.list == &l.further {
		return magnitude(l.held) + 1
	}
	return magnitude(l.held)
}

// ledger keeps the accounts and their owners. Most live for one request, so it reuses them.
type ledger struct {
	accounts   map[accountKey]*account
	owners     map[string]*owner
	remembered list[account]

	spareAccounts spares[account]
	spareOwners   spares[owner]
}

// enter returns the account of a subscription that is about to have a request.
func (l *ledger) enter(key accountKey, now time.Duration) *account {
	a := l.accounts[key]
	switch {
	case a == nil:
		a = l.spareAccounts.take()
		a.key, a.normal.turn.owner, a.failing.turn.owner, a.remembered.owner = key, &a.normal, &a.failing, a
		l.accounts[key] = a
	case a.owner != nil:
		return a
	case now-a.idleSince > shortageGap:
		a.shortage = ""
	}
	a.remembered.leave()
	if a.owner = l.owners[key.owner]; a.owner == nil {
		a.owner = l.spareOwners.take()
		a.owner.debt.owner = a.owner
		if key.owner != "" {
			l.owners[key.owner] = a.owner
		}
	}
	a.owner.accounts++
	return a
}

// leave is called when one of the account's requests has ended.
func (l *ledger) leave(a *account, now time.Duration) {
	if a.open > 0 || a.normal.requests.len > 0 || a.failing.requests.len > 0 {
		return
	}
	if a.owner.accounts--; a.owner.accounts == 0 {
		delete(l.owners, a.key.owner)
		l.spareOwners.put(a.owner)
	}
	a.owner, a.idleSince = nil, now
	if a.standing == prompt {
		l.forget(a)
	} else {
		l.remembered.push(&a.remembered)
	}
}

func (l *ledger) forgetOld(now time.Duration) {
	for a := l.remembered.first(); a != nil && now-a.idleSince >= rememberFor; a = l.remembered.first() {
		a.remembered.leave()
		l.forget(a)
	}
}

func (l *ledger) forget(a *account) {
	delete(l.accounts, a.key)
	*a = account{}
	l.spareAccounts.put(a)
}

type spares[T any] []*T

func (s *spares[T]) take() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	spare := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return spare
}

func (s *spares[T]) put(spare *T) {
	if len(*s) < maxSpares {
		*s = append(*s, spare)
	}
}

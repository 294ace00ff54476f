package simulation

import (
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
)

const (
	// longBackOff stands for the processor's minute.
	longBackOff = 300 * time.Millisecond
	// lateness is how much of a late turn the next may make up for.
	lateness = 20 * time.Millisecond
)

// paced is what one node has sent to one subscriber, and heard from it.
type paced struct {
	// last is when the last request counts as sent, and gap what the rate asked for then.
	last time.Time
	gap  time.Duration
	// heldUntil has the end of each revision's Retry-After.
	heldUntil   map[int64]time.Time
	succeededAt time.Time
}

func (n *node) pacedOf(id string) *paced {
	if n.paced[id] == nil {
		n.paced[id] = &paced{heldUntil: map[int64]time.Time{}}
	}
	return n.paced[id]
}

// checkRate holds each node to its share of the rate, over any span of time and with no burst.
func (n *node) checkRate(l *life, rate float64) {
	w, x := n.w, n.pacedOf(l.id)
	if rate == 0 || w.account.deletions[l.id] != l.deletions {
		x.last = time.Time{}
		return
	}
	owned := 0
	for o := range w.allOwners {
		if o.node == n && o.cutAt.IsZero() {
			owned++
		}
	}
	served := w.kafka.served()
	gap := time.Duration(float64(time.Second) / rate * float64(served) / float64(min(max(owned, 1), served)))
	due := x.last.Add(min(gap, x.gap))
	if w.now.Before(due) {
		w.fail("%s is sent a request %s too soon for a rate of %g with %d of %d partitions", l.id, due.Sub(w.now), rate, owned, served)
	}
	if x.last, x.gap = w.now.Add(-lateness), gap; !due.Before(x.last) {
		w.seen["at the rate"]++
		x.last = due
	}
}

func (n *node) checkHold(l *life, v version) {
	// A hold ends with its subscription, which one partition may learn before another.
	if n.w.account.deletions[l.id] != l.deletions {
		return
	}
	until, held := n.pacedOf(v.record.ID).heldUntil[v.revision]
	if n.w.now.Before(until) {
		n.w.fail("%s is sent a request %s before the end of its Retry-After", v.record.ID, until.Sub(n.w.now))
	} else if held {
		n.w.seen["after a hold"]++
	}
}

func (n *node) heard(v version, r *request) {
	x := n.pacedOf(v.record.ID)
	switch until := n.w.now.Add(r.result.RetryAfter); {
	case r.cut:
	case r.result.Delivered():
		x.succeededAt = n.w.now
	case r.result.StatusCode == http.StatusTooManyRequests && until.After(x.heldUntil[v.revision]):
		x.heldUntil[v.revision] = until
	}
}

// backOff is the wait after a failure, whose end the jitter puts between two times.
type backOff struct {
	failedAt, soonest, latest time.Time
	long                      bool
	// earlyAt is when an early attempt last failed.
	earlyAt time.Time
}

func (b *backOff) failed(o *owner, r *request) {
	now, schedule := o.w.now, o.node.settings.schedule
	// A checkpoint keeps whole milliseconds.
	b.soonest = now.Add(schedule.Delay(r.Attempt, r.result.RetryAfter, 0) - time.Millisecond)
	b.latest = now.Add(schedule.Delay(r.Attempt, r.result.RetryAfter, 1))
	b.failedAt, b.long = now, b.latest.Sub(now) > longBackOff
}

// checkEarly is for a retry that comes before its time.
func (h *history) checkEarly(o *owner, l *life, r *request) {
	w := o.w
	w.note("early attempt", "%s partition %d", l.id, o.partition)
	switch {
	case o.node.pacedOf(l.id).succeededAt.Before(h.failedAt):
		w.fail("%s is retried early on partition %d, though nothing has succeeded since it failed", l.id, o.partition)
	case r.Last:
		w.fail("an early attempt of %s ends its schedule", l.id)
	case h.owner != o:
	case !h.long:
		w.fail("%s is retried early in a short back-off", l.id)
	case w.now.Before(h.earlyAt.Add(longBackOff)):
		w.fail("%s is retried early twice within %s", l.id, w.now.Sub(h.earlyAt))
	}
}

// test has the registrar's node send a test event if the rate allows one now. Every node hears of a success.
func (u *users) test(s *subscriber) {
	w, id := u.w, s.record.ID
	if w.office == nil || s.mood != prompt {
		return
	}
	n := w.office.node
	e, _ := n.table.Get(id)
	route := e.Route()
	if route == nil || route.Mode != table.Sending {
		return
	}
	ticket := &pacing.Ticket{Test: true, Call: func() {}}
	defer n.pacer.Return(ticket)
	if n.pacer.Take(ticket, route, lane.At(w.now)).Wait != "" {
		return
	}
	w.note("test", "%s", id)
	n.checkRate(w.account.byEpoch[route.Epoch], route.Rate)
	for _, other := range w.nodes {
		other.pacer.Succeeded(id)
		other.pacedOf(id).succeededAt = w.now
	}
}

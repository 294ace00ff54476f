package sender

import "time"

// Reason says why a request has not been sent. Its values are fit for a metric's label.
type Reason string

const (
	AllSlotsTaken     Reason = "all_slots_taken"
	SubscriptionShare Reason = "subscription_share"
	OwnerShare        Reason = "owner_share"
	// HeldBack is for a subscription that is slow, fails or hangs, while such ones hold their part of the slots.
	HeldBack Reason = "held_back"
	// Shortage is our own: of files, ports, memory or CPU.
	Shortage Reason = "shortage"
)

// Wait describes a request that has not been sent.
type Wait struct {
	Reason Reason
	Since  time.Time
	// Cause is the reason and its fix, in words that are safe to log and the same for as long as it lasts.
	Cause string
}

// Slots is how many requests may be open at once.
type Slots struct {
	Count int
	// FileLimit is the limit on open files if that made Count lower than was asked for, and otherwise 0.
	FileLimit int
	// NeededFileLimit would then allow what was asked for.
	NeededFileLimit int
}

// Slots never changes.
func (s *Sender) Slots() Slots { return s.slots }

// Waiting reports whether r has been submitted and still waits to be sent, and if so why. During a shortage,
// a request ends as cut after a pause of up to a second; the wait of the one that follows it goes on from there.
func (s *Sender) Waiting(r *Request) (_ Wait, waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.queue == nil && !r.short {
		return Wait{}, false
	}
	if a := r.account; a.shortage != "" {
		return Wait{Shortage, s.epoch.Add(min(a.shortageSince, r.submitted)), a.shortage}, true
	}
	fix := "raise --max-requests"
	if s.slots.FileLimit != 0 {
		fix = "raise the limit on open files (ulimit -n)"
	}
	reason, cause := s.share.why(r)
	if reason != Shortage {
		cause += fix
	}
	return Wait{reason, s.epoch.Add(r.submitted), cause}, true
}

// why explains a request that waits. Unless the reason is a shortage, the cause leads up to the fix of having more slots.
func (s *share) why(r *Request) (_ Reason, cause string) {
	if r.short || s.short*2 > s.open() {
		return Shortage, s.shortage
	}
	if r.deferred() {
		return OwnerShare, "the owner has many requests open to endpoints that have not answered; fix those, or "
	}
	l := r.queue.line
	limit, barred := s.barrier(l.standing, l.rankOf(r.queue))
	switch {
	case limit >= doubtful, l.standing >= doubtful && (limit == slow || s.givingWay()):
		return HeldBack, "the endpoint fails or hangs, and such endpoints hold their part of the request slots; fix it, or "
	case limit == slow:
		return HeldBack, "the endpoint is slow, and such endpoints hold their part of the request slots; make it answer sooner, or "
	case s.open() >= s.slots:
		return AllSlotsTaken, "all request slots are taken; "
	case !barred:
		return Shortage, "eep-stream's CPUs are too busy to start the request; give it more, or add processors"
	case l.held > r.account.open:
		return OwnerShare, "the owner's subscriptions hold their share of the request slots; send larger batches, or "
	}
	return SubscriptionShare, "the subscription holds its share of the request slots; send larger batches, or "
}

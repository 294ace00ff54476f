// Package lane is one subscription on one partition: a state machine with no goroutine, clock or I/O.
//
// A lane always holds exactly what its filter selects from its position up to where it has
// scanned, or knows the offsets from which to get that again. So it can drop its events at any
// time, and a batch that is read again is the same batch.
package lane

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/retry"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// Policy is the operator's rule for failures.
type Policy struct {
	Schedule   retry.Schedule
	PauseAfter int
	// LongBackOff is the wait beyond which a success elsewhere earns an early attempt, and the time
	// from one that fails to the next.
	LongBackOff time.Duration
	// Jitter returns a number in [0, 1).
	Jitter func() float64
}

// Cursor is a reader's place in the log. The reader offers every selected event that it passes to
// each lane attached to it.
type Cursor struct{ Next int64 }

// Lane is not safe for concurrent use.
type Lane struct {
	route  *table.Route
	policy *Policy

	// cursor is nil while the lane is detached.
	cursor *Cursor
	// from is the lowest offset that the lane takes, and where it goes on when detached.
	// While Collecting it does not move, and is the position to fall back to.
	from int64

	waiting backlog
	// waitedSince keeps the age of waiting events that were dropped.
	waitedSince Time
	passed      passed
	// batches is the window, from the oldest unacknowledged batch on.
	batches []*Batch

	// quota, if set, bounds the weight of waiting: the subscriber has been too slow for the buffer.
	quota      int64
	refilledAt Time
	// trimmed is set when Trim runs during an open request. Reading on is useless until that request ends.
	trimmed bool
	// deferred keeps it from cutting another batch until one of its requests ends.
	deferred bool
	// withheld is set for good once the lane must start no more requests before a handover.
	withheld bool
	// restsUntil, if set, is when the lane reads again what it dropped while it waits for its turn.
	restsUntil Time
	// tooLargeEnd, if set, is the offset after the last event that TooLarge stopped the lane at.
	tooLargeEnd int64
	// earlyFrom is the soonest time for an early attempt.
	earlyFrom Time

	trouble *checkpoint.Trouble
	gaps    checkpoint.Ranges
}

// New returns a detached lane at the entry's position.
func New(route *table.Route, policy *Policy, e checkpoint.Entry) Lane {
	l := Lane{route: route, policy: policy, from: e.Offset, gaps: append(checkpoint.Ranges(nil), e.Gaps...)}
	sameRevision := e.Revision == route.Revision
	if e.Trouble != nil {
		trouble := *e.Trouble
		l.trouble = &trouble
		if !sameRevision {
			l.resetFailures()
		}
	}
	switch {
	case e.Batch == nil && (e.Trouble == nil || route.Mode.Indexed() && !e.Dormant):
	case e.Batch == nil:
		// It had a batch when it was paused.
		l.waitedSince = longAgo
	case sameRevision && route.Mode == table.Sending:
		b := &Batch{first: e.Offset, last: e.Batch.Last, weight: e.Batch.Weight, attempts: e.Batch.Attempts, due: max(At(e.Batch.Due), longAgo)}
		if b.attempts > 0 && route.DeadLetters && policy.Schedule.Exhausts(b.attempts) {
			l.exhaust(b)
		}
		l.batches, l.from = []*Batch{b}, b.last+1
	default:
		l.waitedSince = longAgo
	}
	return l
}

// Entry returns what New needs to go on from here. Of a window it keeps the oldest batch.
func (l *Lane) Entry() checkpoint.Entry {
	e := checkpoint.Entry{Epoch: l.route.Epoch, Offset: l.Position(), Dormant: l.State() == Dormant}
	e.Gaps = append(e.Gaps, l.gaps...)
	if len(l.batches) > 0 && !l.batches[0].stale {
		b := l.batches[0]
		e.Batch = &checkpoint.Batch{Last: b.last, Weight: b.weight, Attempts: b.attempts}
		if b.attempts > 0 {
			e.Batch.Due = b.due.Time()
		}
	}
	if l.trouble != nil {
		trouble := *l.trouble
		e.Trouble = &trouble
	}
	if e.Batch != nil || e.Trouble != nil {
		e.Revision = l.route.Revision
	}
	return e
}

// Route returns the subscription's route as of the last Update.
func (l *Lane) Route() *table.Route { return l.route }

// Position is the lowest offset that may still be owed, or checkpoint.Unstarted.
func (l *Lane) Position() int64 {
	switch {
	case len(l.batches) > 0:
		return l.batches[0].first
	case l.route.Mode == table.Collecting:
		return l.from
	case !l.waiting.empty():
		return l.waiting.blocks[0].first
	}
	return l.Scan()
}

// Scan is the next offset that the lane needs to have read.
func (l *Lane) Scan() int64 {
	if l.cursor == nil {
		return l.from
	}
	return max(l.from, l.cursor.Next)
}

// Cursor returns nil while the lane is detached.
func (l *Lane) Cursor() *Cursor { return l.cursor }

// Attach puts the lane on a cursor that is not past its Scan.
func (l *Lane) Attach(c *Cursor) { l.cursor = c }

// Start gives an unstarted lane its offset.
func (l *Lane) Start(offset int64) { l.from = offset }

// Discardable reports whether the lane can be discarded: it is at the head, and owes and remembers nothing.
func (l *Lane) Discardable(head *Cursor) bool {
	return l.cursor == head && l.from <= head.Next && l.route.Mode == table.Sending &&
		len(l.batches) == 0 && l.waiting.empty() && len(l.gaps) == 0 &&
		(l.trouble == nil || (l.trouble.Failures == 0 && !l.trouble.Gone))
}

// Parkable reports whether the lane's Entry says all there is to it until the subscription is served again.
func (l *Lane) Parkable() bool {
	return !l.route.Mode.Indexed() && l.from != checkpoint.Unstarted && len(l.batches) == 0 && l.waiting.empty() && len(l.gaps) == 0
}

// Withhold keeps the lane from starting any more requests.
func (l *Lane) Withhold() { l.withheld = true }

// Defer says that the request just opened must wait to start.
func (l *Lane) Defer() { l.deferred = true }

// Close releases all that the lane holds.
func (l *Lane) Close() {
	l.dropWaiting()
	for _, b := range l.batches {
		b.Evict()
	}
	l.batches, l.cursor = nil, nil
}

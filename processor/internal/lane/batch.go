package lane

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

type batchState uint8

const (
	// unloaded keeps only its offsets.
	unloaded batchState = iota
	loading
	loaded
)

// Batch is the events of one request, and of every retry of it.
type Batch struct {
	// Token names the open request. The lane's owner sets it.
	Token uint64

	first, last int64
	weight      int64
	state       batchState
	events      []*Event
	// reserve, if set, is charged the batch's whole weight in place of its events' pools.
	reserve *Pool

	attempts int
	due      Time
	// opened is set while a request is open, which uses route.
	opened Time
	route  *table.Route

	done bool
	// stale means that the subscription changed, so the batch ends with its open request.
	stale bool
	// exhausted, if set, is the reason for sending its events to the dead letters when they are read again.
	exhausted string
}

// Attempt is the number of the open or next attempt.
func (b *Batch) Attempt() int { return b.attempts + 1 }

// Weight is the memory that the batch's events take.
func (b *Batch) Weight() int64 { return b.weight }

// Opened is when its open request was made.
func (b *Batch) Opened() Time { return b.opened }

// Route is the route that its open request uses.
func (b *Batch) Route() *table.Route { return b.route }

// Stale reports whether the subscription has changed since the batch was made.
func (b *Batch) Stale() bool { return b.stale }

// Events returns the events for a request, and when the oldest was produced.
func (b *Batch) Events() ([]outbound.Event, time.Time) {
	events := make([]outbound.Event, len(b.events))
	for i, e := range b.events {
		events[i] = e.Event
	}
	return events, b.events[0].Produced.Time()
}

// waits reports whether the batch still needs an attempt, and has none open.
func (b *Batch) waits() bool { return !b.done && b.opened == 0 }

// Evict drops the events of a batch whose request may still be reading them.
func (b *Batch) Evict() {
	for _, e := range b.events {
		e.lent = e.lent || b.opened != 0
	}
	b.unload()
}

// unload drops the events, which no request may be reading.
func (b *Batch) unload() {
	if b.reserve != nil {
		b.reserve.Used -= b.weight
	} else {
		for _, e := range b.events {
			e.release()
		}
	}
	b.state, b.events, b.reserve = unloaded, nil, nil
}

// Next returns a batch to send now, or nil. With flush, a short batch does not wait to fill.
func (l *Lane) Next(now Time, flush bool) *Batch {
	if !l.sends() {
		return nil
	}
	for _, b := range l.batches {
		if b.waits() && b.state == loaded && b.due <= now {
			b.opened, b.route = now, l.route
			return b
		}
	}
	if !l.mayBatch() {
		return nil
	}
	cannotGrow := l.cursor == nil && !l.hasRoom()
	if !flush && !cannotGrow && !l.route.Limits.Filled(len(l.waiting), l.waitingBytes) && now < l.leavesAt() {
		return nil
	}
	b := l.cutBatch()
	b.opened, b.route = now, l.route
	return b
}

// Wake returns when the lane next has a batch due, or zero.
func (l *Lane) Wake(now Time) Time {
	if !l.sends() {
		return 0
	}
	var wake Time
	for _, b := range l.batches {
		if b.waits() && b.due > now {
			wake = wake.Sooner(b.due)
		}
	}
	if l.mayBatch() {
		wake = wake.Sooner(l.leavesAt())
	}
	return wake
}

// Open yields the batches that have a request open.
func (l *Lane) Open(yield func(*Batch) bool) {
	for _, b := range l.batches {
		if b.opened != 0 && !yield(b) {
			return
		}
	}
}

func (l *Lane) mayBatch() bool { return len(l.waiting) > 0 && len(l.batches) < l.route.Window }

func (l *Lane) leavesAt() Time { return l.waiting[0].Read.Sooner(l.waitedSince).Add(l.route.BatchWait) }

// cutBatch moves as many waiting events as fit, and at least one, into a new batch.
func (l *Lane) cutBatch() *Batch {
	b := &Batch{state: loaded}
	n, size, limits := 0, int64(0), l.route.Limits
	for _, e := range l.waiting {
		if size += int64(len(e.Envelope)); !limits.Allows(n+1, size) {
			break
		}
		n++
		b.weight += e.weight()
		l.waitingBytes -= int64(len(e.Envelope))
	}
	l.waitingWeight -= b.weight
	if n == len(l.waiting) {
		b.events, l.waiting = l.waiting, nil
	} else {
		b.events = slices.Clone(l.waiting[:n])
		clear(l.waiting[:n])
		l.waiting = l.waiting[n:]
	}
	b.first, b.last = b.events[0].Offset, b.events[n-1].Offset
	l.batches, l.waitedSince = append(l.batches, b), 0
	return b
}

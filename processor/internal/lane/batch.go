package lane

import (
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
	blocks      []*block
	// produced outlasts the blocks, and is that of the first.
	produced Time
	// reread counts what has been read again while it is loading.
	reread fill
	// reserve, if set, is charged the batch's whole weight in place of its blocks' pools.
	reserve *Pool

	attempts int
	due      Time
	// earlyAt, if set, is the time of an early attempt.
	earlyAt Time
	middle  middle
	// opened is set while a request is open, which uses route.
	opened Time
	route  *table.Route

	done bool
	// stale means that the subscription changed, so the batch ends with its open request.
	stale bool
	// exhausted, if set, is the reason for sending its events to the dead letters when they are read again.
	exhausted string
	// postponed means that due is when the dead letters may have room, and not a time of the retry schedule.
	postponed bool
	// refused means that it is exhausted by a status in split_on, which is no failure.
	refused bool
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
	var count int32
	for _, k := range b.blocks {
		count += k.events
	}
	events := make([]outbound.Event, 0, count)
	for _, k := range b.blocks {
		events = k.appendEvents(events)
	}
	// A half may share a block with the other.
	for events[0].Offset < b.first {
		events = events[1:]
	}
	for events[len(events)-1].Offset > b.last {
		events = events[:len(events)-1]
	}
	events[0].Follows = false
	return events, b.blocks[0].produced.Time()
}

// waits reports whether the batch still needs an attempt, and has none open.
func (b *Batch) waits() bool { return !b.done && b.opened == 0 }

// Evict drops the events of a batch whose request may still be reading them.
func (b *Batch) Evict() {
	for _, k := range b.blocks {
		k.lent = k.lent || b.opened != 0
	}
	b.unload()
}

// unload drops the events, which no request may be reading.
func (b *Batch) unload() {
	if len(b.blocks) > 0 {
		b.produced = b.blocks[0].produced
	}
	if b.reserve != nil {
		b.reserve.Used -= b.weight
	} else {
		for _, k := range b.blocks {
			k.release()
		}
	}
	b.state, b.blocks, b.reread, b.reserve = unloaded, nil, fill{}, nil
}

// Ready reports whether there is a batch to send now. With flush, a short batch does not wait to fill.
func (l *Lane) Ready(now Time, flush bool) bool {
	switch {
	case !l.sends():
		return false
	case l.dueBatch(now) != nil:
		return l.windowOpen()
	case !l.mayBatch():
		return false
	}
	cannotGrow := l.cursor == nil && !l.hasRoom()
	return flush || cannotGrow || l.waiting.filled(&l.route.Limits) || now >= l.leavesAt()
}

// Next opens the request of a lane that is Ready. Until then, its next batch goes on filling.
func (l *Lane) Next(now Time) *Batch {
	b := l.dueBatch(now)
	if b == nil {
		l.growQuota()
		b = l.cutBatch()
	}
	b.opened, b.route = now, l.route
	if len(l.route.SplitOn) > 0 {
		b.findMiddle()
	}
	return b
}

func (l *Lane) dueBatch(now Time) *Batch {
	for _, b := range l.window() {
		if b.waits() && b.state == loaded && b.dueAt() <= now {
			return b
		}
	}
	return nil
}

// Wake returns when the lane next has a batch due or its rest ends, or zero.
func (l *Lane) Wake(now Time) Time {
	wake := l.restsUntil
	if !l.sends() {
		return wake
	}
	for _, b := range l.window() {
		if b.waits() && b.dueAt() > now {
			wake = wake.Sooner(b.dueAt())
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

func (l *Lane) mayBatch() bool {
	return !l.waiting.empty() && len(l.batches) < l.route.Window && !l.deferred
}

func (l *Lane) leavesAt() Time {
	return l.waiting.blocks[0].read.Sooner(l.waitedSince).Add(l.route.BatchWait)
}

// cutBatch moves as many waiting events as fit, and at least one, into a new batch.
func (l *Lane) cutBatch() *Batch {
	b := &Batch{state: loaded}
	b.blocks, b.weight = l.waiting.cut(&l.route.Limits)
	b.first, b.last = b.blocks[0].first, b.blocks[len(b.blocks)-1].last
	l.batches, l.waitedSince = append(l.batches, b), 0
	return b
}

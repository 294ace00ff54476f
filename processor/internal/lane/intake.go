package lane

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// A lane that empties its quota faster than this gets twice the quota.
const refillEvery = 2 * time.Second

const largestQuota = 1 << 40

// A lane whose oldest request hangs gathers only so many blocks or so much weight, or one batch if that is more.
const (
	blocksBehindAHang, weightBehindAHang = 128, 128 << 10

	hangsAfter = 5 * time.Second
	// deferredHangsAfter is for a subscription that has not answered yet, like many others of its owner.
	deferredHangsAfter = 500 * time.Millisecond
)

// Want is what a lane does with an event that its subscription selects.
type Want uint8

// The answers to an Offer.
const (
	// Pass means that the lane has had the event, or will read it again later.
	Pass Want = iota
	// Keep means that the event must be given to Take.
	Keep
	// DeadLetter means that its record must go to the dead letters.
	DeadLetter
)

// Offer asks an attached lane about an event that its subscription selects. For DeadLetter it also says why.
func (l *Lane) Offer(e *Event) (Want, string) {
	offset := e.Offset
	if offset < l.from {
		return Pass, ""
	}
	if l.inWindow(offset) {
		switch b := l.loadingAt(offset); {
		case b == nil:
			return Pass, ""
		case b.exhausted != "":
			return DeadLetter, b.exhausted
		case !l.endIfFull(b, e):
			return Keep, ""
		}
	}
	if q := &l.waiting; q.several && (len(q.blocks) >= blocksBehindAHang || q.weight >= weightBehindAHang) && l.hangs(e.Read) {
		l.quota = q.weight
	}
	if l.takesEvents() && (l.quota == 0 || l.waiting.weight < l.quota) {
		return Keep, ""
	}
	l.passed = passed{offset, e.Produced}
	l.FallBehind(offset)
	return Pass, ""
}

// FallBehind detaches the lane at an event that it does not take, and that it does not Reload.
func (l *Lane) FallBehind(offset int64) {
	if l.route.Mode == table.Collecting {
		l.rewind(l.from)
	} else {
		l.from, l.cursor = offset, nil
		l.FinishLoading()
	}
}

// Reloads reports whether an event that the lane answered Keep to is for a batch that has its room already.
func (l *Lane) Reloads(offset int64) bool { return l.inWindow(offset) }

func (l *Lane) hangs(now Time) bool {
	patience := hangsAfter
	if l.deferred {
		patience = deferredHangsAfter
	}
	return len(l.batches) > 0 && l.batches[0].opened != 0 && now > l.batches[0].opened.Add(patience)
}

// Take gives the lane an event that it answered Keep to. It reports whether that may have changed
// what the lane does next, which most events that join a waiting batch do not.
func (l *Lane) Take(e *Event) bool {
	if l.inWindow(e.Offset) {
		b, k := l.loadingAt(e.Offset), e.sharedBlock()
		b.blocks, b.reread, k.lent = append(b.blocks, k), b.reread.plus(1, k.envelopeBytes), true
		return true
	}
	first := l.waiting.empty()
	l.waiting.add(e, &l.route.Limits)
	return first || l.waiting.filled(&l.route.Limits) && l.mayBatch()
}

// WantsRead reports whether a detached lane should be attached again.
func (l *Lane) WantsRead() bool {
	if l.cursor != nil || l.from == checkpoint.Unstarted || l.NeedsPause() {
		return false
	}
	if l.route.Mode != table.Sending {
		// A new subscription is only moments behind, and gets one try at joining the head.
		return l.route.Provisional() && l.refilledAt == 0 && l.quota == 0
	}
	return l.Loading() || l.hasRoom()
}

// Refill attaches a detached lane that WantsRead.
func (l *Lane) Refill(c *Cursor, now Time) {
	if now < l.refilledAt.Add(refillEvery) {
		l.quota = min(2*l.quota, largestQuota)
	}
	l.cursor, l.refilledAt = c, now
}

// growQuota is for a batch that is about to be cut. A subscription with a rate or a timeout of its own may
// never empty its quota quickly, and would be left to send short batches just where requests are scarce.
func (l *Lane) growQuota() {
	scarce := l.route.Rate > 0 || l.route.Endpoint.Timeout > 0
	if scarce && l.cursor == nil && l.waiting.weight > l.quota/2 && !l.waiting.filled(&l.route.Limits) {
		l.quota = min(2*l.quota, largestQuota)
	}
}

func (l *Lane) hasRoom() bool {
	for _, b := range l.batches {
		// Reloading that batch would drop whatever is read now.
		if b.waits() && b.state == unloaded {
			return false
		}
	}
	if l.stoppedAtTooLarge() && l.pending() {
		return false
	}
	return !l.trimmed && l.takesEvents() && (l.quota == 0 || l.waiting.weight <= l.quota/2)
}

func (l *Lane) inWindow(offset int64) bool {
	return len(l.batches) > 0 && offset <= l.batches[len(l.batches)-1].last
}

// dropWaiting detaches the lane at its first waiting event, if it has any.
func (l *Lane) dropWaiting() {
	if l.waiting.empty() {
		return
	}
	l.waitedSince = l.waitedSince.Sooner(l.waiting.blocks[0].read)
	l.dropWaitingFrom(0)
}

// dropWaitingFrom detaches the lane at that block of its backlog.
func (l *Lane) dropWaitingFrom(i int) {
	l.passed = passed{l.waiting.blocks[i].first, l.waiting.blocks[i].produced}
	if l.route.Mode != table.Collecting {
		l.from = l.waiting.blocks[i].first
	}
	l.waiting.keep(i, &l.route.Limits)
	l.cursor = nil
}

// rewind detaches the lane at an offset that is not past any waiting event or loading batch.
func (l *Lane) rewind(offset int64) {
	l.dropWaiting()
	for _, b := range l.batches {
		if b.state == loading {
			b.blocks, b.reread = nil, fill{}
		}
	}
	l.from, l.cursor = offset, nil
}

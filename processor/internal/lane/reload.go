package lane

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/table"
)

// NeedsReload returns a batch that is due but has only its offsets, or nil.
func (l *Lane) NeedsReload(now Time) *Batch {
	if !l.sends() || l.Rests() {
		return nil
	}
	for _, b := range l.window() {
		if b.waits() && b.state == unloaded && b.dueAt() <= now {
			return b
		}
	}
	return nil
}

// Reload detaches the lane so that it reads the batch again. The room is charged to reserve at once,
// because batches that each hold a part of their events could fill a pool and none ever leave.
func (l *Lane) Reload(b *Batch, reserve *Pool) {
	b.state, b.reserve = loading, reserve
	reserve.Used += b.weight
	oldest := l.batches[slices.IndexFunc(l.batches, isLoading)]
	l.rewind(oldest.first)
}

// Loading reports whether the lane is reading a batch again.
func (l *Lane) Loading() bool { return slices.ContainsFunc(l.batches, isLoading) }

// FinishLoading completes the batches whose offsets the lane has scanned.
func (l *Lane) FinishLoading() {
	scan := l.Scan()
	for _, b := range l.batches {
		switch {
		case b.state != loading || b.last >= scan:
		case b.refused:
			b.finish()
		case b.exhausted != "":
			l.countExhausted(b)
			b.finish()
		case len(b.blocks) == 0:
			// Kafka has removed them all.
			b.finish()
		default:
			b.state, b.first = loaded, b.blocks[0].first
		}
	}
	l.advance()
}

// DetachIfBlocked ends the reading of a lane that has its batch again and takes nothing more until that is acknowledged.
func (l *Lane) DetachIfBlocked() {
	if l.route.Mode == table.Sending && l.State() == Blocked && !l.Loading() && l.waiting.empty() {
		l.from, l.cursor = l.Scan(), nil
	}
}

// Postpone stops reading an exhausted batch at the offset, whose dead letter could not be taken, until then.
func (l *Lane) Postpone(offset int64, until Time) {
	b := l.loadingAt(offset)
	b.first, b.due, b.postponed = offset, until, true
	b.unload()
}

// endIfFull ends a loading batch before an event that it has no room for, and reports whether that leaves the event
// outside the window. It happens only to a restored batch, when this processor takes records for events that the last one refused.
func (l *Lane) endIfFull(b *Batch, e *Event) bool {
	if b.reread.plus(1, int64(len(e.Envelope))).within(&l.route.Limits) {
		return false
	}
	rest := &Batch{first: e.Offset, last: b.last, weight: e.weight(), state: loading, reserve: b.reserve}
	b.last = b.blocks[len(b.blocks)-1].last
	next := slices.Index(l.batches, b) + 1
	if next == len(l.batches) {
		return true
	}
	// Later batches have left already, so the rest needs one of its own before them.
	rest.reserve.Used += rest.weight
	l.batches = slices.Insert(l.batches, next, rest)
	return false
}

func (l *Lane) loadingAt(offset int64) *Batch {
	for _, b := range l.batches {
		if b.state == loading && b.first <= offset && offset <= b.last {
			return b
		}
	}
	return nil
}

func isLoading(b *Batch) bool { return b.state == loading }

func (l *Lane) countExhausted(b *Batch) {
	if l.trouble == nil {
		// Another batch of the window has been acknowledged since.
		l.noteFailure(b.due, b.exhausted)
	}
	l.trouble.Failures++
}

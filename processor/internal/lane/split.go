package lane

import (
	"fmt"
	"slices"
)

// middle is where a batch would be halved. It is noted with each request, since the events may have
// been dropped by the time of the reply. It is zero for a single event.
type middle struct {
	// last and weight are the first half's, and next is the first offset of the second.
	last, weight, next int64
}

func (b *Batch) findMiddle() {
	events, _ := b.Events()
	half := len(events) / 2
	if b.middle = (middle{}); half == 0 {
		return
	}
	b.middle = middle{last: events[half-1].Offset, next: events[half].Offset}
	for _, e := range events[:half] {
		b.middle.weight += (&Event{ID: e.ID, Envelope: e.Envelope, Origin: e.Origin}).weight()
	}
	// A restored batch has the weight that its last owner found, who may have read other records as events.
	b.middle.weight = min(b.middle.weight, b.weight)
}

// refused deals with a status that is in split_on, and reports false if that leaves an ordinary failure.
func (l *Lane) refused(b *Batch, status int, now Time) bool {
	switch {
	case b.middle != middle{}:
		at := slices.Index(l.batches, b)
		l.batches = slices.Insert(l.batches, at+1, b.halve())
	case l.route.DeadLetters:
		b.exhausted, b.refused, b.due = fmt.Sprintf("refused with HTTP %d, which is in split_on", status), true, now
		b.unload()
	default:
		return false
	}
	return true
}

// halve makes the batch its own first half, and returns the second. Both are new batches with a schedule of their own.
func (b *Batch) halve() *Batch {
	m := b.middle
	second := &Batch{first: m.next, last: b.last, weight: b.weight - m.weight, state: b.state, reserve: b.reserve}
	b.last, b.weight, b.attempts, b.due = m.last, m.weight, 0, 0
	if b.state != loaded {
		return second
	}
	at := slices.IndexFunc(b.blocks, func(k *block) bool { return k.last >= m.next })
	second.blocks = slices.Clone(b.blocks[at:])
	if k := b.blocks[at]; k.first <= m.last {
		// Both have events in it. Only a lane's own blocks hold several, and a reloaded batch has none of those.
		k.hold()
		at++
	}
	clear(b.blocks[at:])
	b.blocks = b.blocks[:at]
	return second
}

// window returns the batches that may be sent. After a split, more wait behind them.
func (l *Lane) window() []*Batch { return l.batches[:min(len(l.batches), l.route.Window)] }

// windowOpen reports whether another request may be open. A split pushes open batches out of the window.
func (l *Lane) windowOpen() bool {
	if len(l.batches) <= l.route.Window {
		return true
	}
	open := 0
	for range l.Open {
		open++
	}
	return open < l.route.Window
}

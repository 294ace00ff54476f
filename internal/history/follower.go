package history

import (
	"slices"
	"time"
)

// What may wait at the tail. A follower that has more is dropped from it, and reads that part of the log by itself.
const (
	// Each follower may always have this much.
	ownQueueBytes = 32 << 10
	// It may have more for a short while, as long as there is room in the pool, which counts a shared event once.
	longestQueueBytes = 16 << 20
	queuePoolBytes    = 32 << 20
	longestQueueWait  = 2 * time.Second
)

// live is an event that the tail has read, with its whole envelope as the body.
type live struct {
	candidate
	read time.Time
	// queues counts those that hold it.
	queues int
}

// follower is a stream's place at the tail. All but wake is guarded by the tail's lock.
type follower struct {
	tail      *tail
	id        int64
	selection Selection
	// wake has a token whenever take may have something to say.
	wake chan struct{}

	queue      []*live
	bytes      int
	overflowed bool
}

// takeState says how a follower stands after take.
type takeState int

const (
	// waiting: it has more events.
	waiting takeState = iota
	// drained: it has had all that is selected up to the tail's position.
	drained
	// ended is drained, at a tail that reads no more. Its failure may then be read.
	ended
	// overflowed: it has lost events up to the tail's position, and gets them again from there on.
	overflowed
)

func (w *follower) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *follower) offer(e *live) {
	t, size := w.tail, e.size()
	pooled := t.queuedBytes
	if e.queues == 0 {
		pooled += size
	}
	if w.bytes+size > ownQueueBytes && (len(w.queue) > 0 && w.bytes+size > longestQueueBytes || pooled > queuePoolBytes) {
		w.overflow()
		return
	}
	e.queues++
	w.queue, w.bytes, t.queuedBytes = append(w.queue, e), w.bytes+size, pooled
	w.signal()
}

// dropIfSlow keeps a reader that takes nothing from holding the pool.
func (w *follower) dropIfSlow(now time.Time) {
	if w.bytes > ownQueueBytes && now.Sub(w.queue[0].read) > longestQueueWait {
		w.overflow()
	}
}

func (w *follower) overflow() {
	w.remove(len(w.queue))
	w.overflowed = true
	w.signal()
}

// remove takes the first n events off the queue.
func (w *follower) remove(n int) {
	for _, e := range w.queue[:n] {
		w.bytes -= e.size()
		if e.queues--; e.queues == 0 {
			w.tail.queuedBytes -= e.size()
		}
	}
	clear(w.queue[:n])
	if w.queue = w.queue[n:]; len(w.queue) == 0 {
		w.queue = nil
	}
}

// take returns the next events from a position on, merged by time. Unless more are waiting, it sets reached to the
// tail's position.
func (w *follower) take(from position, limit, maxBytes int, reached position) (events []candidate, state takeState) {
	t := w.tail
	t.mu.Lock()
	n, bytes := 0, 0
	for ; n < len(w.queue) && len(events) < limit; n++ {
		// A stream that began at the log's end is ahead of a tail that has not read that far.
		if e := w.queue[n]; e.Offset >= from[e.slot] {
			if bytes += len(e.Body); bytes > maxBytes && len(events) > 0 {
				break
			}
			events = append(events, e.candidate)
		}
	}
	switch w.remove(n); {
	case len(w.queue) > 0:
		state = waiting
	case w.overflowed:
		state, w.overflowed = overflowed, false
	case t.ended:
		state = ended
	default:
		state = drained
	}
	if state != waiting {
		copy(reached, t.next)
	}
	if state == waiting || t.ended {
		w.signal()
	}
	t.mu.Unlock()
	mergeByTime(events)
	return events, state
}

func (w *follower) behind() bool {
	w.tail.mu.Lock()
	defer w.tail.mu.Unlock()
	return len(w.queue) > 0 || w.overflowed
}

// mergeByTime sorts events that are in order within each partition, and keeps them so.
func mergeByTime(events []candidate) {
	if len(events) < 2 {
		return
	}
	latest := make(map[int]int64)
	for i := range events {
		e := &events[i]
		latest[e.slot] = max(latest[e.slot], e.Time.UnixMilli())
		e.rank = rank{latest[e.slot], e.slot, e.Offset}
	}
	slices.SortFunc(events, func(a, b candidate) int { return a.rank.compare(b.rank) })
}

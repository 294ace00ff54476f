package history

import (
	"math"

	"github.com/eep-stream/eep-stream/event"
)

// Each fetch of a track is twice the last, so that what is fetched and not needed stays a small part.
const (
	leastFetchBytes = 32 << 10
	mostFetchBytes  = 1 << 20
	firstWindow     = 32
	largestWindow   = 1 << 16
)

// track is one scan's progress in one partition.
//
// Kafka reads only forwards. So newest first, a track reads a window of offsets at a time, each below the last.
type track struct {
	slot     int
	backward bool
	// low and high bound what is left to read. Forwards the window is all of that.
	low, high int64
	// next lies in the window, which begins at window and ends at high.
	window, next int64
	// windowTime is the latest time in it so far, and windowClock the clock at its end.
	windowTime, windowClock int64
	// fetchBytes is the size of the next fetch, and fetchRecords about how many records that brings.
	fetchBytes   int
	fetchRecords int64

	// clock is about the time of the next event's rank, once the track has started.
	clock   int64
	started bool
	// floor is the least time that the next event's rank may have, and nextFloor is that for the next window.
	floor, nextFloor int64

	// resumeAt is set if a selected event did not get into the page: the next page goes on there.
	resumeAt int64
	cut      bool
}

func newTrack(slot int, low, high int64, backward bool, fetchBytes int) track {
	t := track{
		slot: slot, backward: backward, low: low, high: high, next: low, fetchBytes: fetchBytes,
		clock: math.MinInt64, floor: math.MinInt64, nextFloor: math.MinInt64,
	}
	if backward {
		t.openWindow(firstWindow)
	}
	return t
}

func (t *track) done() bool { return t.low >= t.high }

// inWindow reports whether the track has read part of a window, whose events are of no use without the rest.
func (t *track) inWindow() bool { return t.backward && !t.done() && t.next > t.window }

func (t *track) openWindow(records int64) {
	t.window = max(t.low, t.high-records)
	t.next, t.windowTime, t.windowClock = t.window, math.MinInt64, t.clock
}

func (t *track) rankAt(time, offset int64) rank {
	if t.backward {
		return rank{time, -t.slot, -offset}
	}
	return rank{time, t.slot, offset}
}

// frontier comes after all the events that the track has offered, and about before all that it has not read.
func (t *track) frontier() rank {
	if t.backward {
		return t.rankAt(t.clock, t.high-1)
	}
	return t.rankAt(t.clock, t.low)
}

// fetched sizes the next fetch and window by this fetch.
func (t *track) fetched(records int64, bytes int) {
	t.fetchBytes = min(2*t.fetchBytes, mostFetchBytes)
	t.fetchRecords = min(records, largestWindow) * int64(t.fetchBytes) / int64(max(bytes, 1))
}

// see notes the next record, and returns its rank.
func (t *track) see(r *event.Record, selected bool) rank {
	stamp := r.Time.UnixMilli()
	if !t.backward {
		if t.clock = max(stamp, t.floor); selected {
			t.floor = t.clock
		}
		return t.rankAt(t.clock, r.Offset)
	}
	if t.windowTime == math.MinInt64 {
		t.windowTime, t.windowClock = stamp, max(-stamp, t.floor)
	}
	if !selected {
		return rank{}
	}
	t.windowTime = max(t.windowTime, stamp)
	time := max(-t.windowTime, t.floor)
	t.nextFloor = max(t.nextFloor, time)
	return t.rankAt(time, r.Offset)
}

// advance says that all below the offset has been read, and reports whether that ends the window.
func (t *track) advance(offset int64) (ended bool) {
	t.next = min(max(t.next, offset), t.high)
	if !t.backward {
		t.low, t.started = t.next, true
		return t.done()
	}
	if t.next < t.high {
		return false
	}
	records := t.high - t.window
	t.high, t.clock, t.floor, t.started = t.window, t.windowClock, t.nextFloor, true
	t.openWindow(max(1, min(t.fetchRecords*7/8, 16*records, largestWindow)))
	return true
}

// leave makes the next page read that offset again.
func (t *track) leave(offset int64) {
	switch {
	case t.backward && (!t.cut || offset >= t.resumeAt):
		t.resumeAt = offset + 1
	case !t.backward && (!t.cut || offset < t.resumeAt):
		t.resumeAt = offset
	}
	t.cut = true
}

// reached is the track's part of the page's cursor.
func (t *track) reached() int64 {
	switch {
	case t.backward && t.cut:
		return max(t.resumeAt, t.high)
	case t.backward:
		return t.high
	case t.cut:
		return t.resumeAt
	}
	return t.low
}

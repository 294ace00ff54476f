package partition

import (
	"container/heap"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// trackedLane is a lane with its places in the machine's collections. Each place is an index plus one,
// so that zero means absent.
type trackedLane struct {
	lane.Lane

	// listed is the cursor that has the lane among its members; settle makes it match Lane.Cursor.
	listed *cursor
	wake   lane.Time
	// standsAt is where Waits last found the lane, and standsSince when it first found it there.
	standsAt    int64
	standsSince lane.Time
	// oursSince is when Waits first found it waiting for something that is not the subscriber's doing, or zero.
	oursSince lane.Time
	pace      *pace

	cursorAt, timerAt, holdingAt, loadingAt int32

	touched, queued, behind, discarded bool
	// slow means that its last request took longer than the head may be kept waiting.
	slow bool
	// replaying means that it has waited for others to join it, and has not reached the head since.
	replaying bool
}

// laneSet adds and removes in constant time, and unlike a map is visited in a repeatable order.
type laneSet struct {
	lanes []*trackedLane
	index func(*trackedLane) *int32
}

func (set *laneSet) put(l *trackedLane, member bool) {
	at := set.index(l)
	switch {
	case member && *at == 0:
		set.lanes = append(set.lanes, l)
		*at = int32(len(set.lanes))
	case !member && *at != 0:
		end := len(set.lanes) - 1
		moved := set.lanes[end]
		set.lanes[*at-1], *set.index(moved) = moved, *at
		set.lanes[end] = nil
		set.lanes, *at = set.lanes[:end], 0
	}
}

// timers is a heap of the lanes that have a wake time.
type timers []*trackedLane

// set with a zero time takes the lane out.
func (t *timers) set(l *trackedLane, wake lane.Time) {
	if wake == l.wake {
		return
	}
	l.wake = wake
	switch {
	case l.timerAt == 0:
		heap.Push(t, l)
	case wake == 0:
		heap.Remove(t, int(l.timerAt-1))
	default:
		heap.Fix(t, int(l.timerAt-1))
	}
}

func (t *timers) Len() int           { return len(*t) }
func (t *timers) Less(i, j int) bool { return (*t)[i].wake < (*t)[j].wake }

func (t *timers) Swap(i, j int) {
	h := *t
	h[i], h[j] = h[j], h[i]
	h[i].timerAt, h[j].timerAt = int32(i+1), int32(j+1)
}

// Push and Pop have the signatures that container/heap demands.
func (t *timers) Push(x any) {
	l := x.(*trackedLane)
	*t = append(*t, l)
	l.timerAt = int32(len(*t))
}

func (t *timers) Pop() any {
	end := len(*t) - 1
	l := (*t)[end]
	(*t)[end], l.timerAt = nil, 0
	*t = (*t)[:end]
	return l
}

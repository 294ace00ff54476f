package partition

import (
	"container/heap"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// slot is a lane with its places in the machine's collections. Each place is an index plus one,
// so that zero means absent.
type slot struct {
	lane.Lane

	// listed is the cursor that counts the slot among its own; settle brings it in step with the lane's.
	listed *cursor
	wake   lane.Time

	cursorAt, timerAt, holdingAt, loadingAt int32

	touched, queued, behind, discarded bool
	// slow means that its last request took longer than the head may be kept waiting.
	slow bool
}

// slotSet adds and removes in constant time, and unlike a map is visited in a repeatable order.
type slotSet struct {
	slots []*slot
	index func(*slot) *int32
}

func (set *slotSet) put(s *slot, member bool) {
	at := set.index(s)
	switch {
	case member && *at == 0:
		set.slots = append(set.slots, s)
		*at = int32(len(set.slots))
	case !member && *at != 0:
		end := len(set.slots) - 1
		moved := set.slots[end]
		set.slots[*at-1], *set.index(moved) = moved, *at
		set.slots[end] = nil
		set.slots, *at = set.slots[:end], 0
	}
}

// timers is a heap of the slots that have a wake time.
type timers []*slot

// set with a zero time takes the slot out.
func (t *timers) set(s *slot, wake lane.Time) {
	if wake == s.wake {
		return
	}
	s.wake = wake
	switch {
	case s.timerAt == 0:
		heap.Push(t, s)
	case wake == 0:
		heap.Remove(t, int(s.timerAt-1))
	default:
		heap.Fix(t, int(s.timerAt-1))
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
	s := x.(*slot)
	*t = append(*t, s)
	s.timerAt = int32(len(*t))
}

func (t *timers) Pop() any {
	end := len(*t) - 1
	s := (*t)[end]
	(*t)[end], s.timerAt = nil, 0
	*t = (*t)[:end]
	return s
}

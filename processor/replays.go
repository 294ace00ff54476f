package processor

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// A step of catching up keeps its partition's head and the table's writer waiting, so it should take about this long.
	longestStep, shortestStep = 3 * time.Millisecond, time.Millisecond
	// Go looks at the network only when a CPU has nothing to run, so a turn is passed on after a pause.
	turnPause = 50 * time.Microsecond
	// What a record costs depends on the filters, so the first step is short.
	leastStepRecords, firstStepRecords, mostStepRecords = 2, 16, 256
)

// replayTurns keeps long replays to half of the CPUs, a step at a time and in turn. Go shares the CPUs among
// busy goroutines in slices of 10 ms, so a replay on every partition would delay each hop of a live event by many of those.
type replayTurns struct {
	mu      sync.Mutex
	taken   int
	waiting []*replayer
}

// replayer is one worker's part in the turns.
type replayer struct {
	wake func()
	// asked is set from take until giveBack. Only the worker touches it and stepRecords.
	asked       bool
	stepRecords int
	// granted is guarded by the turns' lock.
	granted bool
}

// take reports whether r has a turn. If not, it is woken when it has. Either way it must call giveBack in the end.
func (t *replayTurns) take(r *replayer) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case r.asked:
	case t.taken < max(runtime.GOMAXPROCS(0)/2, 1):
		t.taken++
		r.granted = true
	default:
		t.waiting = append(t.waiting, r)
	}
	r.asked = true
	return r.granted
}

// giveBack ends r's turn or its wait, if it has either.
func (t *replayTurns) giveBack(r *replayer) {
	if !r.asked {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.granted {
		time.AfterFunc(turnPause, t.passOn)
	} else {
		t.waiting = slices.DeleteFunc(t.waiting, func(other *replayer) bool { return other == r })
	}
	r.asked, r.granted = false, false
}

func (t *replayTurns) passOn() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		t.taken--
		return
	}
	next := t.waiting[0]
	t.waiting, next.granted = slices.Delete(t.waiting, 0, 1), true
	next.wake()
}

// fitStep sizes the next step by the time that the last one took.
func (r *replayer) fitStep(took time.Duration) {
	if took > longestStep {
		r.stepRecords = max(r.stepRecords/2, leastStepRecords)
	} else if took < shortestStep {
		r.stepRecords = min(2*r.stepRecords, mostStepRecords)
	}
}

// stepBehind feeds the machine one step of the catch-up reader's fetch, unless that must wait for a turn.
func (w *worker) stepBehind(now time.Time) bool {
	turns := &w.p.fetching.replayTurns
	if w.machine.ReplaysBesideOthers(w.catchUp.chunk.From) && !turns.take(&w.replayer) {
		return false
	}
	defer turns.giveBack(&w.replayer)
	w.machine.SetCatchUpStep(w.replayer.stepRecords)
	started := time.Now()
	moved := w.feedBehind(w.machine.ReadBehind, now)
	if moved {
		w.replayer.fitStep(time.Since(started))
	}
	return moved
}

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
	// However busy the head is, a replay must gain on it. So it needs no turn for this many records to each of the head's.
	gainOnHead, mostCredit = 2, 4 * mostStepRecords
	// A step that takes longer has been interrupted.
	longestRest = 20 * time.Millisecond
	// What a record costs depends on the filters, so the first step is short.
	leastStepRecords, firstStepRecords, mostStepRecords = 2, 16, 256
)

// replayTurns keeps long replays to a quarter of the CPUs: half of them take a step each, and then rest as long. Go
// shares the CPUs among busy goroutines in slices of 10 ms, and looks at the network only when one has nothing to run.
// So a replay on every partition would delay each hop of a live event by many slices.
type replayTurns struct {
	mu      sync.Mutex
	taken   int
	waiting []*replayer
}

// replayer is one worker's part in the turns.
type replayer struct {
	wake func()
	// asked is set from take until giveBack. Only the worker touches it, stepRecords and credit.
	asked       bool
	stepRecords int
	// credit is how many records it may read without a turn.
	credit int64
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

// giveBack ends r's wait or, after the rest, its turn.
func (t *replayTurns) giveBack(r *replayer, rest time.Duration) {
	if !r.asked {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.granted {
		time.AfterFunc(rest, t.passOn)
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

func (r *replayer) noteHeadRead(records int64) {
	r.credit = min(r.credit+gainOnHead*records, mostCredit)
}

// hasCredit reports whether the next step needs no turn.
func (r *replayer) hasCredit() bool { return r.credit >= int64(r.stepRecords) }

// spendCredit charges a step only for the offsets that it passed: a chunk of large events holds far fewer than a step may take.
func (r *replayer) spendCredit(passed int64) { r.credit -= min(max(passed, 0), int64(r.stepRecords)) }

// stepBehind feeds the machine one step of the catch-up reader's fetch, unless that must wait for a turn.
func (w *worker) stepBehind(now time.Time) bool {
	r, turns := &w.replayer, &w.p.fetching.replayTurns
	from := w.catchUp.chunk.From
	paced := w.machine.ReplaysBesideOthers(from)
	if paced && !r.hasCredit() && !turns.take(r) {
		return false
	}
	w.machine.SetCatchUpStep(r.stepRecords)
	started := time.Now()
	moved := w.feedBehind(w.machine.ReadBehind, now)
	took := time.Since(started)
	if paced && r.hasCredit() {
		r.spendCredit(w.catchUp.chunk.From - from)
	}
	if turns.giveBack(r, min(took, longestRest)); moved {
		r.fitStep(took)
	}
	return moved
}

package processor

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Prompt subscribers are served until this long before open requests are cut, so that theirs can end.
	lastRequestsFor = time.Second
	windDownEvery   = 20 * time.Millisecond
)

// handover is the partitions that are given up together. No new owner starts until the last of them
// has ended, so all go on serving their prompt subscribers while any waits for a slow one.
type handover struct {
	changed chan struct{}

	mu sync.Mutex
	// slow lists the epochs of the subscriptions that get no new request.
	slow []int64
}

// leaving is a worker's part in a handover.
type leaving struct {
	handover atomic.Pointer[handover]
	// waiting says that the worker has requests open which may take long, or has not looked yet.
	waiting atomic.Bool
	// told counts the slow subscriptions that the machine knows of.
	told int
}

// handOver returns once the workers have ended, and gives their open requests that long to finish.
// With no time, they write no last checkpoint, which would be stale.
func handOver(ending []*worker, drain time.Duration) {
	h := &handover{changed: make(chan struct{}, 1)}
	var ours []*worker
	for _, w := range ending {
		if drain == 0 {
			w.kill()
		}
		w.stopOnce.Do(func() {
			w.cutAt = time.Now().Add(drain)
			time.AfterFunc(drain+saveFor, w.kill)
			w.leaving.waiting.Store(w.shown.loaded.Load())
			w.leaving.handover.Store(h)
			w.inbox.wake()
			ours = append(ours, w)
		})
	}
	h.awaitQuiet(ours, drain-lastRequestsFor)
	for _, w := range ours {
		w.retire()
	}
	for _, w := range ending {
		<-w.done
	}
}

func (h *handover) awaitQuiet(workers []*worker, longest time.Duration) {
	waits := func(w *worker) bool { return w.leaving.waiting.Load() && w.serving.Err() == nil }
	for deadline := time.Now().Add(longest); slices.ContainsFunc(workers, waits) && time.Now().Before(deadline); {
		select {
		case <-h.changed:
		case <-time.After(windDownEvery):
		}
	}
}

// windDown does the worker's part, and reports whether a handover has begun.
func (w *worker) windDown(now time.Time) bool {
	h := w.leaving.handover.Load()
	if h == nil {
		return false
	}
	h.mu.Lock()
	slowElsewhere := h.slow[w.leaving.told:]
	h.mu.Unlock()
	w.leaving.told += len(slowElsewhere)

	slow, quiet := w.machine.WindDown(slowElsewhere, now)
	h.mu.Lock()
	h.slow = append(h.slow, slow...)
	h.mu.Unlock()
	if w.leaving.waiting.Swap(!quiet) && quiet {
		notify(h.changed)
	}
	return true
}

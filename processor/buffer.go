package processor

import "sync"

// buffer divides --max-buffer-bytes among the partitions that the processor owns.
type buffer struct {
	limit int64

	mu      sync.Mutex
	workers map[*worker]bool
}

func newBuffer(limit int64) *buffer { return &buffer{limit: limit, workers: make(map[*worker]bool)} }

func (b *buffer) join(w *worker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.workers[w] = true
	b.divide()
}

func (b *buffer) leave(w *worker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.workers, w)
	b.divide()
}

func (b *buffer) divide() {
	for w := range b.workers {
		w.share.Store(b.limit / int64(len(b.workers)))
		w.inbox.wake()
	}
}

package processor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

// lookups is the starts that wait to be turned into offsets.
type lookups struct {
	signal   chan struct{}
	progress progress

	mu      sync.Mutex
	waiting []partition.Lookup
}

type start struct {
	lookup partition.Lookup
	offset int64
}

func (l *lookups) add(lookup partition.Lookup) {
	l.mu.Lock()
	l.waiting = append(l.waiting, lookup)
	l.mu.Unlock()
	notify(l.signal)
}

func (l *lookups) take() []partition.Lookup {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.waiting
	l.waiting = nil
	return waiting
}

func (w *worker) lookUpStarts(ctx context.Context) error {
	for {
		select {
		case <-w.lookups.signal:
		case <-ctx.Done():
			return nil
		}
		waiting := w.lookups.take()
		slices.Sort(waiting)
		lister := w.offsetLister()
		err := w.p.askNoting(ctx, &w.lookups.progress, "finding where subscriptions start", func(ctx context.Context) (err error) {
			waiting, err = w.lookUp(ctx, lister, waiting)
			return err
		})
		w.lookups.progress.done()
		if err != nil {
			return w.readingFailed(err)
		}
	}
}

// lookUp answers the sorted look-ups, and returns those that an error left open.
func (w *worker) lookUp(ctx context.Context, lister *offsetLister, waiting []partition.Lookup) ([]partition.Lookup, error) {
	// An end listed after a search that found nothing could lie past an event produced in between.
	end, err := lister.list(ctx, logio.LogEnd)
	if err != nil {
		return waiting, err
	}
	for len(waiting) > 0 {
		q, byTime := logio.LogStart, waiting[0] != partition.Earliest
		if byTime {
			q = logio.FirstAt(int64(waiting[0]))
		}
		found, err := lister.list(ctx, q)
		if err != nil {
			return waiting, err
		}
		// One answer serves every time up to that of the record found.
		served := 1
		for byTime && served < len(waiting) && (found.Offset < 0 || int64(waiting[served]) <= found.UnixMilli) {
			served++
		}
		if found.Offset < 0 {
			found = end
		}
		for _, lookup := range waiting[:served] {
			w.inbox.addStart(start{lookup, found.Offset})
		}
		waiting = waiting[served:]
	}
	return nil, nil
}

func (w *worker) Sampled(revision int64) (int64, bool) {
	return w.p.samples.before(revision, w.topicPartition(), time.Now())
}

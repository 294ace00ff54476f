package history

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// A tail outlasts its last follower by this long, since a poll is usually followed by the next.
	lingerFor = 3 * time.Second
	// So often a tail looks for new partitions and topics, and for followers that take nothing.
	reviewEvery = time.Second
)

// tail reads the end of all partitions once for all streams and polls, and matches it through one index. It has one
// layout: when that changes it ends, and its followers join a new one.
type tail struct {
	*layout
	stop context.CancelFunc

	mu    sync.Mutex
	next  position
	index *filter.Index
	matching
	followers   map[int64]*follower
	lastID      int64
	lastLeft    time.Time
	queuedBytes int
	ended       bool
	// failure is why a new tail would do no better. It is set only as the tail ends.
	failure error
}

// follow joins the tail, and sets joined to the position from which the follower is offered events.
func (f *feed) follow(x extent, s Selection, joined position) (*follower, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tail != nil && f.tail.equal(x.layout) {
		if w := f.tail.add(s, joined); w != nil {
			return w, nil
		}
	}
	if f.tail != nil {
		f.tail.stop()
	}
	t, err := f.startTail(x)
	if err != nil {
		return nil, err
	}
	f.tail = t
	return t.add(s, joined), nil
}

// startTail returns a tail that ends by itself once it has no followers, or when the store is closed.
func (f *feed) startTail(x extent) (*tail, error) {
	index := filter.NewIndex()
	t := &tail{
		layout: x.layout, next: slices.Clone(x.end),
		index: index, followers: make(map[int64]*follower), lastLeft: time.Now(),
		matching: matching{decoder: f.store.Decoder, matcher: filter.NewMatcher(index)},
	}
	heads, err := f.openHeads(x)
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, t.stop = context.WithCancel(context.Background())
	go func() {
		var tasks sync.WaitGroup
		tasks.Go(func() { defer t.stop(); f.review(ctx, t) })
		// Without the store's error, the followers would start one tail after another.
		failure := f.store.Do(ctx, func(ctx context.Context) error { return cmp.Or(heads.read(ctx, t.offer), ctx.Err()) })
		if ctx.Err() != nil {
			failure = nil
		}
		t.end(failure)
		t.stop()
		heads.close()
		tasks.Wait()
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.tail == t {
			f.tail = nil
		}
	}()
	return t, nil
}

// review returns when the tail is of no more use.
func (f *feed) review(ctx context.Context, t *tail) {
	for kafkaconn.Sleep(ctx, reviewEvery) == nil && t.sweep(time.Now()) {
		asking, cancel := context.WithTimeout(ctx, 2*reviewEvery)
		now, err := f.describe(asking)
		cancel()
		// While Kafka is away, the fetcher says so and waits for it.
		if err == nil && !now.equal(t.layout) {
			return
		}
	}
}

// sweep reports whether the tail is still needed. If not, nobody can join it any more.
func (t *tail) sweep(now time.Time) (needed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.followers {
		w.dropIfSlow(now)
	}
	t.ended = t.ended || len(t.followers) == 0 && now.Sub(t.lastLeft) > lingerFor
	return !t.ended
}

func (t *tail) end(failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended, t.failure = true, failure
	for _, w := range t.followers {
		w.signal()
	}
}

// add returns nil if the tail has ended.
func (t *tail) add(s Selection, joined position) *follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return nil
	}
	t.lastID++
	w := &follower{tail: t, id: t.lastID, selection: s, wake: make(chan struct{}, 1)}
	t.followers[w.id] = w
	t.index.Put(w.id, s.selector())
	copy(joined, t.next)
	return w
}

func (w *follower) leave() {
	t := w.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	w.remove(len(w.queue))
	t.index.Delete(w.id)
	delete(t.followers, w.id)
	t.lastLeft = time.Now()
}

// offer gives a chunk's events to the followers that select them.
func (t *tail) offer(slot int, chunk fetched.Chunk) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, now := t.slots[slot], time.Now()
	for i := 0; i < len(chunk.Records) && len(t.followers) > 0; i++ {
		r := &chunk.Records[i]
		ids, envelope, a := t.match(p, r)
		var e *live
		for _, id := range ids {
			if w := t.followers[id]; !w.overflowed && w.selection.admits(&a) {
				if e == nil {
					e = &live{candidate: candidate{Event: newEvent(p, r, a, bytes.Clone(envelope)), slot: slot}, read: now}
				}
				w.offer(e)
			}
		}
	}
	t.next[slot] = chunk.Next
}

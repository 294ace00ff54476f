// Package joint lets goroutines that ask Kafka the same kind of question share one request.
package joint

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// Calls makes one call at a time, for all the questions that came before it began. So an answer is
// never older than its question. It is safe for concurrent use.
type Calls[Q, A any] struct {
	do    func(context.Context, []Q) A
	every time.Duration

	mu      sync.Mutex
	next    *call[Q, A]
	tickets int64
	running bool
	began   time.Time
}

type call[Q, A any] struct {
	// ctx ends when nobody waits for the call any more.
	ctx     context.Context
	cancel  context.CancelFunc
	waiting map[int64]Q
	done    chan struct{}
	answer  A
}

// New returns calls of do that begin at least every apart. do must return soon after its context ends.
func New[Q, A any](every time.Duration, do func(context.Context, []Q) A) *Calls[Q, A] {
	return &Calls[Q, A]{do: do, every: every}
}

// Ask returns the answer of a call that had the question, or ctx's error. A call that begins after
// Ask has returned does not have the question.
func (cs *Calls[Q, A]) Ask(ctx context.Context, question Q) (answer A, err error) {
	if err := ctx.Err(); err != nil {
		return answer, err
	}
	c, ticket := cs.join(question)
	select {
	case <-c.done:
		return c.answer, nil
	case <-ctx.Done():
		cs.leave(c, ticket)
		return answer, ctx.Err()
	}
}

func (cs *Calls[Q, A]) join(question Q) (c *call[Q, A], ticket int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.next == nil {
		cs.next = &call[Q, A]{waiting: make(map[int64]Q), done: make(chan struct{})}
		cs.next.ctx, cs.next.cancel = context.WithCancel(context.Background())
	}
	cs.tickets++
	cs.next.waiting[cs.tickets] = question
	if !cs.running {
		cs.running = true
		go cs.run()
	}
	return cs.next, cs.tickets
}

func (cs *Calls[Q, A]) leave(c *call[Q, A], ticket int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if delete(c.waiting, ticket); len(c.waiting) > 0 {
		return
	}
	if c.cancel(); cs.next == c {
		cs.next = nil
	}
}

// run belongs to those who ask: it ends when the last of them has its answer or has left.
func (cs *Calls[Q, A]) run() {
	for {
		cs.mu.Lock()
		c, pause := cs.next, time.Until(cs.began.Add(cs.every))
		if c == nil {
			cs.running = false
			cs.mu.Unlock()
			return
		}
		if pause > 0 {
			cs.mu.Unlock()
			select {
			case <-time.After(pause):
			case <-c.ctx.Done():
			}
			continue
		}
		questions := slices.Collect(maps.Values(c.waiting))
		cs.next, cs.began = nil, time.Now()
		cs.mu.Unlock()

		c.answer = cs.do(c.ctx, questions)
		c.cancel()
		close(c.done)
	}
}

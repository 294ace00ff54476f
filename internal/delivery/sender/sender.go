// Package sender keeps a bounded number of requests open, and shares them among subscriptions so that
// those that fail or hang cannot hold up the others.
package sender

import (
	"context"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
)

const (
	// ageEvery is how late a request may be noticed as overdue. One ticker costs less than a timer each.
	ageEvery       = 100 * time.Millisecond
	maxIdleWorkers = 1024
)

type sendFunc func(ctx context.Context, b outbound.Batch, written func()) outbound.Result

// Sender is safe for concurrent use.
type Sender struct {
	send    sendFunc
	log     *deliverylog.Writer
	observe func(Observation)
	workers sync.WaitGroup

	mu      sync.Mutex
	share   *share
	pace    pace
	idle    []*worker
	ticker  *time.Timer
	ticking bool
	closed  bool
}

// worker is a goroutine that makes one request after another, keeping its grown stack and its context.
type worker struct {
	next   chan *Request
	ctx    context.Context
	cancel context.CancelFunc
}

// New returns a Sender that keeps at most maxRequests open. log and observe may be nil; observe is called
// for each request that started, from many goroutines.
func New(c *webhook.Client, maxRequests int, log *deliverylog.Writer, observe func(Observation)) *Sender {
	return &Sender{send: c.Send, log: log, observe: observe, share: newShare(maxRequests), pace: pace{limit: roundLimit()}}
}

// Submit queues r and never blocks. done is called exactly once, from any goroutine and possibly from
// within Submit, Withdraw, Cut or Close. It must not block.
func (s *Sender) Submit(r *Request, done func(outbound.Outcome)) {
	r.done = done
	r.written.Store(false)
	s.mu.Lock()
	closed := s.closed
	if !closed {
		s.share.add(r)
		s.dispatch(time.Now())
	}
	s.mu.Unlock()
	if closed {
		r.endUnsent()
	}
}

// Do submits r and waits for its outcome. It cuts r if ctx ends first.
func (s *Sender) Do(ctx context.Context, r *Request) outbound.Outcome {
	outcome := make(chan outbound.Outcome, 1)
	s.Submit(r, func(o outbound.Outcome) { outcome <- o })
	select {
	case o := <-outcome:
		return o
	case <-ctx.Done():
		s.Cut(r)
		return <-outcome
	}
}

// Withdraw reports whether r had not started, and now never will.
func (s *Sender) Withdraw(r *Request) bool { return s.stop(r, false) }

// Cut withdraws r or aborts it. A reply that has already come still counts.
func (s *Sender) Cut(r *Request) { s.stop(r, true) }

func (s *Sender) stop(r *Request, abort bool) (withdrawn bool) {
	s.mu.Lock()
	if withdrawn = r.queue != nil; withdrawn {
		s.share.withdraw(r)
	} else if abort {
		s.abort(r)
	}
	s.mu.Unlock()
	if withdrawn {
		r.endUnsent()
	}
	return withdrawn
}

func (s *Sender) abort(r *Request) {
	if r.worker != nil && !r.cut {
		s.share.markCut(r)
		r.worker.cancel()
	}
}

func (r *Request) endUnsent() {
	r.dropEvents()
	r.done(outbound.Outcome{Token: r.Token, Cut: true})
}

// Open returns the number of open requests.
func (s *Sender) Open() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.share.open()
}

// Close cuts every request and waits for their outcomes.
func (s *Sender) Close() {
	s.mu.Lock()
	s.closed = true
	var unsent, open []*Request
	for r := s.share.firstWaiting(); r != nil; r = s.share.firstWaiting() {
		s.share.withdraw(r)
		unsent = append(unsent, r)
	}
	for _, requests := range []*list[Request]{&s.share.young, &s.share.hanging, &s.share.settled} {
		for k := requests.head; k != nil; k = k.next {
			open = append(open, k.owner)
		}
	}
	for _, r := range open {
		s.abort(r)
	}
	s.dismissIdle()
	if s.ticker != nil {
		s.ticker.Stop()
	}
	s.mu.Unlock()
	for _, r := range unsent {
		r.endUnsent()
	}
	s.workers.Wait()
}

// dispatch starts what may start and cuts what must give way.
func (s *Sender) dispatch(now time.Time) {
	for s.pace.allows() {
		r := s.share.start(now)
		if r == nil {
			break
		}
		s.pace.noteStart()
		r.worker = s.takeWorker()
		r.worker.next <- r
	}
	for r := s.share.surplus(now); r != nil; r = s.share.surplus(now) {
		s.abort(r)
	}
	if !s.ticking && !s.closed && len(s.share.accounts) > 0 {
		s.ticking = true
		s.ticker = time.AfterFunc(ageEvery, s.tick)
	}
}

func (s *Sender) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ticking = false
	now := time.Now()
	s.share.age(now)
	s.dispatch(now)
}

func (s *Sender) takeWorker() *worker {
	if last := len(s.idle) - 1; last >= 0 {
		w := s.idle[last]
		s.idle[last], s.idle = nil, s.idle[:last]
		return w
	}
	w := &worker{next: make(chan *Request, 1)}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	s.workers.Go(func() {
		defer w.cancel()
		for r := range w.next {
			s.noteScheduled()
			s.perform(w, r)
		}
	})
	return w
}

func (s *Sender) dismissIdle() {
	for _, w := range s.idle {
		close(w.next)
	}
	s.idle = nil
}

func (s *Sender) perform(w *worker, r *Request) {
	events, entry := len(r.Batch.Events), s.log.Begin(r.Batch)
	result := s.send(w.ctx, r.Batch, r.dropEvents)
	r.dropEvents()

	s.mu.Lock()
	cut := r.cut && result.StatusCode == 0
	now := time.Now()
	s.share.finish(r, now)
	r.worker = nil
	if r.cut || s.closed || len(s.idle) == maxIdleWorkers {
		close(w.next)
	} else {
		s.idle = append(s.idle, w)
	}
	s.dispatch(now)
	s.mu.Unlock()

	if cut {
		result.Err = "cut by eep-stream before a reply came; it does not count as a failure"
	}
	last := r.Last && !cut
	if !cut || !r.OnDemand {
		s.log.Finish(entry, r.Attempt, last, result)
	}
	if s.observe != nil && !r.OnDemand {
		s.observe(Observation{Result: result, Events: events, Last: last, Cut: cut, Produced: r.Produced})
	}
	r.done(outbound.Outcome{Token: r.Token, Result: result, Cut: cut})
}

// Package sender keeps a bounded number of requests open, and shares them among owners and their
// subscriptions so that those that are slow, fail or hang cannot hold up the others.
package sender

import (
	"context"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
)

const maxIdleWorkers = 1024

// Sender is safe for concurrent use.
type Sender struct {
	send    func(ctx context.Context, b outbound.Batch, written func()) outbound.Result
	timeout func(*outbound.Endpoint) time.Duration
	slots   Slots
	epoch   time.Time
	log     *deliverylog.Writer
	observe func(Observation)
	workers sync.WaitGroup

	mu      sync.Mutex
	share   *share
	pace    pace
	crowd   crowd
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

// New returns a Sender that keeps at most maxRequests open, or as many as the limit on open files allows.
// log and observe may be nil; observe is called for each request that started and was not void, from many goroutines.
func New(c *webhook.Client, maxRequests int, log *deliverylog.Writer, observe func(Observation)) *Sender {
	slots := Slots{Count: max(maxRequests, 1)}
	if capacity := c.Capacity(); capacity.Requests < maxRequests {
		slots = Slots{Count: capacity.Requests, FileLimit: capacity.FileLimit, NeededFileLimit: webhook.FileLimitFor(maxRequests)}
	}
	return &Sender{
		send: c.Send, timeout: c.Timeout, slots: slots, epoch: time.Now(), log: log, observe: observe,
		share: newShare(slots.Count), pace: pace{limit: roundLimit()},
	}
}

func (s *Sender) now() time.Duration { return time.Since(s.epoch) }

// Submit queues r and never blocks. done is called exactly once, from any goroutine and possibly from
// within Submit, Withdraw, Cut or Close. It must not block. Submit reports whether r must wait until its
// subscription has answered another request.
func (s *Sender) Submit(r *Request, done func(outbound.Outcome)) (deferred bool) {
	r.done = done
	r.written.Store(false)
	s.mu.Lock()
	closed := s.closed
	if !closed {
		now := s.now()
		s.share.add(r, s.timeout(r.Batch.Endpoint), now)
		s.dispatch(now)
		deferred = r.deferred()
	}
	s.mu.Unlock()
	if closed {
		r.endUnsent()
	}
	return deferred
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
		s.share.withdraw(r, s.now())
	} else if abort || r.short {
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
	unsent := s.share.waitingRequests()
	for _, r := range unsent {
		s.share.withdraw(r, s.now())
	}
	for _, r := range s.share.openRequests() {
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
func (s *Sender) dispatch(now time.Duration) {
	for s.pace.allows() {
		r := s.share.start(now)
		if r == nil {
			break
		}
		s.pace.noteStart()
		s.crowd.starts.Add(1)
		r.worker = s.takeWorker()
		r.worker.next <- r
	}
	s.noteCrowd()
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
	now := s.now()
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
	if result.Shortage {
		s.pause(w, r, result.Err)
	}

	s.mu.Lock()
	cut, end := r.cut && result.StatusCode == 0, unanswered
	if cut || result.Void() {
		end = saysNothing
	} else if result.StatusCode != 0 {
		end = answered
	}
	now := s.now()
	s.share.finish(r, end, now)
	r.worker = nil
	if r.cut || s.closed || len(s.idle) == maxIdleWorkers {
		close(w.next)
	} else {
		s.idle = append(s.idle, w)
	}
	s.dispatch(now)
	s.mu.Unlock()

	if result.Void() {
		r.done(outbound.Outcome{Token: r.Token, Result: result, Cut: true})
		return
	}
	if cut {
		result.Err = "cut by eep-stream before a reply came; it does not count as a failure"
	}
	last := !cut && r.endsSchedule(events, result)
	if !cut || !r.OnDemand {
		s.log.Finish(entry, r.Attempt, last, result)
	}
	if s.observe != nil && !r.OnDemand {
		s.observe(Observation{Result: result, Events: events, Last: last, Cut: cut, Produced: r.Produced})
	}
	r.done(outbound.Outcome{Token: r.Token, Result: result, Cut: cut})
}

// pause holds back a request that met a shortage, since its caller will submit it again at once.
func (s *Sender) pause(w *worker, r *Request, cause string) {
	s.mu.Lock()
	lasted := s.share.markShort(r, cause, s.now())
	s.mu.Unlock()
	select {
	case <-time.After(webhook.ShortagePause(lasted)):
	case <-w.ctx.Done():
	}
}

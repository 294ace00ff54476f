// Package ondemand sends test events, redrives and redeliveries, which bypass the lanes and change no position.
// It runs in the processor that is the registrar.
package ondemand

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
)

var errWithdrawn = errors.New("the request was withdrawn")

// Runner carries out the requests in a processor's store, through that processor's sender.
type Runner struct {
	Store  *store.Store
	Sender *sender.Sender
	Pacer  *pacing.Pacer
}

// Serve carries out the open requests and each new one, until ctx ends or waiting cannot help.
// What is unfinished then stays for the next runner.
func (r Runner) Serve(ctx context.Context) error {
	if err := r.Store.SyncCheckpoints(ctx); err != nil {
		return err
	}
	s := &scheduler{runner: r, open: make(map[string]*job), last: make(map[queue]*job), pool: newPool()}
	defer s.jobs.Wait()
	stop := r.Store.WatchRequests(func(update store.RequestUpdate) { s.apply(ctx, update) })
	defer stop()
	for {
		r.sweepResolutions(ctx, time.Now())
		select {
		case <-time.After(sweepInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// scheduler starts a job for each open request. Only the store's calls of apply use it.
type scheduler struct {
	runner Runner
	jobs   sync.WaitGroup
	pool   *pool
	open   map[string]*job
	// last is the newest job of each queue.
	last map[queue]*job
}

// A queue's jobs run one at a time, so that requests cannot flood a subscriber. Queues do not wait for each other.
type queue struct {
	kind         request.Kind
	subscription string
}

func (s *scheduler) apply(ctx context.Context, update store.RequestUpdate) {
	switch {
	case update.Ended:
		s.end(update.ID)
	case update.Err != nil:
		s.runner.Store.Logger.Warn("ignoring a request", "error", update.Err)
	// Start what was open when we took over, and each new request. Other updates are only progress reports.
	case (update.Earlier || !update.Request.Taken) && s.open[update.ID] == nil:
		s.start(ctx, update.Request)
	}
}

func (s *scheduler) start(serving context.Context, r request.Request) {
	ctx, withdraw := context.WithCancelCause(serving)
	// The store shares its copy of the results with other watchers.
	r.Results = slices.Clone(r.Results)
	j := &job{Runner: s.runner, request: r, queue: queue{r.Kind, r.Subscription}, pool: s.pool, withdraw: withdraw}
	j.begun, j.done = make(chan struct{}), make(chan struct{})
	var begun, done <-chan struct{}
	if before := s.last[j.queue]; before != nil {
		begun, done = before.begun, before.done
	}
	s.open[r.ID], s.last[j.queue] = j, j
	s.jobs.Go(func() {
		defer close(j.done)
		if done != nil {
			// Only the next in line reports that it waits, or a pile of requests would flood the topic.
			<-begun
			j.reportUntil(ctx, done)
		}
		close(j.begun)
		j.run(ctx)
	})
}

func (s *scheduler) end(id string) {
	j := s.open[id]
	if j == nil {
		return
	}
	j.withdraw(errWithdrawn)
	delete(s.open, id)
	if s.last[j.queue] == j {
		delete(s.last, j.queue)
	}
}

package processor

import (
	"context"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/registrar"
)

const (
	// A bulk import would otherwise cost a goroutine and a connection for each subscription at once.
	youngChallenges = 256
	// A challenge that takes longer goes on, but no longer counts against youngChallenges.
	youngFor = 250 * time.Millisecond
)

type challengeResult struct {
	challenge registrar.Challenge
	refusal   error
	// retrying, if it is set, is why one try failed. The challenge goes on.
	retrying string
}

// challenges verifies intent for one registrar.
type challenges struct {
	results chan challengeResult
	tasks   sync.WaitGroup

	client *webhook.Client
	signal chan struct{}

	mu      sync.Mutex
	waiting []*challenge
	byID    map[string]*challenge
}

type challenge struct {
	registrar.Challenge
	// cancel is nil until it starts.
	cancel context.CancelFunc
}

func startChallenges(ctx context.Context, client *webhook.Client) *challenges {
	cs := &challenges{
		results: make(chan challengeResult, keysPerRound), client: client, signal: make(chan struct{}, 1), byID: make(map[string]*challenge),
	}
	cs.tasks.Go(func() { cs.dispatch(ctx) })
	return cs
}

func (cs *challenges) replace(next registrar.Challenge) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if old := cs.byID[next.ID]; old != nil && old.cancel != nil {
		old.cancel()
	}
	delete(cs.byID, next.ID)
	if next.Record != nil {
		c := &challenge{Challenge: next}
		cs.byID[next.ID], cs.waiting = c, append(cs.waiting, c)
		notify(cs.signal)
	}
}

// backlog counts the challenges that have not started.
func (cs *challenges) backlog() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.waiting)
}

func (cs *challenges) dispatch(ctx context.Context) {
	young := make(chan struct{}, youngChallenges)
	for {
		select {
		case young <- struct{}{}:
		case <-ctx.Done():
			return
		}
		for !cs.startNext(ctx, sync.OnceFunc(func() { <-young })) {
			select {
			case <-cs.signal:
			case <-ctx.Done():
				return
			}
		}
	}
}

func (cs *challenges) startNext(ctx context.Context, freeTurn func()) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for len(cs.waiting) > 0 {
		c := cs.waiting[0]
		cs.waiting[0], cs.waiting = nil, cs.waiting[1:]
		if cs.byID[c.ID] == c {
			ctx, c.cancel = context.WithCancel(ctx)
			cs.tasks.Go(func() { cs.verify(ctx, c.Challenge, freeTurn) })
			return true
		}
	}
	return false
}

func (cs *challenges) verify(ctx context.Context, c registrar.Challenge, freeTurn func()) {
	defer freeTurn()
	aged := time.AfterFunc(youngFor, freeTurn)
	s := c.Record.Subscription
	refusal := cs.client.VerifyIntent(ctx, new(table.EndpointOf(s)), c.Topic, s.LeaseSeconds, func(cause string) {
		cs.report(ctx, challengeResult{challenge: c, retrying: cause})
	})
	aged.Stop()
	cs.report(ctx, challengeResult{challenge: c, refusal: refusal})
}

func (cs *challenges) report(ctx context.Context, result challengeResult) {
	if ctx.Err() != nil {
		return
	}
	select {
	case cs.results <- result:
	case <-ctx.Done():
	}
}

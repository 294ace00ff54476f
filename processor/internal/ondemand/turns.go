package ondemand

import (
	"context"
	"sync"
	"time"
)

// jobsPerOwner bounds an owner's running redrives and redeliveries, as each holds a fetch and a batch while its endpoint is slow.
const jobsPerOwner = 8

// ownerTurns has the owners whose jobs run or wait.
type ownerTurns struct {
	mu     sync.Mutex
	owners map[string]*ownerTurn
}

type ownerTurn struct {
	running chan struct{}
	jobs    int
}

func (t *ownerTurns) join(owner string) (running chan struct{}, leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	turn := t.owners[owner]
	if turn == nil {
		turn = &ownerTurn{running: make(chan struct{}, jobsPerOwner)}
		t.owners[owner] = turn
	}
	turn.jobs++
	return turn.running, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if turn.jobs--; turn.jobs == 0 {
			delete(t.owners, owner)
		}
	}
}

// sendAgainInTurn is sendAgain, once few enough of the owner's jobs run.
func (j *job) sendAgainInTurn(ctx context.Context) error {
	e, _ := j.Store.Table.Get(j.request.Subscription)
	if e.Record == nil || e.Record.Subscription == nil || e.Record.Subscription.Owner == "" {
		return j.sendAgain(ctx)
	}
	running, leave := j.turns.join(e.Record.Subscription.Owner)
	defer leave()
	alive := time.NewTicker(aliveInterval)
	defer alive.Stop()
	for {
		select {
		case running <- struct{}{}:
			err := j.sendAgain(ctx)
			<-running
			return err
		case <-alive.C:
			if err := j.report(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

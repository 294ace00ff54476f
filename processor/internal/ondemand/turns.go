package ondemand

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/shape"
)

// needsShare ends a turn, and asks for another with that many bytes. A job never waits for memory while it holds some.
type needsShare int

func (n needsShare) Error() string {
	return fmt.Sprintf("the request needs %d bytes of memory", int(n))
}

// sendAgainInTurns is sendAgain within the job's share of memory. A test needs none, as a template cannot make it large.
func (j *job) sendAgainInTurns(ctx context.Context) error {
	for bytes := leastShare; ; {
		err := j.takeTurn(ctx, bytes)
		needed, again := errors.AsType[needsShare](err)
		if !again {
			return err
		}
		bytes, j.shaper = int(needed), shape.Shaper{} // its buffer may be as large as an event
	}
}

func (j *job) takeTurn(ctx context.Context, bytes int) error {
	s := j.pool.ask(j.owner(), bytes)
	defer s.release()
	alive := time.NewTicker(aliveInterval)
	defer alive.Stop()
	for {
		select {
		case <-s.granted:
			return j.sendAgain(ctx, s)
		case <-alive.C:
			if err := j.report(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (j *job) owner() owner {
	e, _ := j.Store.Table.Get(j.request.Subscription)
	if e.Record == nil || e.Record.Subscription == nil || e.Record.Subscription.Owner == "" {
		return owner{subscription: j.request.Subscription}
	}
	return owner{name: e.Record.Subscription.Owner}
}

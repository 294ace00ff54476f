package ondemand

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// needsShare ends a turn, and asks for another with that many bytes. A job never waits for memory while it holds some.
type needsShare int

func (n needsShare) Error() string {
	return fmt.Sprintf("the request needs %d bytes of memory", int(n))
}

// needsRest ends a turn because the route's rate or Retry-After allows no request until then, and others need the memory.
type needsRest struct {
	route *table.Route
	until time.Time
}

func (needsRest) Error() string { return "the request must wait for its rate" }

// sendAgainInTurns is sendAgain within the job's share of memory. A test needs none, as a template cannot make it large.
func (j *job) sendAgainInTurns(ctx context.Context) error {
	for bytes := leastShare; ; {
		err := j.takeTurn(ctx, bytes)
		j.shaper = shape.Shaper{} // its buffer may be as large as an event
		if needed, again := errors.AsType[needsShare](err); again {
			bytes = int(needed)
		} else if rest, again := errors.AsType[needsRest](err); !again {
			return err
		} else if err := j.rest(ctx, rest); err != nil {
			return err
		}
	}
}

// rest ends early on an update, which may have raised the rate.
func (j *job) rest(ctx context.Context, r needsRest) error {
	j.rested = true
	for time.Now().Before(r.until) && j.current(r.route) {
		if err := j.report(ctx); err != nil {
			return err
		}
		if err := kafkaconn.Sleep(ctx, min(time.Until(r.until), aliveInterval)); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) takeTurn(ctx context.Context, bytes int) error {
	j.share = j.pool.ask(j.owner(), bytes)
	defer j.share.release()
	alive := time.NewTicker(aliveInterval)
	defer alive.Stop()
	for {
		select {
		case <-j.share.granted:
			return j.sendAgain(ctx)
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

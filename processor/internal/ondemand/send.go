package ondemand

import (
	"context"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
)

// If the next turn is further off than this, a job says so at once, and does not leave its requester waiting.
const longestWait = 5 * time.Minute

// errUpdated means that nothing was sent, and that the job must go by the subscription's new route.
var errUpdated = errors.New("the subscription was updated")

// send makes one attempt when it is the job's turn. It changes no status and no position.
func (j *job) send(ctx context.Context, route *table.Route, b outbound.Batch) (outbound.Result, error) {
	// The sender may cut a slow request to free its slot. It then counts the subscription as slow, and will not cut again.
	for cuts := 0; cuts < 2; {
		if err := j.awaitTurn(ctx, route); err != nil {
			return outbound.Result{}, err
		}
		var outcome outbound.Outcome
		done := make(chan struct{})
		go func() {
			defer close(done)
			outcome = j.Sender.Do(ctx, &sender.Request{Request: outbound.Request{Batch: b, Attempt: 1}, OnDemand: true})
		}()
		if j.reportUntil(ctx, done); !outcome.Cut {
			j.Pacer.Answered(route, &outcome.Result, lane.At(time.Now()))
			return outcome.Result, nil
		}
		if ctx.Err() != nil {
			return outbound.Result{}, ctx.Err()
		}
		// A void request is sent again too, and needs another turn: the endpoint may have seen it.
		if !outcome.Result.Void() {
			cuts++
		}
	}
	return outbound.Result{}, plainError("the processor was too busy to wait for the reply: try again")
}

func (j *job) awaitTurn(ctx context.Context, route *table.Route) error {
	called := make(chan struct{}, 1)
	ticket := &pacing.Ticket{Test: j.request.Kind == request.Test, Call: func() {
		select {
		case called <- struct{}{}:
		default:
		}
	}}
	defer j.Pacer.Return(ticket)
	alive := time.NewTicker(aliveInterval)
	defer alive.Stop()
	for ctx.Err() == nil {
		if !j.current(route) {
			return errUpdated
		}
		now := time.Now()
		turn := j.Pacer.Take(ticket, route, lane.At(now))
		var due <-chan time.Time
		switch wait := turn.Soonest.Time().Sub(now).Round(time.Second); {
		case turn.Wait == "":
			return nil
		case wait > longestWait && turn.Wait == stall.RetryAfter:
			return plainf("the endpoint has answered 429 with a Retry-After: try again in %s, or resume the subscription first", wait)
		case wait > longestWait:
			return plainf("max_requests_per_second allows no request for %s: try again then, or raise it", wait)
		case turn.AskAt != 0:
			due = time.After(turn.AskAt.Time().Sub(now))
		}
		select {
		case <-called:
		case <-due:
		case <-alive.C:
			// Only once for a result: a rest forgets how far a batch was halved, and may miss its turn among the lanes.
			if j.share != nil && !j.rested && time.Until(turn.Soonest.Time()) > aliveInterval && j.share.wanted() {
				return needsRest{route, turn.Soonest.Time()}
			}
			// The lanes must not wait behind a ticket whose holder waits for Kafka.
			j.Pacer.StandAside(ticket, pacing.Coming)
			if err := j.report(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// current reports whether requests may still go by the route.
func (j *job) current(route *table.Route) bool {
	e, _ := j.Store.Table.Get(route.ID)
	now := j.usableRoute(e)
	return now != nil && now.Revision == route.Revision
}

// record gives that many events the result.
func (j *job) record(r outbound.Result, events int) {
	j.rested = false
	for range events {
		j.request.Results = append(j.request.Results, request.Result{Delivered: r.Delivered(), Summary: r.Summary(), DurationMS: r.Duration.Milliseconds()})
	}
}

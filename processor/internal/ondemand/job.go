package ondemand

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	reportInterval = time.Second
	// A job that waits reports this often, as its requester gives up on a processor that is silent.
	aliveInterval = 3 * time.Second
	// An update is answered well within this, unless its endpoint keeps the challenge waiting.
	answerTimeout = 10 * time.Second
)

// job is one request being carried out. Its request belongs to the goroutine that calls run.
type job struct {
	Runner
	queue       queue
	pool        *pool
	withdraw    context.CancelCauseFunc
	begun, done chan struct{}

	request  request.Request
	reported time.Time
	shaper   shape.Shaper
	// share is nil for a test. rested means that the job has given it up since its last result.
	share  *share
	rested bool
	// unavailable counts the requests in a row that found the endpoint so.
	unavailable int
	// resolution has what this job has delivered, of which the first savedBytes are stored.
	resolution request.Resolution
	savedBytes int
}

// plainError ends a job for a reason that a customer may be told.
type plainError string

func (e plainError) Error() string { return string(e) }

func plainf(format string, args ...any) error { return plainError(fmt.Sprintf(format, args...)) }

func (j *job) run(ctx context.Context) {
	if ctx.Err() != nil && j.reported.IsZero() {
		return
	}
	err := j.carryOut(ctx)
	if ctx.Err() == nil {
		if err != nil {
			j.request.Stopped = err.Error()
			_, j.request.StoppedPlainly = errors.AsType[plainError](err)
		}
		if j.write(ctx, j.Store.EndRequest) == nil {
			return
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), request.LastWriteTimeout)
	defer cancel()
	// If this fails too, the next runner repeats what came after the last report.
	if errors.Is(context.Cause(ctx), errWithdrawn) {
		// Our last report may have landed after the tombstone.
		_ = j.write(last, j.Store.EndRequest)
	} else {
		_ = j.write(last, j.Store.PutRequest)
	}
}

func (j *job) carryOut(ctx context.Context) error {
	j.request.Taken = true
	if len(j.request.Results) == j.request.Size() {
		return nil
	}
	if err := j.report(ctx); err != nil {
		return err
	}
	if err := j.Store.SyncTable(ctx); err != nil {
		return err
	}
	if j.request.Kind == request.Test {
		return j.test(ctx)
	}
	return j.sendAgainInTurns(ctx)
}

// report tells the requester, and any successor, how far the job has come.
func (j *job) report(ctx context.Context) error {
	if time.Since(j.reported) < reportInterval {
		return nil
	}
	j.reported = time.Now()
	return j.write(ctx, j.Store.PutRequest)
}

// reportUntil returns once done is closed, even if ctx ends before.
func (j *job) reportUntil(ctx context.Context, done <-chan struct{}) {
	alive := time.NewTicker(aliveInterval)
	defer alive.Stop()
	for {
		select {
		case <-done:
			return
		case <-alive.C:
			if ctx.Err() == nil {
				j.request.Taken = true
				_ = j.report(ctx) // it is logged, and the job's result matters more
			}
		}
	}
}

func (j *job) write(ctx context.Context, write func(context.Context, request.Request) error) error {
	log := j.Store.Logger
	err := kafkaconn.Retry(ctx, log, "reporting on a "+string(j.request.Kind), func() error {
		// Whoever sees a result must also see its letter as resolved.
		if err := j.saveResolution(ctx); err != nil {
			return err
		}
		return write(ctx, j.request)
	})
	if err != nil && ctx.Err() == nil {
		log.Error("could not report on a request", "subscription", j.request.Subscription, "error", err)
	}
	return err
}

// usableRoute is nil unless the subscription's URL is allowed and verified, and it is active or, for a test, paused.
func (j *job) usableRoute(e table.Entry) *table.Route {
	if route := e.Route(); route != nil && route.Mode == table.Sending {
		return route
	}
	if j.request.Kind == request.Test {
		return e.PausedRoute()
	}
	return nil
}

// route returns the usable route, and waits for an update to be answered.
func (j *job) route(ctx context.Context) (*table.Route, error) {
	timeout := time.After(answerTimeout)
	for {
		changed := j.Store.Table.Changed()
		e, _ := j.Store.Table.Get(j.request.Subscription)
		switch route := j.usableRoute(e); {
		case e.Record == nil:
			return nil, plainError("the subscription does not exist")
		case route != nil:
			return route, nil
		case e.Answered() && e.Status.Status.Status == state.Paused && j.request.Kind == request.Test:
			if e.Record.Valid() && !e.Verified() {
				return nil, plainError(table.NotVerified)
			}
			return nil, plainError("the subscription is paused, and cannot be served as it is: resume it, and its status will say why")
		case e.Answered():
			return nil, plainf("the subscription is %s, and must be active", e.Status.Status.Status)
		}
		select {
		case <-changed:
		case <-timeout:
			return nil, plainError("the subscription's last change is not answered yet: try again")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

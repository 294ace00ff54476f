package errand

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

const (
	reportInterval = time.Second
	// An update is answered well within this, unless its endpoint keeps the challenge waiting.
	answerTimeout = 10 * time.Second
)

// trip is one errand being carried out. Its errand belongs to the goroutine that calls run.
type trip struct {
	Courier
	kafka    *kgo.Client
	queue    queue
	withdraw context.CancelCauseFunc
	done     chan struct{}

	errand   Errand
	reported time.Time
}

func (t *trip) run(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	err := t.carryOut(ctx)
	if ctx.Err() == nil {
		if err != nil {
			t.errand.Stopped = err.Error()
		}
		if t.write(ctx, t.errand.tombstone) == nil {
			return
		}
	}
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTimeout)
	defer cancel()
	// If this fails too, the next courier repeats what came after the last report.
	if errors.Is(context.Cause(ctx), errWithdrawn) {
		// Our last report may have landed after the tombstone.
		_ = t.write(parting, t.errand.tombstone)
	} else {
		_ = t.write(parting, t.errand.record)
	}
}

func (t *trip) carryOut(ctx context.Context) error {
	t.errand.Taken = true
	if len(t.errand.Results) == t.errand.size() {
		return nil
	}
	if err := t.report(ctx); err != nil {
		return err
	}
	if err := registry.SyncTable(ctx, t.kafka, t.Names, t.Table, t.Logger); err != nil {
		return err
	}
	if t.errand.Kind == kindTest {
		return t.test(ctx)
	}
	return t.redrive(ctx)
}

// report tells the requester, and any successor, how far the trip has come.
func (t *trip) report(ctx context.Context) error {
	if time.Since(t.reported) < reportInterval {
		return nil
	}
	t.reported = time.Now()
	return t.write(ctx, t.errand.record)
}

func (t *trip) write(ctx context.Context, encode func(topic string) (*kgo.Record, error)) error {
	err := kafkaconn.Retry(ctx, t.Logger, "reporting on a "+t.errand.Kind, func() error {
		r, err := encode(t.Names.Checkpoints)
		if err != nil {
			return kafkaconn.Final(err)
		}
		return logio.Produce(ctx, t.kafka, r)
	})
	if err != nil && ctx.Err() == nil {
		t.Logger.Error("could not report on a request", "subscription", t.errand.Subscription, "error", err)
	}
	return err
}

// route returns the subscription's route if it is active, which means that its URL is allowed and verified.
func (t *trip) route(ctx context.Context) (*table.Route, error) {
	patience := time.After(answerTimeout)
	for {
		var (
			stored registry.Stored
			route  *table.Route
		)
		changed := t.Table.Changed()
		t.Table.Read(func(v table.View) {
			if e := v.Entry(t.errand.Subscription); e != nil {
				stored = registry.Stored(*e)
				if epoch, ok := e.Status.Epoch(); ok {
					route = v.Route(epoch)
				}
			}
		})
		switch {
		case stored.Record == nil:
			return nil, errors.New("the subscription does not exist")
		case route != nil && route.Mode == table.Sending:
			return route, nil
		case stored.Answered():
			return nil, fmt.Errorf("the subscription is %s, and must be active", stored.Current().Status)
		}
		select {
		case <-changed:
		case <-patience:
			return nil, errors.New("the subscription's last change is not answered yet: try again")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// send makes one attempt and records its result for each event. It changes no status and no position.
func (t *trip) send(ctx context.Context, b outbound.Batch) (outbound.Result, error) {
	r := t.Client.Send(ctx, b, nil)
	if ctx.Err() != nil && r.StatusCode == 0 {
		return r, ctx.Err()
	}
	t.Attempts.Record(b, 1, false, r)
	for range b.Events {
		t.errand.Results = append(t.errand.Results, Result{Delivered: r.Delivered(), Summary: r.Summary(), DurationMS: r.Duration.Milliseconds()})
	}
	return r, nil
}

package kafkaconn

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
	// A leader election is over sooner than this, and is not worth a log line.
	quietFor    = 2 * time.Second
	remindEvery = 30 * time.Second
)

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error that waiting cannot cure.
func Final(err error) error { return finalError{err} }

// Retry calls try until it succeeds, ctx ends, or it fails in a way that waiting cannot cure.
// doing completes the sentence "waiting for Kafka while …".
func Retry(ctx context.Context, log *slog.Logger, doing string, try func() error) error {
	var (
		pause    = firstPause
		remindAt = time.Now().Add(quietFor)
		told     bool
	)
	for {
		err := try()
		switch {
		case err == nil:
			if told {
				log.Info("Kafka answers again", "doing", doing)
			}
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, new(finalError)):
			return err
		case Permanent(err):
			return Final(Explain(err, doing))
		}
		if now := time.Now(); now.After(remindAt) && pause > firstPause {
			log.Warn("waiting for Kafka", "doing", doing, "error", err)
			remindAt, told = now.Add(remindEvery), true
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
		pause = min(2*pause, longestPause)
	}
}

// Sleep waits for d, or returns ctx's error as soon as it has one.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// AskTimeout bounds one try at a question to Kafka, so that a silent broker is reported.
const AskTimeout = 10 * time.Second

// Ask is Retry with AskTimeout for each try.
func Ask(ctx context.Context, log *slog.Logger, doing string, try func(context.Context) error) error {
	return Retry(ctx, log, doing, func() error {
		ctx, cancel := context.WithTimeout(ctx, AskTimeout)
		defer cancel()
		return try(ctx)
	})
}

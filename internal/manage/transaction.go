package manage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/store"
)

const (
	// A producer's transaction usually ends within moments, and is waited for this long in any case.
	transactionWait = 3 * time.Second
	// The table reads what is committed well within this, so only then is Kafka asked why it has not.
	transactionCheckEvery = 500 * time.Millisecond
)

// TransactionError means that a transaction which is open on the subscriptions topic hides what came after it.
type TransactionError struct {
	store.OpenTransaction
	// Written means that the call's change is stored, and takes effect when the transaction ends.
	Written bool
}

func (e TransactionError) Error() string {
	if e.Written {
		return "the change is stored, and takes effect once it can be read: " + e.OpenTransaction.Error()
	}
	return "nothing was changed: " + e.OpenTransaction.Error()
}

// awaitWritable returns once no transaction hides a record that was written before the call. Otherwise a
// change could undo a hidden one, and a caller who tries again would subscribe twice.
func (s *Service) awaitWritable(ctx context.Context) error {
	if err := s.store.SyncTable(ctx); err != nil {
		return err
	}
	end, err := s.store.SubscriptionsEnd(ctx)
	if err != nil {
		return err
	}
	return s.awaitRecords(ctx, end, transactionWait, false)
}

// awaitRecords returns once the table has the subscription records below end. It gives up when one
// transaction has kept them from it for the length of wait.
func (s *Service) awaitRecords(ctx context.Context, end int64, wait time.Duration, written bool) error {
	var (
		holding store.OpenTransaction
		since   time.Time
		told    bool
	)
	for {
		briefly, cancel := context.WithTimeout(ctx, transactionCheckEvery)
		err := s.store.Table.Await(briefly, end, 0)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
		t, open, err := s.store.FindOpenTransaction(ctx, s.names.Subscriptions)
		switch {
		case err != nil:
			return err
		case !open || t.Offset >= end:
		case t != holding:
			holding, since = t, time.Now().Add(-transactionCheckEvery)
		case time.Since(since) >= max(wait, transactionWait):
			return TransactionError{t, written}
		case time.Since(since) >= transactionWait && !told:
			told = true
			s.log.Warn(fmt.Sprintf("waiting for up to %s", wait), "cause", t.Error())
		}
	}
}

// OpenTransaction returns, as an error, a transaction that keeps the processors from reading the newest
// subscription records or statuses now. It returns nil if there is none, or Kafka does not say.
func (c Caller) OpenTransaction(ctx context.Context) error {
	if err := c.requireAdmin(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transactionWait)
	defer cancel()
	for _, topic := range []string{c.names.Subscriptions, c.names.Status} {
		if t, open, _ := c.store.FindOpenTransaction(ctx, topic); open {
			return t
		}
	}
	return nil
}

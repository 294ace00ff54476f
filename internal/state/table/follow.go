package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
)

const (
	// Two waits must fit well inside freshFor, as a topic counts as seen when the fetch was sent.
	followWait = 400 * time.Millisecond
	// An answer repeats its key, so a longer one might not fit the status topic.
	longestAnswerableKey = 64 << 10
)

// Follow loads the table and then keeps it up to date, until ctx ends or waiting cannot help.
func Follow(ctx context.Context, t *Table, opts []kgo.Opt, names topics.Names, log *slog.Logger) error {
	statuses, err := logio.NewTail(opts, names.Status, log)
	if err != nil {
		return err
	}
	defer statuses.Close()
	subscriptions, err := logio.NewTail(opts, names.Subscriptions, log)
	if err != nil {
		return err
	}
	defer subscriptions.Close()

	// With the statuses loaded first, records that were long since replaced need no parsing.
	if err := t.readStatuses(ctx, statuses, 0, log); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for {
			if err := t.readStatuses(ctx, statuses, followWait, log); err != nil {
				return err
			}
		}
	})
	group.Go(func() error { return t.followSubscriptions(ctx, subscriptions, log) })
	return group.Wait()
}

func (t *Table) readStatuses(ctx context.Context, tail *logio.Tail, wait time.Duration, log *slog.Logger) error {
	var answers []Answer
	// Only a key's last status counts, so a long history costs no more memory than the table.
	latest := make(map[string]int)
	seenAtEnd, err := tail.ReadToEnd(ctx, wait, func(records []event.Record) error {
		for i := range records {
			r := &records[i]
			answer := Answer{ID: string(r.Key)}
			if len(r.Value) > 0 {
				var err error
				answer.Status, err = statusrecord.Decode(r.Offset, r.Value)
				if errors.Is(err, statusrecord.ErrNewerFormat) {
					return fmt.Errorf("topic %s: %w", r.Topic, err)
				} else if err != nil {
					log.Warn("ignoring a foreign record in the status topic", "topic", r.Topic, "offset", r.Offset)
					continue
				}
			}
			if at, seen := latest[answer.ID]; seen {
				answers[at] = answer
				continue
			}
			latest[answer.ID] = len(answers)
			answers = append(answers, answer)
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.ApplyAnswers(answers, tail.Next(), seenAtEnd)
	return nil
}

func (t *Table) followSubscriptions(ctx context.Context, tail *logio.Tail, log *slog.Logger) error {
	apply := func(records []event.Record) error {
		records = slices.DeleteFunc(records, func(r event.Record) bool {
			unanswerable := r.Key == nil || len(r.Key) > longestAnswerableKey
			if unanswerable {
				log.Warn("ignoring a subscription record: its key must be the subscription's id",
					"topic", r.Topic, "offset", r.Offset, "key_bytes", len(r.Key))
			}
			return unanswerable
		})
		t.ApplyRecords(records, time.Now())
		return nil
	}
	for wait := time.Duration(0); ; {
		f, err := tail.Read(ctx, wait, apply)
		if err != nil {
			return err
		}
		var seenAtEnd time.Time
		if f.AtEnd {
			seenAtEnd, wait = f.Asked, followWait
		}
		t.SubscriptionsApplied(tail.Next(), seenAtEnd)
	}
}

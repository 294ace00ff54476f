package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

const (
	// Two waits must fit well inside the time for which the table counts as fresh, as a topic counts as seen when the fetch was sent.
	tableWait = 400 * time.Millisecond
	// An answer repeats its key, so a longer one might not fit the status topic.
	longestAnswerableKey = 64 << 10
)

// SyncTable returns once the table has every subscription record and status that was committed before the call.
func (s *Store) SyncTable(ctx context.Context) error { return s.SyncTableTo(ctx, logio.CommittedEnd) }

// SyncTableTo is SyncTable up to that end of the status topic. The subscriptions' end is listed second,
// so that the table has the record that each of those statuses answers.
func (s *Store) SyncTableTo(ctx context.Context, statusEnd logio.Query) error {
	s.follow(&s.followTable, s.readTable)
	statuses, err := s.end(ctx, s.Names.Status, statusEnd)
	if err != nil {
		return err
	}
	subscriptions, err := s.end(ctx, s.Names.Subscriptions, logio.CommittedEnd)
	if err != nil {
		return err
	}
	return s.Table.Await(ctx, subscriptions, statuses)
}

type tableTails struct{ subscriptions, statuses *logio.Tail }

// TableTails returns the readers of the table's two topics, so that they can be asked what holds them up.
// Both are nil until something has first needed the table.
func (s *Store) TableTails() (subscriptions, statuses *logio.Tail) {
	if tails := s.tails.Load(); tails != nil {
		return tails.subscriptions, tails.statuses
	}
	return nil, nil
}

func (s *Store) readTable(ctx context.Context) error {
	statuses, err := logio.NewTail(s.KafkaOptions, s.Names.Status, s.Logger)
	if err != nil {
		return err
	}
	defer statuses.Close()
	subscriptions, err := logio.NewTail(s.KafkaOptions, s.Names.Subscriptions, s.Logger)
	if err != nil {
		return err
	}
	defer subscriptions.Close()
	s.tails.Store(&tableTails{subscriptions, statuses})

	// With the statuses loaded first, records that were long since replaced need no parsing.
	if err := s.readStatuses(ctx, statuses, 0); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for {
			if err := s.readStatuses(ctx, statuses, tableWait); err != nil {
				return err
			}
		}
	})
	backlog := newBacklog(s.Table)
	group.Go(func() error { return s.followSubscriptions(ctx, subscriptions, backlog) })
	group.Go(func() error { return backlog.parse(ctx) })
	return group.Wait()
}

func (s *Store) readStatuses(ctx context.Context, tail *logio.Tail, wait time.Duration) error {
	var answers []table.Answer
	// Only a key's last status counts, so a long history costs no more memory than the table.
	latest := make(map[string]int)
	seenAtEnd, err := tail.ReadToEnd(ctx, wait, func(records []event.Record) error {
		for i := range records {
			r := &records[i]
			answer := table.Answer{ID: string(r.Key)}
			if len(r.Value) > 0 {
				var err error
				answer.Status, err = statusrecord.Decode(r.Offset, r.Value)
				if errors.Is(err, format.ErrNewer) {
					return fmt.Errorf("topic %s: %w", r.Topic, err)
				} else if err != nil {
					s.Logger.Warn("ignoring a foreign record in the status topic", "topic", r.Topic, "offset", r.Offset)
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
	s.Table.ApplyAnswers(answers, tail.Next(), seenAtEnd)
	return nil
}

func (s *Store) followSubscriptions(ctx context.Context, tail *logio.Tail, backlog *backlog) error {
	defer backlog.setBehind(false)
	apply := func(records []event.Record) error {
		return backlog.take(ctx, slices.DeleteFunc(records, func(r event.Record) bool {
			unanswerable := r.Key == nil || len(r.Key) > longestAnswerableKey
			if unanswerable {
				s.Logger.Warn("ignoring a subscription record: its key must be the subscription's id",
					"topic", r.Topic, "offset", r.Offset, "key_bytes", len(r.Key))
			}
			return unanswerable
		}))
	}
	for wait := time.Duration(0); ; {
		f, err := tail.Read(ctx, wait, apply)
		if err != nil {
			return err
		}
		var seenAtEnd time.Time
		if f.AtEnd {
			seenAtEnd, wait = f.Asked, tableWait
		}
		if err := backlog.reached(ctx, tail.Next(), seenAtEnd); err != nil {
			return err
		}
	}
}

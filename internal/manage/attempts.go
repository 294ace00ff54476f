package manage

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	firstWindow   = 256
	largestWindow = 64 << 10
	// Attempts are stamped by processors and subscriptions by the broker, whose clocks may differ.
	clockAllowance = 5 * time.Minute
	// Processors gather attempts for a moment before they write them.
	logDelay = 250 * time.Millisecond
)

// Log is the latest attempts of one subscription, oldest first.
type Log struct {
	SubscriptionID string                `json:"subscription_id"`
	Attempts       []deliverylog.Attempt `json:"attempts"`
	// SearchedBackTo is set if time ran out: there may be more attempts before it.
	SearchedBackTo time.Time `json:"searched_back_to,omitzero"`
}

// awaitLog gives an attempt that has just ended the time to reach the delivery log.
func awaitLog(ctx context.Context) { _ = kafkaconn.Sleep(ctx, logDelay) } // the search that follows reports ctx's error

// AttemptsQuery bounds a search of the delivery log.
type AttemptsQuery struct {
	Limit int
	// SearchFor is the time after which the search goes no further back.
	SearchFor time.Duration
}

// Attempts returns a subscription's latest attempts. It leaves out those of an earlier subscription with
// the same id, which may have been another owner's.
func (c Caller) Attempts(ctx context.Context, id string, q AttemptsQuery) (Log, error) {
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return Log{}, err
	}
	select {
	case c.logSearches <- struct{}{}:
		defer func() { <-c.logSearches }()
	case <-ctx.Done():
		return Log{}, ctx.Err()
	}
	return c.ownAttempts(ctx, s, q)
}

func (c Caller) ownAttempts(ctx context.Context, s stored, q AttemptsQuery) (Log, error) {
	created, err := c.createdAt(ctx, s)
	if err != nil {
		return Log{}, err
	}
	return c.attemptsSince(ctx, s.ID, created, q.Limit, q.SearchFor)
}

// AllAttempts returns the latest attempts under the id, also those of subscriptions that were deleted.
func (c Caller) AllAttempts(ctx context.Context, id string, q AttemptsQuery) (Log, error) {
	if err := c.requireAdmin(); err != nil {
		return Log{}, err
	}
	awaitLog(ctx)
	log, err := c.attemptsSince(ctx, id, time.Time{}, q.Limit, q.SearchFor)
	// The log outlives a subscription, so an unknown id is a mistake only if it has no attempts.
	if err == nil && len(log.Attempts) == 0 {
		_, err = c.find(ctx, id)
	}
	return log, err
}

// attemptsSince reads only the id's partition of the delivery log, backwards in growing windows,
// and starts no further window after searchFor.
func (c Caller) attemptsSince(ctx context.Context, id string, since time.Time, limit int, searchFor time.Duration) (Log, error) {
	found, giveUpAt := Log{SubscriptionID: id, Attempts: []deliverylog.Attempt{}}, time.Now().Add(searchFor)
	partition, start, end, err := c.locateAttempts(ctx, id)
	if err != nil {
		return Log{}, kafkaconn.Explain(err, "reading the delivery log")
	}
	scanner := logio.NewScanner(c.store.Client(), c.names.Deliveries, partition, c.log)
	for window := int64(firstWindow); end > start; window = min(4*window, largestWindow) {
		from := max(start, end-window)
		attempts, reached, err := scanAttempts(ctx, scanner, id, from, end, limit-len(found.Attempts))
		if err != nil {
			return Log{}, err
		}
		full := len(found.Attempts)+len(attempts) == limit
		attempts = slices.DeleteFunc(attempts, func(a deliverylog.Attempt) bool { return a.Timestamp.Before(since) })
		found.Attempts, end = slices.Insert(found.Attempts, 0, attempts...), from
		if full || end == start {
			break
		}
		if !reached.IsZero() && reached.Before(since.Add(-clockAllowance)) {
			break
		}
		if !reached.IsZero() && time.Now().After(giveUpAt) {
			found.SearchedBackTo = reached.UTC()
			break
		}
	}
	return found, nil
}

func (c Caller) locateAttempts(ctx context.Context, id string) (partition int32, start, end int64, err error) {
	topic := c.names.Deliveries
	described, err := logio.Describe(ctx, c.store.Client(), logio.Topic{Name: topic})
	if err != nil {
		return 0, 0, 0, err
	}
	// This hashes a key as the writer's default partitioner does.
	partition = int32(kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(&kgo.Record{Key: []byte(id)}, len(described.Partitions)))
	if start, err = logio.Offset(ctx, c.store.Client(), topic, partition, logio.LogStart); err == nil {
		end, err = logio.Offset(ctx, c.store.Client(), topic, partition, logio.CommittedEnd)
	}
	return partition, start, end, err
}

// scanAttempts returns the id's last attempts in the range, and the time of the range's first record.
func scanAttempts(ctx context.Context, s *logio.Scanner, id string, from, to int64, limit int) ([]deliverylog.Attempt, time.Time, error) {
	var (
		values [][]byte
		oldest time.Time
	)
	err := s.Scan(ctx, from, to, func(r *event.Record) error {
		if oldest.IsZero() {
			oldest = r.Time
		}
		if string(r.Key) == id {
			values = append(values, slices.Clone(r.Value))
			values = values[max(0, len(values)-limit):]
		}
		return nil
	})
	var attempts []deliverylog.Attempt
	for _, value := range values {
		var a deliverylog.Attempt
		if json.Unmarshal(value, &a) == nil && a.SubscriptionID == id {
			attempts = append(attempts, a)
		}
	}
	return attempts, oldest, err
}

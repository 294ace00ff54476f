package store

import (
	"context"
	"fmt"
	"sync"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// ends lets those who sync at the same time, such as the workers of a takeover, share their requests.
type ends struct {
	mu    sync.Mutex
	calls map[endQuery]*joint.Calls[struct{}, listedEnd]
}

type endQuery struct {
	topic string
	query logio.Query
}

type listedEnd struct {
	offset int64
	err    error
}

// end lists an end of a state topic, and waits for Kafka if it must.
func (s *Store) end(ctx context.Context, topic string, q logio.Query) (int64, error) {
	s.ends.mu.Lock()
	if s.ends.calls == nil {
		s.ends.calls = make(map[endQuery]*joint.Calls[struct{}, listedEnd])
	}
	calls := s.ends.calls[endQuery{topic, q}]
	if calls == nil {
		calls = joint.New(0, func(ctx context.Context, _ []struct{}) (end listedEnd) {
			end.offset, end.err = logio.AwaitOffset(ctx, s.client, s.Logger, topic, 0, q)
			return end
		})
		s.ends.calls[endQuery{topic, q}] = calls
	}
	s.ends.mu.Unlock()

	end, err := calls.Ask(ctx, struct{}{})
	if err != nil {
		return 0, err
	}
	return end.offset, end.err
}

// OpenTransaction is a producer's transaction that keeps the rest of a topic from being read.
type OpenTransaction struct {
	Topic     string
	Partition int32
	// Offset is that of its first record.
	Offset int64
}

func (t OpenTransaction) Error() string {
	return fmt.Sprintf("a producer has left a transaction open on topic %s (partition %d, offset %d), and nothing after it can be read: "+
		"commit or abort it, or wait for that producer's transaction.timeout.ms; kafka-transactions.sh finds and aborts one that hangs",
		t.Topic, t.Partition, t.Offset)
}

// FindOpenTransaction returns an OpenTransaction if the state topic has one now.
func (s *Store) FindOpenTransaction(ctx context.Context, topic string) (t OpenTransaction, open bool, err error) {
	// In this order, a record written in between cannot look like one that is held back.
	end, err := s.end(ctx, topic, logio.LogEnd)
	if err != nil {
		return t, false, err
	}
	committed, err := s.end(ctx, topic, logio.CommittedEnd)
	return OpenTransaction{Topic: topic, Offset: committed}, err == nil && committed < end, err
}

// SubscriptionsEnd lies past every subscription record written so far, open transactions included.
func (s *Store) SubscriptionsEnd(ctx context.Context) (int64, error) {
	return s.end(ctx, s.Names.Subscriptions, logio.LogEnd)
}

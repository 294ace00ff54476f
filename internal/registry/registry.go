// Package registry reads and changes subscriptions for the commands and the HTTP API.
// It keeps nothing of its own: every answer comes from the topics.
package registry

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// deliveryTimeout keeps a write from waiting for ever on a Kafka that went away.
const deliveryTimeout = 30 * time.Second

// Registry is safe for concurrent use. It answers while Follow runs.
type Registry struct {
	client *kgo.Client
	opts   []kgo.Opt
	names  topics.Names
	table  *table.Table
	log    *slog.Logger
}

// New does no I/O. opts include the seed brokers.
func New(opts []kgo.Opt, names topics.Names, log *slog.Logger) (*Registry, error) {
	client, err := kgo.NewClient(append(slices.Clip(opts),
		kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(deliveryTimeout), kgo.AllowIdempotentProduceCancellation())...)
	if err != nil {
		return nil, fmt.Errorf("making the Kafka client for subscriptions: %w", err)
	}
	return &Registry{client: client, opts: opts, names: names, table: table.New(nil), log: log}, nil
}

// Close closes the connections.
func (r *Registry) Close() { r.client.Close() }

// Client returns the registry's client, whose writes leave at once and end with their context.
func (r *Registry) Client() *kgo.Client { return r.client }

// Follow reads the subscriptions and their statuses until ctx ends or waiting cannot help.
func (r *Registry) Follow(ctx context.Context) error {
	return table.Follow(ctx, r.table, r.opts, r.names, r.log)
}

// Sync returns once the registry knows everything that anyone had written before the call.
func (r *Registry) Sync(ctx context.Context) error {
	return SyncTable(ctx, r.client, r.names, r.table, r.log)
}

// SyncTable is Sync for any table that is being followed.
func SyncTable(ctx context.Context, cl *kgo.Client, names topics.Names, t *table.Table, log *slog.Logger) error {
	var subscriptionsEnd, statusEnd int64
	err := kafkaconn.Retry(ctx, log, "listing the ends of topics "+names.Subscriptions+" and "+names.Status, func() (err error) {
		if subscriptionsEnd, err = logio.Offset(ctx, cl, names.Subscriptions, 0, logio.CommittedEnd); err == nil {
			statusEnd, err = logio.Offset(ctx, cl, names.Status, 0, logio.CommittedEnd)
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.Await(ctx, subscriptionsEnd, statusEnd)
}

// Get returns the subscription, or false if there is none.
func (r *Registry) Get(id string) (Stored, bool) {
	e, _ := r.table.Get(id)
	return Stored(e), e.Record != nil
}

// Select returns the subscriptions that keep accepts, in the order of their ids.
func (r *Registry) Select(keep func(Stored) bool) []Stored {
	var kept []Stored
	r.table.Each(func(e table.Entry) {
		if e.Record != nil && keep(Stored(e)) {
			kept = append(kept, Stored(e))
		}
	})
	slices.SortFunc(kept, func(a, b Stored) int { return strings.Compare(a.ID, b.ID) })
	return kept
}

// Changed returns a channel that is closed at the next change of any record or status.
func (r *Registry) Changed() <-chan struct{} { return r.table.Changed() }

// AwaitAnswer returns once the subscription's newest record has its status, or it is gone.
func (r *Registry) AwaitAnswer(ctx context.Context, id string) error {
	for {
		changed := r.table.Changed()
		if s, exists := r.Get(id); !exists || s.Answered() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Put writes the drafts in order, and returns once the registry has read them back.
func (r *Registry) Put(ctx context.Context, drafts ...Draft) error {
	records := make([]*kgo.Record, len(drafts))
	for i, d := range drafts {
		records[i] = &kgo.Record{Topic: r.names.Subscriptions, Key: []byte(d.Subscription.ID), Value: d.value}
	}
	return r.write(ctx, records)
}

// Delete deletes the subscriptions, and returns once the registry has read that back.
func (r *Registry) Delete(ctx context.Context, ids ...string) error {
	records := make([]*kgo.Record, len(ids))
	for i, id := range ids {
		records[i] = &kgo.Record{Topic: r.names.Subscriptions, Key: []byte(id)}
	}
	return r.write(ctx, records)
}

func (r *Registry) write(ctx context.Context, records []*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	if err := logio.Produce(ctx, r.client, records...); err != nil {
		return kafkaconn.Explain(err, "writing to topic "+r.names.Subscriptions)
	}
	return r.table.Await(ctx, records[len(records)-1].Offset+1, 0)
}

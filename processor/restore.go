package processor

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

// restore returns the checkpoint to go on from, once the table is at least as new as it.
func (w *worker) restore(ctx context.Context) (*checkpoint.Checkpoint, error) {
	p := w.p
	if err := p.store.SyncCheckpoints(ctx); err != nil {
		return nil, err
	}
	from, err := p.store.Checkpoints.Latest(checkpoint.Place{Partition: w.partition})
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", p.names.Checkpoints, err)
	}
	if from == nil {
		if from, err = w.firstCheckpoint(ctx); err != nil {
			return nil, err
		}
	}
	if err := p.store.SyncTable(ctx); err != nil {
		return nil, err
	}
	if err := p.store.Table.Await(ctx, 0, from.StatusEnd); err != nil {
		return nil, err
	}

	committed, err := w.committedOffset(ctx)
	if err != nil {
		return nil, err
	}
	if committed.At < 0 || committed.Metadata == marker(committed.At) {
		return from, nil
	}
	return w.obeyReset(ctx, from, committed.At)
}

// firstCheckpoint puts the head at the log's end and every subscription at its own start. For an
// adopted topic, it puts the head and the subscriptions from before at the log's start.
func (w *worker) firstCheckpoint(ctx context.Context) (*checkpoint.Checkpoint, error) {
	id, place := w.p.identity, logio.CommittedEnd
	if id.AdoptedAt > 0 {
		place = logio.LogStart
	}
	head, err := w.p.offset(ctx, w.p.names.Events, w.partition, place)
	if err != nil {
		return nil, err
	}
	return &checkpoint.Checkpoint{
		Generation: id.Generation, Partition: w.partition, StatusEnd: id.AdoptedAt, Served: head, LeaderEpoch: fetched.NoLeaderEpoch,
	}, nil
}

// committedOffset is at -1 if the group has none.
func (w *worker) committedOffset(ctx context.Context) (kadm.Offset, error) {
	p, committed := w.p, kadm.Offset{At: -1}
	err := p.ask(ctx, fmt.Sprintf("reading the offsets of group %q", p.cfg.Group), func(ctx context.Context) error {
		offsets, err := kadm.NewClient(p.client).FetchOffsets(ctx, p.cfg.Group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		if found, ok := offsets.Lookup(p.names.Events, w.partition); ok && err == nil {
			committed, err = found.Offset, found.Err
		}
		return err
	})
	return committed, err
}

// obeyReset makes the reset durable and marks the offset as ours before anything is delivered.
func (w *worker) obeyReset(ctx context.Context, from *checkpoint.Checkpoint, asked int64) (*checkpoint.Checkpoint, error) {
	p := w.p
	start, err := p.offset(ctx, p.names.Events, w.partition, logio.LogStart)
	if err != nil {
		return nil, err
	}
	end, err := p.offset(ctx, p.names.Events, w.partition, logio.LogEnd)
	if err != nil {
		return nil, err
	}
	offset := min(max(asked, start), end)

	var dormant []int64
	p.store.Table.Read(func(v table.View) {
		for route := range v.Routes() {
			if route.Mode == table.Dormant {
				dormant = append(dormant, route.Epoch)
			}
		}
	})
	reset := from.Reset(offset, dormant)
	// A subscription may have become active after this partition's last checkpoint.
	reset.StatusEnd = max(reset.StatusEnd, p.statusEndAtStart)
	w.log.Warn("the group's offset was reset by an operator: every active subscription goes on from there",
		"offset", offset, "was", from.Served)
	return reset, p.ask(ctx, "saving an offset reset", func(ctx context.Context) error {
		return w.committer.save(ctx, partition.Snapshot{Checkpoint: reset, Commit: offset})
	})
}

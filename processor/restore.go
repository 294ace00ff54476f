package processor

import (
	"context"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

// restore returns the checkpoint to go on from, once the table is at least as new as it.
// Workers that restore at the same time share their requests.
func (w *worker) restore(ctx context.Context) (*checkpoint.Checkpoint, error) {
	p, restoring := w.p, &w.committer.restoring
	defer restoring.done()
	restoring.try("reading topic " + p.names.Checkpoints)
	if err := p.store.SyncCheckpoints(ctx); err != nil {
		return nil, err
	}
	from, err := p.store.Checkpoints.At(w.place()).Decode()
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", p.names.Checkpoints, err)
	}
	if w.topic.notices {
		return w.restoreNotices(ctx, from)
	}
	first := from == nil
	if first {
		if from, err = w.firstCheckpoint(ctx); err != nil {
			return nil, err
		}
	}
	restoring.try(fmt.Sprintf("reading topics %s and %s", p.names.Subscriptions, p.names.Status))
	if err := p.store.SyncTable(ctx); err != nil {
		return nil, err
	}
	if err := p.store.Table.Await(ctx, 0, from.StatusEnd); err != nil {
		return nil, err
	}
	if added := w.topic.served.Added; first && added != nil && int(w.partition) >= len(added.From) {
		p.store.Table.Read(func(v table.View) { placeUnlisted(from, v) })
	}

	var (
		asked int64
		reset bool
	)
	err = p.askNoting(ctx, restoring, fmt.Sprintf("reading the offsets of group %q", p.cfg.Group), func(ctx context.Context) (err error) {
		asked, reset, err = w.committer.member.operatorsOffset(ctx, w.topicPartition())
		return err
	})
	if err != nil {
		return nil, err
	}
	if !reset {
		return from, nil
	}
	return w.obeyReset(ctx, from, asked)
}

// restoreNotices is restore for the notices topic. from may be nil.
func (w *worker) restoreNotices(ctx context.Context, from *checkpoint.Checkpoint) (*checkpoint.Checkpoint, error) {
	store := w.p.store
	w.committer.restoring.try(fmt.Sprintf("reading topics %s and %s", w.p.names.Subscriptions, w.p.names.Status))
	if err := store.SyncTable(ctx); err != nil {
		return nil, err
	}
	if from != nil {
		if err := store.Table.Await(ctx, 0, from.StatusEnd); err != nil {
			return nil, err
		}
		// The topic is not read while it has no subscription, so a checkpoint that names none may be far behind.
		inUse := false
		store.Table.Part(true).Read(func(v table.View) {
			for route := range v.Routes() {
				inUse = inUse || from.Find(route.Epoch).Offset != checkpoint.Unstarted
			}
		})
		if inUse {
			return from, nil
		}
	}
	head, err := w.restoredOffset(ctx, logio.CommittedEnd)
	if err != nil {
		// The worker has ended, so the error stops nothing else.
		_ = w.readingFailed(err)
		return nil, err
	}
	return w.topic.served.Notices.First(head), nil
}

// firstCheckpoint puts the head at the log's end and every subscription at its own start. For an
// adopted topic, it puts the head and the subscriptions from before at the log's start; for an added
// one, where its record says.
func (w *worker) firstCheckpoint(ctx context.Context) (*checkpoint.Checkpoint, error) {
	if added := w.topic.served.Added; added != nil {
		first := added.First(w.partition)
		// As in repairCheckpoints, Kafka may have lost statuses since.
		first.ForgetFrom(w.p.statusEndAtStart)
		return first, nil
	}
	id, place := w.p.identity, logio.CommittedEnd
	if id.AdoptedAt > 0 {
		place = logio.LogStart
	}
	head, err := w.restoredOffset(ctx, place)
	if err != nil {
		return nil, err
	}
	return &checkpoint.Checkpoint{
		Generation: id.Generation, Partition: w.partition, StatusEnd: id.AdoptedAt, Served: head, LeaderEpoch: fetched.NoLeaderEpoch,
	}, nil
}

// placeUnlisted is for the first checkpoint of a partition that came after its topic was added. A start
// "now" whose registrar did not know of the topic may be older than the partition, so it gets all of that.
func placeUnlisted(first *checkpoint.Checkpoint, v table.View) {
	for route := range v.Routes() {
		_, listed := route.Start.PartitionsOf(first.AddedTopic)
		if !listed && route.Start.Kind == statusrecord.StartNow && route.Epoch >= first.StatusEnd {
			first.Entries = append(first.Entries, checkpoint.Entry{Epoch: route.Epoch, Offset: first.Served, Dormant: route.Mode == table.Dormant})
		}
	}
	first.Sort()
}

func (w *worker) restoredOffset(ctx context.Context, q logio.Query) (int64, error) {
	var found logio.Found
	lister := w.offsetLister()
	err := w.p.askNoting(ctx, &w.committer.restoring, "listing the offsets of topic "+w.topic.Name, func(ctx context.Context) (err error) {
		found, err = lister.list(ctx, q)
		return err
	})
	return found.Offset, err
}

// obeyReset makes the reset durable and marks the offset as ours before anything is delivered.
func (w *worker) obeyReset(ctx context.Context, from *checkpoint.Checkpoint, asked int64) (*checkpoint.Checkpoint, error) {
	p := w.p
	start, err := w.restoredOffset(ctx, logio.LogStart)
	if err != nil {
		return nil, err
	}
	end, err := w.restoredOffset(ctx, logio.LogEnd)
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
	defer w.committer.progress.done()
	return reset, p.askNoting(ctx, &w.committer.restoring, "saving an offset reset", func(ctx context.Context) error {
		return w.committer.save(ctx, partition.Snapshot{Checkpoint: reset, Commit: offset})
	})
}

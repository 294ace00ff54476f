package processor

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

const (
	saveEvery       = time.Second
	saveAtLeastEach = 30 * time.Second
	// A large checkpoint is saved less often: saveEvery is added for each bytesPerInterval.
	bytesPerInterval = 128 << 10
)

// committer makes a partition's snapshots durable, one at a time, beside the worker's loop.
type committer struct {
	w      *worker
	member *membership
	// restoring is the worker's before its loop starts, and progress that of the saves.
	restoring, progress progress

	snapshots chan partition.Snapshot
	stopped   chan struct{}
	offeredAt time.Time
	// writtenAt is the offset of our last checkpoint, and overwritten says that another came after it.
	writtenAt   atomic.Int64
	overwritten atomic.Bool
	// While saving is set, the fields below it belong to the committer's goroutine.
	saving    atomic.Bool
	failed    bool
	written   []byte
	decoding  checkpoint.Decoding
	withheld  checkpoint.Ranges
	committed int64
}

func (c *committer) init(w *worker, member *membership) { c.w, c.member, c.committed = w, member, -1 }

func (c *committer) start() {
	c.snapshots, c.stopped = make(chan partition.Snapshot, 1), make(chan struct{})
	c.w.spawn(c.w.serving, func(ctx context.Context) error {
		defer close(c.stopped)
		for {
			select {
			case s := <-c.snapshots:
				if err := c.trySave(ctx, s); err != nil {
					return err
				}
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// offer takes a snapshot if one is due. Otherwise it returns when one will be, or the zero time.
func (c *committer) offer(now time.Time) time.Time {
	m := c.w.machine
	if c.saving.Load() || (!m.Changed() && !c.failed && !c.overwritten.Load()) {
		return time.Time{}
	}
	interval := min(saveEvery*time.Duration(1+len(c.written)/bytesPerInterval), saveAtLeastEach)
	if m.Urgent() {
		interval /= 10
	}
	if due := c.offeredAt.Add(interval); now.Before(due) {
		return due
	}
	c.offeredAt = now
	c.saving.Store(true)
	c.snapshots <- m.Snapshot()
	return time.Time{}
}

// noticeStaleWriter has the checkpoint written again if a former owner has written over it. An idle
// partition would otherwise keep that one, with its old positions and failures, for good.
// Any goroutine may call it.
func (c *committer) noticeStaleWriter() {
	if ours := c.writtenAt.Load(); ours > 0 && c.w.p.store.Checkpoints.At(c.w.place()).Offset > ours {
		c.overwritten.Store(true)
		c.w.inbox.wake()
	}
}

// trySave does not retry after a temporary error: the next snapshot is newer, and is saved instead.
func (c *committer) trySave(ctx context.Context, s partition.Snapshot) error {
	attempt, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
	defer cancel()
	err := c.progress.failed(c.save(attempt, s))
	switch {
	case err == nil || ctx.Err() != nil:
		c.progress.done()
	case kafkaconn.Permanent(err):
		return kafkaconn.Explain(err, "saving positions")
	default:
		c.w.p.metrics.CommitFailures.Inc()
		if !c.failed {
			c.w.log.Warn("could not save positions; trying again", "error", err)
		}
	}
	c.failed = err != nil
	c.saving.Store(false)
	c.w.inbox.wake()
	return nil
}

// finish saves the exact state, after the worker has drained.
func (c *committer) finish() {
	<-c.stopped
	w := c.w
	if w.alive.Err() != nil {
		return
	}
	s := w.machine.Snapshot()
	// A former owner's checkpoint may have arrived too recently to be noticed.
	c.overwritten.Store(true)
	persist := func(ctx context.Context, step func(context.Context, partition.Snapshot) error) (last error) {
		if kafkaconn.Retry(ctx, w.log, "saving positions", func() error { last = step(ctx, s); return last }) != nil {
			w.p.metrics.CommitFailures.Inc()
		}
		return last
	}
	if err := persist(w.alive, c.saveCheckpoint); err != nil {
		w.log.Warn("could not save the last positions: the next owner may repeat some requests", "error", err)
		return
	}
	briefly, cancel := context.WithTimeout(w.alive, commitEvery+commitFor)
	defer cancel()
	if err := persist(briefly, c.saveOffset); err != nil {
		w.log.Info("the last positions are saved, but the next owner will have to commit the offset", "error", err)
	}
}

// save keeps the order that the guarantees rest on: dead letters, then checkpoint, then offset.
func (c *committer) save(ctx context.Context, s partition.Snapshot) error {
	if err := c.saveCheckpoint(ctx, s); err != nil {
		return err
	}
	return c.saveOffset(ctx, s)
}

func (c *committer) saveCheckpoint(ctx context.Context, s partition.Snapshot) error {
	c.progress.try("writing to topic " + c.w.p.names.DeadLetters)
	if err := c.w.letters.Wait(ctx); err != nil {
		return fmt.Errorf("waiting for dead letters to be written: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.Checkpoint.Sort()
	value, decoding, withheld := s.Checkpoint.Encode(), s.Checkpoint.Decoding, s.Checkpoint.Withheld
	if c.overwritten.Swap(false) || !bytes.Equal(value, c.written) || decoding != c.decoding || !slices.Equal(withheld, c.withheld) {
		// A write that is given up may still land, so what was written before no longer counts.
		c.written = nil
		c.progress.try("writing to topic " + c.w.p.names.Checkpoints)
		offset, err := c.w.p.writeCheckpoint(ctx, s.Checkpoint, value)
		if err != nil {
			return err
		}
		c.written, c.decoding, c.withheld = value, decoding, withheld
		c.writtenAt.Store(offset)
	}
	return nil
}

// writeCheckpoint writes a checkpoint whose encoding is value, and returns the record's offset.
func (p *Processor) writeCheckpoint(ctx context.Context, c *checkpoint.Checkpoint, value []byte) (int64, error) {
	record := kgo.Record{Topic: p.names.Checkpoints, Key: c.Key(), Value: value}
	record.Headers = []kgo.RecordHeader{{Key: checkpoint.ReportsHeader, Value: c.ReportsDigest()}}
	if c.Decoding != (checkpoint.Decoding{}) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: checkpoint.DecodingHeader, Value: c.Decoding.Encode()})
	}
	if len(c.Withheld) > 0 {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: checkpoint.WithheldHeader, Value: c.EncodeWithheld()})
	}
	offset, err := joint.Write(ctx, p.client, record)
	if err != nil {
		return 0, fmt.Errorf("writing to topic %s: %w", record.Topic, err)
	}
	return offset, nil
}

func (c *committer) saveOffset(ctx context.Context, s partition.Snapshot) error {
	// The group does not read the notices topic, so the checkpoint is all that it has.
	if s.Commit == checkpoint.Unstarted || s.Commit == c.committed || c.w.topic.notices {
		return nil
	}
	c.committed = checkpoint.Unstarted
	c.progress.try("committing the offset")
	if err := c.member.commit(ctx, c.w.topicPartition(), s.Commit); err != nil {
		return fmt.Errorf("committing offset %d in group %q: %w", s.Commit, c.w.p.cfg.Group, err)
	}
	c.committed = s.Commit
	return nil
}

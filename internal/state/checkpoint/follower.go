package checkpoint

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const followWait = 5 * time.Second

// Follower keeps a Store up to date with the checkpoints topic. It is safe for concurrent use.
type Follower struct {
	mu      sync.RWMutex
	store   Store
	end     int64
	loaded  bool
	changed chan struct{}
}

// NewFollower returns a follower that has read nothing.
func NewFollower() *Follower { return &Follower{changed: make(chan struct{})} }

// Run follows the topic until ctx ends or waiting cannot help.
func (f *Follower) Run(ctx context.Context, opts []kgo.Opt, topic string, log *slog.Logger) error {
	tail, err := logio.NewTail(opts, topic, log)
	if err != nil {
		return err
	}
	defer tail.Close()
	for wait := time.Duration(0); ; wait = followWait {
		if _, err := tail.ReadToEnd(ctx, wait, f.apply); err != nil {
			return err
		}
		f.mu.Lock()
		if !f.loaded || f.end != tail.Next() {
			close(f.changed)
			f.end, f.loaded, f.changed = tail.Next(), true, make(chan struct{})
		}
		f.mu.Unlock()
	}
}

func (f *Follower) apply(records []event.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.store.applyAll(records)
}

func (s *Store) applyAll(records []event.Record) error {
	for i := range records {
		if err := s.Apply(&records[i]); err != nil {
			return err
		}
	}
	return nil
}

// Await returns once the topic is loaded and every offset below end has been read.
func (f *Follower) Await(ctx context.Context, end int64) error {
	for {
		f.mu.RLock()
		reached, changed := f.loaded && f.end >= end, f.changed
		f.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Changed returns a channel that is closed when more has been read.
func (f *Follower) Changed() <-chan struct{} {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.changed
}

// Identity returns nil before the first processor has run.
func (f *Follower) Identity() *Identity {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.Identity()
}

// Latest returns the partition's checkpoint, or nil.
func (f *Follower) Latest(partition int32) (*Checkpoint, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.Latest(partition)
}

// OffsetOf returns the offset of the partition's checkpoint, or 0 if it has none.
func (f *Follower) OffsetOf(partition int32) int64 {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.latest[place{f.store.generation(), partition}].offset
}

// ChangedSince lists the partitions whose checkpoint is at or after the offset, and returns the
// offset to ask with next time.
func (f *Follower) ChangedSince(offset int64) ([]int32, int64) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.store.ChangedSince(offset), f.end
}

// Load reads the topic once.
func Load(ctx context.Context, opts []kgo.Opt, topic string, log *slog.Logger) (*Store, error) {
	tail, err := logio.NewTail(opts, topic, log)
	if err != nil {
		return nil, err
	}
	defer tail.Close()
	store := new(Store)
	_, err = tail.ReadToEnd(ctx, 0, store.applyAll)
	return store, err
}

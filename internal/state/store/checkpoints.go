package store

import (
	"context"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

const checkpointsWait = 5 * time.Second

// Checkpoints holds the identity, the added topics and each partition's latest checkpoint. It is safe for concurrent use.
type Checkpoints struct {
	mu      sync.RWMutex
	set     checkpoint.Set
	end     int64
	loaded  bool
	changed chan struct{}
}

// SyncCheckpoints returns once the store has everything that was in the checkpoints topic before the call.
func (s *Store) SyncCheckpoints(ctx context.Context) error {
	s.follow(&s.followCheckpoints, s.readCheckpoints)
	end, err := s.end(ctx, s.Names.Checkpoints, logio.LogEnd)
	if err != nil {
		return err
	}
	return s.Checkpoints.await(ctx, end)
}

func (s *Store) readCheckpoints(ctx context.Context) error {
	tail, err := logio.NewTail(s.KafkaOptions, s.Names.Checkpoints, s.Logger)
	if err != nil {
		return err
	}
	defer tail.Close()
	// Each part passes over the keys that are not its own, so a later release can add more kinds.
	apply := func(records []event.Record) error {
		s.locks.apply(records)
		s.requests.apply(records)
		s.stalls.apply(records)
		return s.Checkpoints.apply(records)
	}
	for wait := time.Duration(0); ; wait = checkpointsWait {
		if _, err := tail.ReadToEnd(ctx, wait, apply); err != nil {
			return err
		}
		s.Checkpoints.reached(tail.Next())
	}
}

func (c *Checkpoints) apply(records []event.Record) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.set.Apply(records)
}

func (c *Checkpoints) reached(end int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.loaded || c.end != end {
		close(c.changed)
		c.end, c.loaded, c.changed = end, true, make(chan struct{})
	}
}

// await returns once the topic is loaded and every offset below end has been read.
func (c *Checkpoints) await(ctx context.Context, end int64) error {
	for {
		c.mu.RLock()
		reached, changed := c.loaded && c.end >= end, c.changed
		c.mu.RUnlock()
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

// Loaded reports whether the topic has been read to its end once. From then on it is followed.
func (c *Checkpoints) Loaded() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.loaded
}

// Changed returns a channel that is closed when more has been read.
func (c *Checkpoints) Changed() <-chan struct{} {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.changed
}

// Identity returns nil before the first processor has run.
func (c *Checkpoints) Identity() *checkpoint.Identity {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.set.Identity()
}

// Served lists the events topics that the positions are in, the longest served first.
func (c *Checkpoints) Served() []checkpoint.ServedTopic {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.set.Served()
}

// WasAdded reports whether the events topic is an added one, or was when it was last served.
func (c *Checkpoints) WasAdded(topic string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.set.WasAdded(topic)
}

// At returns the partition's latest checkpoint. The caller decodes it, as a large one is slow to
// decode and the topic's reader must not wait for that.
func (c *Checkpoints) At(p checkpoint.Place) checkpoint.Stored {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.set.At(p)
}

// ChangedSince lists the partitions whose checkpoint is at or after the offset, and returns the
// offset to ask with next time.
func (c *Checkpoints) ChangedSince(offset int64) ([]checkpoint.Place, int64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.set.ChangedSince(offset), c.end
}

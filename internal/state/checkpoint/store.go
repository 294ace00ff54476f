package checkpoint

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/eep-stream/eep-stream/event"
)

const keyFormat = "partition/%d/generation/%d/resets/%d"

// Key returns the checkpoint's key. It holds the counts, so that compaction cannot let a stale
// writer's checkpoint replace one from after a reset.
func (c *Checkpoint) Key() []byte {
	return fmt.Appendf(nil, keyFormat, c.Partition, c.Generation, c.Resets)
}

// Store keeps the records of the checkpoints topic that count. The zero Store is empty.
// It is not safe for concurrent use.
type Store struct {
	identity *Identity
	latest   map[place]stored
}

type place struct {
	generation int64
	partition  int32
}

type stored struct {
	resets int64
	offset int64
	value  []byte
}

// Apply takes the next record. It ignores kinds of record that it does not know.
func (s *Store) Apply(r *event.Record) error {
	if len(r.Value) == 0 {
		return nil
	}
	if string(r.Key) == IdentityKey {
		id, err := decodeIdentity(r.Value)
		if err != nil {
			return fmt.Errorf("reading the identity record at offset %d of topic %s: %w", r.Offset, r.Topic, err)
		}
		if s.identity == nil || id.Serial > s.identity.Serial {
			s.identity = id
		}
		return nil
	}
	var (
		at     place
		resets int64
	)
	if n, _ := fmt.Sscanf(string(r.Key), keyFormat, &at.partition, &at.generation, &resets); n < 3 {
		return nil
	}
	if s.latest == nil {
		s.latest = make(map[place]stored)
	}
	if resets >= s.latest[at].resets {
		s.latest[at] = stored{resets: resets, offset: r.Offset, value: bytes.Clone(r.Value)}
	}
	return nil
}

// Identity returns nil before the first processor has run.
func (s *Store) Identity() *Identity { return s.identity }

func (s *Store) generation() int64 {
	if s.identity == nil {
		return 0
	}
	return s.identity.Generation
}

// Latest returns the partition's checkpoint, or nil.
func (s *Store) Latest(partition int32) (*Checkpoint, error) {
	found, ok := s.latest[place{s.generation(), partition}]
	if !ok {
		return nil, nil
	}
	c, err := Decode(found.value)
	if err != nil {
		return nil, fmt.Errorf("reading the checkpoint of partition %d at offset %d: %w", partition, found.offset, err)
	}
	return c, nil
}

// ChangedSince lists in order the partitions whose checkpoint is at or after the offset.
func (s *Store) ChangedSince(offset int64) []int32 {
	var partitions []int32
	for at := range maps.Keys(s.latest) {
		if at.generation == s.generation() && s.latest[at].offset >= offset {
			partitions = append(partitions, at.partition)
		}
	}
	slices.Sort(partitions)
	return partitions
}

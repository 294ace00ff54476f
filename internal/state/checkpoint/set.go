package checkpoint

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/event"
)

// The first release reads any key that begins like this as a checkpoint's, whatever follows. So no
// new kind of key may start with "partition/".
const keyFormat = "partition/%d/generation/%d/resets/%d"

// Key returns the checkpoint's key. It holds the counts, so that compaction cannot let a stale
// writer's checkpoint replace one from after a reset.
func (c *Checkpoint) Key() []byte {
	return fmt.Appendf(nil, keyFormat, c.Partition, c.Generation, c.Resets)
}

// parseKey accepts only what Key writes.
func parseKey(key []byte) (c Checkpoint, ok bool) {
	_, err := fmt.Sscanf(string(key), keyFormat, &c.Partition, &c.Generation, &c.Resets)
	return c, err == nil && bytes.Equal(key, c.Key())
}

// Set keeps the identity and the checkpoints that count. The zero Set is empty.
// It is not safe for concurrent use.
type Set struct {
	identity *Identity
	latest   map[place]Stored
}

type place struct {
	generation int64
	partition  int32
}

// Stored is a checkpoint's record, which never changes. The zero Stored stands for none.
type Stored struct {
	// Offset is the record's own, in the checkpoints topic.
	Offset int64

	partition int32
	resets    int64
	value     []byte
}

// Decode returns nil if there is no checkpoint.
func (s Stored) Decode() (*Checkpoint, error) {
	if s.value == nil {
		return nil, nil
	}
	c, err := Decode(s.value)
	if err != nil {
		return nil, fmt.Errorf("reading the checkpoint of partition %d at offset %d: %w", s.partition, s.Offset, err)
	}
	return c, nil
}

// Apply takes the next records of the checkpoints topic. It ignores kinds of record that it does not know.
func (s *Set) Apply(records []event.Record) error {
	for i := range records {
		switch r := &records[i]; {
		case len(r.Value) == 0:
		case string(r.Key) == IdentityKey:
			id, err := decodeIdentity(r.Value)
			if err != nil {
				return fmt.Errorf("reading the identity record at offset %d of topic %s: %w", r.Offset, r.Topic, err)
			}
			if s.identity == nil || id.Serial > s.identity.Serial {
				s.identity = id
			}
		default:
			s.applyCheckpoint(r)
		}
	}
	return nil
}

func (s *Set) applyCheckpoint(r *event.Record) {
	key, ok := parseKey(r.Key)
	at := place{key.Generation, key.Partition}
	if !ok || key.Resets < s.latest[at].resets {
		return
	}
	if s.latest == nil {
		s.latest = make(map[place]Stored)
	}
	s.latest[at] = Stored{Offset: r.Offset, partition: key.Partition, resets: key.Resets, value: bytes.Clone(r.Value)}
}

// Identity returns nil before the first processor has run.
func (s *Set) Identity() *Identity { return s.identity }

func (s *Set) generation() int64 {
	if s.identity == nil {
		return 0
	}
	return s.identity.Generation
}

// Stored returns the partition's latest checkpoint.
func (s *Set) Stored(partition int32) Stored { return s.latest[place{s.generation(), partition}] }

// ChangedSince lists in order the partitions whose checkpoint is at or after the offset.
func (s *Set) ChangedSince(offset int64) []int32 {
	var partitions []int32
	for at, stored := range s.latest {
		if at.generation == s.generation() && stored.Offset >= offset {
			partitions = append(partitions, at.partition)
		}
	}
	slices.Sort(partitions)
	return partitions
}

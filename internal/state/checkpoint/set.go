package checkpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/event"
)

const (
	// The first release reads any key that begins like this as a checkpoint of its one topic,
	// whatever follows. So no new kind of key may start with "partition/".
	keyFormat = "partition/%d/generation/%d/resets/%d"
	// The key of an added topic's checkpoint has this and the topic's name in front.
	topicKeyPrefix = "topic/"
)

// Place names a partition of an events topic.
type Place struct {
	// AddedTopic is empty for the topic that was served first.
	AddedTopic string
	Partition  int32
}

// Compare orders places by topic, the first served one first, and then by partition.
func (p Place) Compare(other Place) int {
	return cmp.Or(strings.Compare(p.AddedTopic, other.AddedTopic), cmp.Compare(p.Partition, other.Partition))
}

// Place returns the checkpoint's partition.
func (c *Checkpoint) Place() Place { return Place{c.AddedTopic, c.Partition} }

// Key returns the checkpoint's key. It holds the counts, so that compaction cannot let a stale
// writer's checkpoint replace one from after a reset.
func (c *Checkpoint) Key() []byte {
	var key []byte
	if c.AddedTopic != "" {
		key = []byte(topicKeyPrefix + c.AddedTopic + "/")
	}
	return fmt.Appendf(key, keyFormat, c.Partition, c.Generation, c.Resets)
}

// parseKey accepts only what Key writes.
func parseKey(key []byte) (c Checkpoint, ok bool) {
	counts := string(key)
	if rest, added := strings.CutPrefix(counts, topicKeyPrefix); added {
		c.AddedTopic, counts, _ = strings.Cut(rest, "/")
	}
	_, err := fmt.Sscanf(counts, keyFormat, &c.Partition, &c.Generation, &c.Resets)
	return c, err == nil && bytes.Equal(key, c.Key())
}

// Set keeps the identity, the added topics and the checkpoints that count. The zero Set is empty.
// It is not safe for concurrent use.
type Set struct {
	identity *Identity
	// added has the record that holds for each name, in the order of the log.
	added   []*AddedTopic
	notices *NoticesTopic
	learned map[learnedKey]TopicID
	latest  map[slot]Stored
}

type slot struct {
	Place
	generation int64
}

// Stored is a checkpoint's record, which never changes. The zero Stored stands for none.
type Stored struct {
	// Offset is the record's own, in the checkpoints topic.
	Offset int64
	// ReportsDigest is empty if the writer gave none.
	ReportsDigest string

	place    Place
	resets   int64
	decoding Decoding
	withheld Ranges
	value    []byte
}

// Decode returns nil if there is no checkpoint.
func (s Stored) Decode() (*Checkpoint, error) { return s.decodeWith(Decode) }

// DecodeReports is Decode, but keeps only the entries that have trouble or gaps.
func (s Stored) DecodeReports() (*Checkpoint, error) { return s.decodeWith(DecodeReports) }

// DecodeEpoch is Decode, but keeps no entry except that of the epoch.
func (s Stored) DecodeEpoch(epoch int64) (*Checkpoint, error) {
	return s.decodeWith(func(value []byte) (*Checkpoint, error) { return DecodeEpoch(value, epoch) })
}

func (s Stored) decodeWith(decode func([]byte) (*Checkpoint, error)) (*Checkpoint, error) {
	if s.value == nil {
		return nil, nil
	}
	c, err := decode(s.value)
	if err != nil {
		of := fmt.Sprintf("partition %d", s.place.Partition)
		if s.place.AddedTopic != "" {
			of += " of topic " + s.place.AddedTopic
		}
		return nil, fmt.Errorf("reading the checkpoint of %s at offset %d: %w", of, s.Offset, err)
	}
	c.AddedTopic, c.Decoding, c.Withheld = s.place.AddedTopic, s.decoding, slices.Clone(s.withheld)
	return c, nil
}

// Apply takes the next records of the checkpoints topic. It ignores kinds of record that it does not know.
func (s *Set) Apply(records []event.Record) error {
	for i := range records {
		var err error
		r := &records[i]
		switch {
		case len(r.Value) == 0:
		case string(r.Key) == IdentityKey:
			err = s.applyIdentity(r.Value)
		case bytes.HasPrefix(r.Key, []byte(addedKeyPrefix)):
			err = s.applyAddedTopic(r.Value)
		case bytes.HasPrefix(r.Key, []byte(learnedKeyPrefix)):
			err = s.applyLearnedID(r.Value)
		case bytes.HasPrefix(r.Key, []byte(noticesKeyPrefix)):
			err = s.applyNoticesTopic(r.Value)
		default:
			s.applyCheckpoint(r)
		}
		if err != nil {
			return fmt.Errorf("reading the record %.300q at offset %d of topic %s: %w", r.Key, r.Offset, r.Topic, err)
		}
	}
	return nil
}

func (s *Set) applyCheckpoint(r *event.Record) {
	key, ok := parseKey(r.Key)
	at := slot{key.Place(), key.Generation}
	if !ok || key.Resets < s.latest[at].resets {
		return
	}
	if s.latest == nil {
		s.latest = make(map[slot]Stored)
	}
	s.latest[at] = Stored{
		Offset: r.Offset, ReportsDigest: reportsDigestOf(r.Headers), place: at.Place, resets: key.Resets,
		decoding: DecodingOf(r.Headers), withheld: withheldOf(r.Headers), value: bytes.Clone(r.Value),
	}
}

// generation is that of the topic's checkpoints that count.
func (s *Set) generation(addedTopic string) int64 {
	if addedTopic == "" && s.identity != nil {
		return s.identity.Generation
	}
	if addedTopic == NoticesPlace && s.notices != nil {
		return s.notices.Generation
	}
	if s.servedFirst(addedTopic) {
		return -1
	}
	if i := s.indexOf(addedTopic); i >= 0 {
		return s.added[i].Generation
	}
	return 0
}

// At returns the partition's latest checkpoint.
func (s *Set) At(p Place) Stored { return s.latest[slot{p, s.generation(p.AddedTopic)}] }

// ChangedSince lists in order the partitions whose checkpoint is at or after the offset.
func (s *Set) ChangedSince(offset int64) []Place {
	var places []Place
	for at, stored := range s.latest {
		if stored.Offset >= offset && at.generation == s.generation(at.AddedTopic) {
			places = append(places, at.Place)
		}
	}
	slices.SortFunc(places, Place.Compare)
	return places
}

// SharesPlaceWith reports whether the key is that of a checkpoint of the same partition and generation.
func (c *Checkpoint) SharesPlaceWith(key []byte) bool {
	own := c.Key()
	return bytes.HasPrefix(key, own[:bytes.LastIndexByte(own, '/')+1])
}

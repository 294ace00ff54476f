package checkpoint

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

const addedKeyPrefix = "added-topic/"

// AddedTopic says that an events topic is served beside the identity's, and from where.
// Of a name's records, the first with the highest generation holds.
type AddedTopic struct {
	Version int    `json:"v"`
	Name    string `json:"topic"`
	// Generation is that of the topic's checkpoints that count.
	Generation int64 `json:"generation"`
	// Claim is random. It gives each record its own key, so that compaction keeps the first.
	Claim string `json:"claim"`
	// Dropped means that the topic is no longer served. The fields below are then empty.
	Dropped bool `json:"dropped,omitempty"`

	ID TopicID `json:"id,omitempty"`
	// These two tie the epochs to their topics, as the first release's `topics adopt` renews only the identity.
	SubscriptionsID TopicID `json:"subscriptions_id,omitempty"`
	StatusID        TopicID `json:"status_id,omitempty"`

	// The subscriptions with an epoch below StatusEnd start at From, which has an offset for each
	// partition that the topic had.
	StatusEnd int64   `json:"status_end,omitempty"`
	From      []int64 `json:"from,omitempty"`
}

// Key returns the record's key.
func (t *AddedTopic) Key() []byte {
	return fmt.Appendf(nil, "%s%s/generation/%d/%s", addedKeyPrefix, t.Name, t.Generation, t.Claim)
}

// Encode returns the record's value.
func (t *AddedTopic) Encode() ([]byte, error) {
	versioned := *t
	versioned.Version = format.Version
	value, err := json.Marshal(versioned)
	if err != nil {
		return nil, fmt.Errorf("encoding the record of topic %s: %w", t.Name, err)
	}
	return value, nil
}

// First stands in for the checkpoint of a partition that has none yet. A partition that came after
// the record is read from its beginning.
func (t *AddedTopic) First(partition int32) *Checkpoint {
	c := &Checkpoint{Generation: t.Generation, AddedTopic: t.Name, Partition: partition, StatusEnd: t.StatusEnd, LeaderEpoch: -1}
	if int(partition) < len(t.From) {
		c.Served = t.From[partition]
	}
	return c
}

func (s *Set) applyAddedTopic(value []byte) error {
	t, err := decodeJSON[AddedTopic](value)
	if err != nil {
		return err
	}
	if t.Name == "" {
		return errDamaged
	}
	if i := s.indexOf(t.Name); i >= 0 {
		if t.Generation <= s.added[i].Generation {
			return nil
		}
		s.added = slices.Delete(s.added, i, i+1)
	}
	s.added = append(s.added, t)
	return nil
}

func (s *Set) indexOf(name string) int {
	return slices.IndexFunc(s.added, func(t *AddedTopic) bool { return t.Name == name })
}

// AddedTopics returns the record that holds for each name, dropped ones too, in the order of the log.
// They must not be changed.
func (s *Set) AddedTopics() []*AddedTopic { return slices.Clone(s.added) }

// ServedTopic is an events topic that the stored positions are in.
type ServedTopic struct {
	Name string
	ID   TopicID
	// Added is nil for the topic that was served first.
	Added *AddedTopic
	// Notices is set for the notices topic, which Served does not list.
	Notices *NoticesTopic
}

// Place names one of the topic's partitions.
func (t ServedTopic) Place(partition int32) Place {
	switch {
	case t.Notices != nil:
		return Place{NoticesPlace, partition}
	case t.Added == nil:
		return Place{Partition: partition}
	}
	return Place{t.Name, partition}
}

// Served lists the events topics, the longest served first. Only an adoption changes which that is.
func (s *Set) Served() []ServedTopic {
	var served []ServedTopic
	if id := s.identity; id != nil && !id.EventsDropped {
		served = append(served, ServedTopic{Name: id.EventsTopic, ID: s.BestID(id.EventsTopic, id.EventsID)})
	}
	for _, t := range s.added {
		if !t.Dropped && !s.servedFirst(t.Name) {
			served = append(served, ServedTopic{Name: t.Name, ID: s.BestID(t.Name, t.ID), Added: t})
		}
	}
	return served
}

// servedFirst reports whether the name is the identity's. That overrides an added topic of the same
// name, which the first release's `topics adopt` can leave behind.
func (s *Set) servedFirst(name string) bool {
	return s.identity != nil && !s.identity.EventsDropped && s.identity.EventsTopic == name
}

// WasAdded reports whether the topic is an added one, or was when it was last served.
func (s *Set) WasAdded(name string) bool { return s.indexOf(name) >= 0 && !s.servedFirst(name) }

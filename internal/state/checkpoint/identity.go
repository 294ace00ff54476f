package checkpoint

import (
	"encoding/json"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

// IdentityKey is the key of the Identity in the checkpoints topic.
const IdentityKey = "identity"

// Identity says what the checkpoints' offsets refer to. Its events topic is the one that was served
// first; each other has an AddedTopic.
type Identity struct {
	Version int `json:"v"`
	// Serial counts the adoptions. The first record with the highest serial holds.
	Serial int64 `json:"serial"`
	// Generation is that of the events topic's checkpoints that count.
	Generation int64  `json:"generation"`
	Group      string `json:"group"`

	EventsTopic     string  `json:"events_topic"`
	EventsID        TopicID `json:"events_id"`
	SubscriptionsID TopicID `json:"subscriptions_id"`
	StatusID        TopicID `json:"status_id"`

	// AdoptedAt is the end of the status topic when the events topic was adopted. On a partition
	// without a checkpoint, the subscriptions with a lower epoch start at its beginning.
	AdoptedAt int64 `json:"adopted_at,omitempty"`
	// EventsDropped means that only added topics are served. None takes the first one's place,
	// which would change its keys and its wrapped events' ids.
	EventsDropped bool `json:"events_dropped,omitempty"`
}

// Encode returns the identity's value.
func (id Identity) Encode() ([]byte, error) {
	id.Version = format.Version
	value, err := json.Marshal(id)
	if err != nil {
		return nil, fmt.Errorf("encoding the identity record: %w", err)
	}
	return value, nil
}

func decodeIdentity(value []byte) (*Identity, error) { return decodeJSON[Identity](value) }

// decodeJSON reads a record that has a version, and may list the features that it needs.
func decodeJSON[T Identity | AddedTopic | LearnedID | NoticesTopic](value []byte) (*T, error) {
	var head struct {
		Version int      `json:"v"`
		Needs   []string `json:"needs"`
	}
	err := json.Unmarshal(value, &head)
	if newer := format.Check(head.Version, head.Needs); newer != nil {
		return nil, newer
	}
	record := new(T)
	if err != nil || head.Version < 1 || json.Unmarshal(value, record) != nil {
		return nil, errDamaged
	}
	return record, nil
}

func (s *Set) applyIdentity(value []byte) error {
	id, err := decodeIdentity(value)
	if err == nil && (s.identity == nil || id.Serial > s.identity.Serial) {
		s.identity = id
	}
	return err
}

// Identity returns nil before the first processor has run.
func (s *Set) Identity() *Identity { return s.identity }

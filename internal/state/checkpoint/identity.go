package checkpoint

import (
	"encoding/json"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

// IdentityKey is the key of the Identity in the checkpoints topic.
const IdentityKey = "identity"

// Identity says what the checkpoints' offsets refer to.
type Identity struct {
	Version int `json:"v"`
	// Serial counts the adoptions. The first record with the highest serial holds.
	Serial int64 `json:"serial"`
	// Generation is that of the checkpoints that count.
	Generation int64  `json:"generation"`
	Group      string `json:"group"`

	EventsTopic     string `json:"events_topic"`
	EventsID        string `json:"events_id"`
	SubscriptionsID string `json:"subscriptions_id"`
	StatusID        string `json:"status_id"`

	// AdoptedAt is the end of the status topic when the events topic was adopted. On a partition
	// without a checkpoint, the subscriptions with a lower epoch start at its beginning.
	AdoptedAt int64 `json:"adopted_at,omitempty"`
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

func decodeIdentity(value []byte) (*Identity, error) {
	var id struct {
		Identity
		Needs []string `json:"needs"`
	}
	err := json.Unmarshal(value, &id)
	if newer := format.Check(id.Version, id.Needs); newer != nil {
		return nil, newer
	}
	if err != nil || id.Version < 1 {
		return nil, errDamaged
	}
	return &id.Identity, nil
}

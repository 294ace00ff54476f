package checkpoint

import (
	"encoding/json"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

const noticesKeyPrefix = "notices-topic/"

// NoticesPlace is the AddedTopic of the notices topic's checkpoint. No Kafka topic can have this name.
const NoticesPlace = "@notices"

// NoticesTopic says which topics the positions among the notices refer to. When one of them is made again, a record
// with the next generation takes its place, and needs no adoption: every subscription goes on from its own start.
type NoticesTopic struct {
	Version int `json:"v"`
	// Generation is that of the checkpoints that count. The record with the highest holds.
	Generation int64 `json:"generation"`

	ID              TopicID `json:"id"`
	SubscriptionsID TopicID `json:"subscriptions_id"`
	StatusID        TopicID `json:"status_id"`
}

// Key holds the generation, so that compaction cannot let a stale writer's record replace a later one.
func (t *NoticesTopic) Key() []byte {
	return fmt.Appendf(nil, "%sgeneration/%d", noticesKeyPrefix, t.Generation)
}

// Encode returns the record's value.
func (t *NoticesTopic) Encode() ([]byte, error) {
	versioned := *t
	versioned.Version = format.Version
	value, err := json.Marshal(versioned)
	if err != nil {
		return nil, fmt.Errorf("encoding the record of the notices topic: %w", err)
	}
	return value, nil
}

// First returns a checkpoint with the head at the offset, and every subscription at its own start.
func (t *NoticesTopic) First(head int64) *Checkpoint {
	return &Checkpoint{Generation: t.Generation, AddedTopic: NoticesPlace, Served: head, LeaderEpoch: -1}
}

func (s *Set) applyNoticesTopic(value []byte) error {
	t, err := decodeJSON[NoticesTopic](value)
	if err == nil && (s.notices == nil || t.Generation >= s.notices.Generation) {
		s.notices = t
	}
	return err
}

// NoticesTopic returns nil until a subscription to notices has been served.
func (s *Set) NoticesTopic() *NoticesTopic { return s.notices }

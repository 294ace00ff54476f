package checkpoint

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

const learnedKeyPrefix = "topic-id/"

// TopicID is a topic's id as Kafka's own tools print it.
type TopicID string

var zeroID = IDOf([16]byte{})

// IDOf returns the stored form of an id.
func IDOf(id [16]byte) TopicID { return TopicID(base64.RawURLEncoding.EncodeToString(id[:])) }

// Known is false for the zero id, which a broker without topic ids gives.
func (id TopicID) Known() bool { return id != "" && id != zeroID }

// Differs reports whether the two are sure to be different topics' ids.
func (id TopicID) Differs(other TopicID) bool { return id.Known() && other.Known() && id != other }

// LearnedID is the id of a topic that had none when it was first served. It has a key of its own,
// as a new identity record would stop the processors that run.
type LearnedID struct {
	Version int `json:"v"`
	// Serial is that of the identity which it adds to.
	Serial int64   `json:"serial"`
	Topic  string  `json:"topic"`
	ID     TopicID `json:"id"`
}

type learnedKey struct {
	serial int64
	topic  string
}

// Key holds the id, so that compaction cannot let a later record replace the first.
func (l LearnedID) Key() []byte {
	return fmt.Appendf(nil, "%s%s/serial/%d/%s", learnedKeyPrefix, l.Topic, l.Serial, l.ID)
}

// Encode returns the record's value.
func (l LearnedID) Encode() ([]byte, error) {
	l.Version = format.Version
	value, err := json.Marshal(l)
	if err != nil {
		return nil, fmt.Errorf("encoding the id of topic %s: %w", l.Topic, err)
	}
	return value, nil
}

func (s *Set) applyLearnedID(value []byte) error {
	l, err := decodeJSON[LearnedID](value)
	if err != nil {
		return err
	}
	if s.learned == nil {
		s.learned = make(map[learnedKey]TopicID)
	}
	if key := (learnedKey{l.Serial, l.Topic}); s.learned[key] == "" {
		s.learned[key] = l.ID
	}
	return nil
}

// BestID returns the topic's stored id or, if that is unknown, the one learned since.
func (s *Set) BestID(topic string, stored TopicID) TopicID {
	if s.identity == nil || stored.Known() {
		return stored
	}
	if learned, has := s.learned[learnedKey{s.identity.Serial, topic}]; has {
		return learned
	}
	return stored
}

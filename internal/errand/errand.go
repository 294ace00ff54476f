// Package errand sends what lies outside a subscription's order: a test event, or dead letters again.
//
// A command or the API has neither the operator's guard nor the processors' network, so it only asks,
// with a record in the checkpoints topic. The processor that owns events partition 0 sends. It writes
// its progress back into that record, where a successor finds it, and ends with a tombstone whose
// header holds the results.
package errand

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
)

const (
	// MaxLetters bounds one errand, whose record is written again as it progresses.
	MaxLetters = 200

	version     = 1
	keyPrefix   = "errand/"
	finalHeader = "final"

	kindTest    = "test"
	kindRedrive = "redrive"
)

// Errand is the value of an errand's record.
type Errand struct {
	Version      int       `json:"v"`
	ID           string    `json:"id"`
	Kind         string    `json:"kind"`
	Subscription string    `json:"subscription_id"`
	RequestedAt  time.Time `json:"requested_at"`
	Letters      []Place   `json:"letters,omitempty"`

	// Taken means that a processor wrote this record, not the requester.
	Taken bool `json:"taken,omitempty"`
	// Results has one entry for a test, and one for each of the letters dealt with so far.
	Results []Result `json:"results,omitempty"`
	// Stopped says why the rest was not tried.
	Stopped string `json:"stopped,omitempty"`
}

// Place is where a letter lies in the dead-letters topic.
type Place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Result is what became of one event.
type Result struct {
	Delivered bool `json:"delivered"`
	// Summary is the reply's status, or why there was no reply or no request.
	Summary    string `json:"summary"`
	DurationMS int64  `json:"duration_ms"`
}

// NewTest returns the errand of sending a test event.
func NewTest(subscription string) Errand {
	return Errand{Version: version, ID: rand.Text(), Kind: kindTest, Subscription: subscription, RequestedAt: time.Now().UTC()}
}

// NewRedrive returns the errand of sending up to MaxLetters of the subscription's dead letters, in order.
func NewRedrive(subscription string, letters []Place) Errand {
	e := NewTest(subscription)
	e.Kind, e.Letters = kindRedrive, letters
	return e
}

// EventID is the id of a test's event.
func (e Errand) EventID() string { return "evt_test_" + e.ID }

func (e Errand) record(topic string) (*kgo.Record, error) {
	value, err := json.Marshal(e)
	if err != nil {
		return nil, fmt.Errorf("encoding errand %s: %w", e.ID, err)
	}
	return &kgo.Record{Topic: topic, Key: []byte(keyPrefix + e.ID), Value: value}, nil
}

// tombstone ends the errand and reports on it in one step.
func (e Errand) tombstone(topic string) (*kgo.Record, error) {
	r, err := e.record(topic)
	if err == nil {
		r.Value, r.Headers = nil, []kgo.RecordHeader{{Key: finalHeader, Value: r.Value}}
	}
	return r, err
}

// idOf returns false for a record that is not an errand's.
func idOf(r *event.Record) (string, bool) {
	id, ok := bytes.CutPrefix(r.Key, []byte(keyPrefix))
	return string(id), ok
}

// decode reads an errand's record or its tombstone.
func decode(r *event.Record) (Errand, error) {
	value := r.Value
	for _, h := range r.Headers {
		if h.Key == finalHeader {
			value = h.Value
		}
	}
	var e Errand
	err := json.Unmarshal(value, &e)
	id, _ := idOf(r)
	switch {
	case e.Version > version:
		err = errors.New("a newer release of eep-stream wrote it: upgrade this one")
	case err == nil && (e.Version < 1 || e.ID != id || e.Kind != kindTest && e.Kind != kindRedrive || len(e.Results) > e.size()):
		err = errors.New("eep-stream did not write it")
	}
	if err != nil {
		return Errand{}, fmt.Errorf("reading the errand at offset %d of topic %s: %w", r.Offset, r.Topic, err)
	}
	return e, nil
}

// size counts the events to send.
func (e Errand) size() int {
	if e.Kind == kindTest {
		return 1
	}
	return len(e.Letters)
}

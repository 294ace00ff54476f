// Package request is the stored form of an on-demand request: a test event to send, or dead letters or events to send again.
//
// A command or the API only asks, with a record in the checkpoints topic, and the processor that is
// the registrar sends. It writes its progress back into that record, where a successor finds it,
// and ends with a tombstone whose header holds the results.
package request

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

const (
	// MaxLetters bounds one request, whose record is written again as it progresses.
	MaxLetters = 200
	// FinalHeader is the header of a tombstone that holds the finished request.
	FinalHeader = "final"
	// LastWriteTimeout is the time allowed for a request's last record once its work has been cancelled.
	LastWriteTimeout = 2 * time.Second

	// keyPrefix is fixed by format version 1.
	keyPrefix = "errand/"
	// A redelivery has this version, so that the first release says why it leaves the request alone.
	redeliveryVersion = 2
)

// Kind says what a request asks for.
type Kind string

// The kinds of request.
const (
	Test      Kind = "test"
	Redrive   Kind = "redrive"
	Redeliver Kind = "redeliver"
)

// Request is the value of a request's record.
type Request struct {
	Version int `json:"v"`
	// Needs lists the features that a processor must have to carry the request out.
	Needs        []string  `json:"needs,omitempty"`
	ID           string    `json:"id"`
	Kind         Kind      `json:"kind"`
	Subscription string    `json:"subscription_id"`
	RequestedAt  time.Time `json:"requested_at"`
	Letters      []Place   `json:"letters,omitempty"`
	Events       []Place   `json:"events,omitempty"`

	// Taken means that a processor wrote this record, not the requester.
	Taken bool `json:"taken,omitempty"`
	// Results has one entry for a test, and one for each of the letters or events dealt with so far.
	Results []Result `json:"results,omitempty"`
	// Stopped says why the rest was not tried.
	Stopped string `json:"stopped,omitempty"`
	// StoppedPlainly means that Stopped may be shown to a customer: it names no broker or topic.
	StoppedPlainly bool `json:"stopped_plainly,omitempty"`
}

// Place is where a letter is in the dead-letters topic, or an event in its own.
type Place struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// The rest is set for an event. Its record's time tells it from one at that place of a recreated topic.
	Topic     string `json:"topic,omitempty"`
	UnixMilli int64  `json:"time_ms,omitempty"`
	// NoLetter means that the requester found no dead letter for the delivery to resolve.
	NoLetter bool `json:"no_letter,omitempty"`
}

// Result is what became of one event.
type Result struct {
	Delivered bool `json:"delivered"`
	// Summary is the reply's status, or why there was no reply or no request.
	Summary    string `json:"summary"`
	DurationMS int64  `json:"duration_ms"`
}

// NewTest returns a request to send a test event.
func NewTest(subscription string) Request {
	return Request{Version: format.Version, ID: rand.Text(), Kind: Test, Subscription: subscription, RequestedAt: time.Now().UTC()}
}

// NewRedrive returns a request to send up to MaxLetters of the subscription's dead letters, in order.
func NewRedrive(subscription string, letters []Place) Request {
	r := NewTest(subscription)
	r.Kind, r.Letters = Redrive, letters
	return r
}

// NewRedelivery returns a request to send events of the log again, in order.
func NewRedelivery(subscription string, events []Place) Request {
	r := NewTest(subscription)
	r.Version, r.Needs, r.Kind, r.Events = redeliveryVersion, []string{string(Redeliver)}, Redeliver, events
	return r
}

// EventID is the id of a test's event.
func (r Request) EventID() string { return "evt_test_" + r.ID }

// Size counts the events to send.
func (r Request) Size() int {
	if r.Kind == Test {
		return 1
	}
	return len(r.Places())
}

// Places returns the letters of a redrive, or the events of a redelivery.
func (r Request) Places() []Place {
	if r.Kind == Redeliver {
		return r.Events
	}
	return r.Letters
}

// checkFormat refuses a request that only a later release can carry out.
func (r Request) checkFormat() error {
	if r.Kind == Redeliver && r.Version == redeliveryVersion {
		return format.Check(format.Version, slices.DeleteFunc(slices.Clone(r.Needs), func(feature string) bool { return feature == string(Redeliver) }))
	}
	return format.Check(r.Version, r.Needs)
}

// Key returns the key of the request's records.
func (r Request) Key() []byte { return []byte(keyPrefix + r.ID) }

// Encode returns the value of the request's record, or of its tombstone's FinalHeader.
func (r Request) Encode() ([]byte, error) {
	value, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("encoding request %s: %w", r.ID, err)
	}
	return value, nil
}

// IDOf returns false for a record that is not a request's.
func IDOf(record *event.Record) (string, bool) {
	id, ok := bytes.CutPrefix(record.Key, []byte(keyPrefix))
	return string(id), ok
}

// Decode reads a request's record or its tombstone.
func Decode(record *event.Record) (Request, error) {
	value := record.Value
	for _, h := range record.Headers {
		if h.Key == FinalHeader {
			value = h.Value
		}
	}
	var r Request
	err := json.Unmarshal(value, &r)
	id, _ := IDOf(record)
	switch newer := r.checkFormat(); {
	case newer != nil:
		err = newer
	case err != nil:
	case r.Version < 1 || r.ID != id:
		err = errForeign
	case r.Kind != Test && r.Kind != Redrive && r.Kind != Redeliver:
		err = format.Needs(string(r.Kind))
	case len(r.Results) > r.Size():
		err = errForeign
	}
	if err != nil {
		return Request{}, fmt.Errorf("reading the request at offset %d of topic %s: %w", record.Offset, record.Topic, err)
	}
	return r, nil
}

var errForeign = errors.New("eep-stream did not write it")

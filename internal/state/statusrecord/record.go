// Package statusrecord is the stored form of a status: what users read, and what the processors
// must remember of a subscription's earlier records, which compaction removes.
package statusrecord

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/state"
)

// Record is the value of a record in the status topic.
type Record struct {
	state.Status
	Tracking Tracking `json:"tracking"`
}

// Tracking is the part of a status that is private to eep-stream.
type Tracking struct {
	Version int `json:"v"`
	// Needs lists the features that a processor must have to serve the subscription correctly.
	Needs []string `json:"needs,omitempty"`
	// Start is nil until the subscription has had a valid record.
	Start *Start `json:"start,omitempty"`
	// Epoch is the offset of the first status with this Start. That record cannot know its own
	// offset and leaves it out; Decode fills it in.
	Epoch *int64 `json:"epoch,omitempty"`
	// Seeks holds digests of the latest seek ids obeyed.
	Seeks []string `json:"seeks,omitempty"`
	// Verified is a digest of the URL that deliveries may go to.
	Verified string `json:"verified,omitempty"`
	// Declined means that the rejection is the endpoint's answer to the challenge.
	Declined bool `json:"declined,omitempty"`
	// Told is nil if the first release wrote the status. That also drops Start.Feed, Start.Method, Owner and CreatedAt.
	Told *Told `json:"told,omitempty"`
}

// Told is what the notices have said of a subscription. It is stored in their transaction, so none is written twice.
type Told struct {
	// Failing lasts from a failing notice to a recovered one.
	Failing bool `json:"failing,omitempty"`
	// Expiring is about the present lease.
	Expiring bool `json:"expiring,omitempty"`
	// LeaseSeconds is the length that the lease had when it began, up to ten days. An update that keeps it has only the rest.
	LeaseSeconds int `json:"lease_seconds,omitempty"`
	// LeaseEnds stands in for ExpiresAt while a rejection hides that.
	LeaseEnds time.Time `json:"lease_ends,omitzero"`
	// Forgotten means that the first release has dropped Failing and Expiring, and the notices have not been read for them yet.
	Forgotten bool `json:"forgotten,omitempty"`
	// Phase is paused or expired, once that needs no notice any more.
	Phase state.Phase `json:"phase,omitempty"`
	// GapOwed means that a gap was found while notices were off.
	GapOwed bool `json:"gap_owed,omitempty"`
	// Muted means that this record's deliveries of notices may cause no further notice.
	Muted bool `json:"muted,omitempty"`
	// ResumedAt is when the subscription became active with failures from before, until those end or are told.
	ResumedAt time.Time `json:"resumed_at,omitzero"`
}

// StartKind says how a Start is turned into offsets.
type StartKind string

// The kinds of start.
const (
	StartNow      StartKind = "now"
	StartEarliest StartKind = "earliest"
	StartAtTime   StartKind = "time"
)

// Start is where a creation or a seek puts a subscription.
type Start struct {
	Kind StartKind `json:"kind"`
	// Feed is the subscription's, and says in which topics it has a position.
	Feed string `json:"feed,omitempty"`
	// Method is empty for a webhook. A saved selection's start is only where its reader begins, and has no epoch.
	Method string `json:"method,omitempty"`
	// At is the time asked for or, for StartNow, the record's timestamp.
	At time.Time `json:"at,omitzero"`
	// Revision is the offset of the record that asked.
	Revision int64 `json:"revision"`
	// Partitions is how many the first events topic had. For StartNow, a later one is read from its beginning.
	Partitions int32 `json:"partitions,omitempty"`
	// Added says the same of the added topics that the registrar knew of.
	Added []TopicSize `json:"added,omitempty"`
}

// PartitionsOfNotices is the Partitions of a start among the notices. The first release keeps that field, so
// Decode can tell the Feed from it. math.MaxInt32 itself marks a provisional start.
const PartitionsOfNotices = math.MaxInt32 - 1

// These are the Partitions of a saved selection's start, by which Decode can tell the Method and the Feed in the same way.
// The number below each of the three is taken by a start that has lost its mark.
const (
	PartitionsOfSaved        = math.MaxInt32 - 3
	PartitionsOfSavedNotices = math.MaxInt32 - 5
)

// DeliveryMethod is the one that the subscription was created with.
func (s *Start) DeliveryMethod() string { return cmp.Or(s.Method, state.MethodWebhook) }

// TopicSize is how many partitions a topic had.
type TopicSize struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
}

// Had reports whether the partition existed at the start. addedTopic is empty for the topic that was served first.
// A topic that the start does not list counts as having existed, or all of its history would be sent.
func (s *Start) Had(addedTopic string, partition int32) bool {
	partitions, listed := s.PartitionsOf(addedTopic)
	return !listed || partition < partitions
}

// PartitionsOf returns how many partitions the topic had, if the start says so.
func (s *Start) PartitionsOf(addedTopic string) (partitions int32, listed bool) {
	if addedTopic == "" {
		return s.Partitions, true
	}
	for _, size := range s.Added {
		if size.Topic == addedTopic {
			return size.Partitions, true
		}
	}
	return 0, false
}

// Epoch returns the subscription's epoch, or false if r is nil or it has none.
func (r *Record) Epoch() (int64, bool) {
	if r == nil || r.Tracking.Epoch == nil {
		return 0, false
	}
	return *r.Tracking.Epoch, true
}

// Encode returns the record's value.
func (r *Record) Encode() ([]byte, error) {
	value, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("encoding the status of subscription %q: %w", r.SubscriptionID, err)
	}
	return value, nil
}

// Decode reads the value of the record at the offset.
func Decode(offset int64, value []byte) (*Record, error) {
	r := new(Record)
	err := json.Unmarshal(value, r)
	switch newer := format.Check(r.Tracking.Version, r.Tracking.Needs); {
	case newer != nil:
		err = newer
	case err == nil && r.Tracking.Version < 1:
		err = errors.New("eep-stream did not write it")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the status at offset %d: %w", offset, err)
	}
	r.restoreMethod()
	if r.Tracking.Start == nil || r.Tracking.Start.Method != "" {
		r.Tracking.Epoch = nil
	} else if r.Tracking.Epoch == nil {
		r.Tracking.Epoch = &offset
	}
	r.restoreFeed()
	return r, nil
}

func (r *Record) restoreMethod() {
	switch start := r.Tracking.Start; {
	case start == nil || start.Method != "" || start.Partitions != PartitionsOfSaved && start.Partitions != PartitionsOfSavedNotices:
	case r.Status.Status == state.Rejected && r.Tracking.Verified == "":
		if start.Method = state.MethodSSE; start.Partitions == PartitionsOfSavedNotices {
			start.Feed = state.FeedNotices
		}
	default:
		// The first release has accepted a webhook in its place, so events are owed to it by now.
		start.Partitions--
	}
}

func (r *Record) restoreFeed() {
	switch start := r.Tracking.Start; {
	case start == nil || start.Partitions != PartitionsOfNotices || start.Feed != "":
	case r.Status.Status == state.Rejected:
		start.Feed = state.FeedNotices
	default:
		// The first release has accepted a record without the feed, so events are owed to it by now.
		start.Partitions--
	}
}

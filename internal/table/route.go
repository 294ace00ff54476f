package table

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/statusrecord"
	"github.com/eep-stream/eep-stream/internal/webhook"
	"github.com/eep-stream/eep-stream/state"
)

// Mode says what a subscription's lanes may do.
type Mode uint8

const (
	// Frozen lanes only keep their position. The subscription is out of the index.
	Frozen Mode = iota
	// Collecting lanes gather events for an update that is not answered yet, but send none and keep
	// their position. An update that is accepted then costs no second reading of the log.
	Collecting
	// Sending lanes deliver.
	Sending
)

// Route is what the partitions need to know of a subscription that has an epoch. It never changes.
type Route struct {
	ID    string
	Epoch int64
	Start *statusrecord.Start
	// Revision is the offset of the newest record.
	Revision int64
	Mode     Mode
	// Dormant means paused, rejected or expired: it does not hold the committed offset.
	Dormant bool
	// Gaps are those that the status shows.
	Gaps []state.Gap

	// The rest is set unless the route is Frozen.
	Endpoint   webhook.Endpoint
	BatchSize  int
	BatchBytes int
	BatchWait  time.Duration
	// EventOverhead is the most that an event adds to a body besides its envelope.
	EventOverhead int
	Window        int
	DeadLetters   bool

	record     *Record
	findNeedle sync.Once
	needle     []byte
}

// routeOf returns nil for a subscription without an epoch.
func routeOf(e *Entry) *Route {
	epoch, ok := e.Status.Epoch()
	if !ok {
		return nil
	}
	phase := e.Status.Status.Status
	r := &Route{
		ID: e.ID, Epoch: epoch, Start: e.Status.Tracking.Start, Revision: e.Status.Revision, Gaps: e.Status.Gaps,
		Dormant: phase != state.Active && phase != state.PendingVerification,
	}
	if e.Record != nil {
		r.Revision = max(r.Revision, e.Record.Offset)
	}
	if phase != state.Active || !e.Record.Valid() || e.Record.Offset < e.Status.Revision || e.Record.Subscription.Paused {
		return r
	}
	r.Mode = Sending
	if e.Record.Offset > e.Status.Revision {
		r.Mode = Collecting
	}
	s := e.Record.Subscription
	r.record = e.Record
	r.Endpoint = webhook.Endpoint{
		SubscriptionID: e.ID, URL: s.DeliveryURL, Secret: s.DeliverySecret, PreviousSecret: s.PreviousDeliverySecret,
		Format: s.DeliveryFormat, Batched: s.MaxBatchSize > 1, Headers: s.Headers,
	}
	r.BatchSize, r.BatchBytes, r.Window = s.MaxBatchSize, s.MaxBatchBytes, s.MaxInFlightPerPartition
	r.BatchWait = time.Duration(*s.MaxBatchWaitMS) * time.Millisecond
	r.DeadLetters = s.OnExhausted == state.DeadLetter
	r.EventOverhead = len(",")
	if s.DeliveryFormat == state.FormatStrict {
		r.EventOverhead += webhook.StrictGrowth
	}
	return r
}

// SelectsLike reports whether both routes are in the index and are sure to select the same events.
func (r *Route) SelectsLike(other *Route) bool {
	if r.record == nil || other.record == nil {
		return false
	}
	if r.record == other.record {
		return true
	}
	a, b := r.record.Subscription.Selection, other.record.Subscription.Selection
	if a.SourceDID != b.SourceDID || a.Tier != b.Tier || !slices.Equal(a.EventTypes, b.EventTypes) {
		return false
	}
	if a.Filter == nil || b.Filter == nil {
		return a.Filter == b.Filter
	}
	return a.Filter.Match == b.Filter.Match &&
		slices.EqualFunc(a.Filter.Conditions, b.Filter.Conditions, func(x, y filter.Condition) bool {
			return x.Path == y.Path && x.Op == y.Op && bytes.Equal(x.Value, y.Value)
		})
}

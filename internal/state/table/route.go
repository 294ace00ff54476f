package table

import (
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// Mode says what a subscription's lanes may do.
type Mode uint8

const (
	// Dormant means that the status says paused, rejected or expired. The lanes keep only their
	// position, which does not hold back the committed offset.
	Dormant Mode = iota
	// Stopped means that the newest record cannot be served, or is not parsed yet, but the status does not say so.
	// The lanes keep only their position, which still holds back the committed offset.
	Stopped
	// Collecting means that a valid record is not accepted yet. The lanes gather events but send none and
	// keep their position, so that a record which is then accepted costs no second read of the log.
	Collecting
	// Sending means that the newest record is active.
	Sending
)

// Indexed reports whether events are matched for a subscription in this mode.
func (m Mode) Indexed() bool { return m == Collecting || m == Sending }

// Route is what the partitions need to know of a subscription. It never changes.
type Route struct {
	ID    string
	Epoch int64
	// Life is that of the entry.
	Life  int64
	Start *statusrecord.Start
	// Revision is the offset of the newest record.
	Revision int64
	Mode     Mode
	// Gaps are those that the status shows.
	Gaps []state.Gap

	// The rest is set only if the mode is Indexed.
	Endpoint  outbound.Endpoint
	Limits    outbound.Limits
	BatchWait time.Duration
	// Window is how many batches may be unacknowledged on one partition.
	Window      int
	DeadLetters bool
	// Rate is the most requests a second on all partitions together, or zero.
	Rate float64
	// SplitOn lists the statuses that refuse a batch for its content.
	SplitOn []int

	record  *packedRecord
	refusal *state.Problem
}

// Refusal returns why this processor rejects a record that the status shows as accepted, or nil. The route
// is then Stopped until the record, or the settings of this processor or of the registrar, are changed.
func (r *Route) Refusal() *state.Problem { return r.refusal }

// Provisional reports whether the subscription's creation is not answered yet. Its epoch is then
// negative, and is this processor's own: it must not be stored.
func (r *Route) Provisional() bool { return r.Epoch < 0 }

// newRoute makes the route and its start one object for the collector.
func newRoute(start statusrecord.Start) *Route {
	if start.Kind == statusrecord.StartNow {
		start.Kind = statusrecord.StartNow // frees the decoded copy of the text
	}
	both := &struct {
		route Route
		start statusrecord.Start
	}{start: start}
	both.route.Start = &both.start
	return &both.route
}

// provisionalRoute lets the lanes of a subscription that starts now collect from the moment that
// its record is read. Otherwise every creation would have the log read again from that moment.
func provisionalRoute(e *Entry) *Route {
	if e.Status != nil || !e.Record.Valid() || e.Record.saved() {
		return nil
	}
	s := e.Record.Subscription
	if s.Paused || s.Seek != nil || s.StartFrom != state.Now {
		return nil
	}
	r := newRoute(statusrecord.Start{Kind: statusrecord.StartNow, Feed: s.Feed, At: e.Record.Time, Revision: e.Record.Offset, Partitions: math.MaxInt32})
	r.ID, r.Epoch, r.Revision = e.ID, -1-e.Record.Offset, e.Record.Offset
	return r.serving(e.Record, Collecting)
}

// routeOf returns nil for a subscription without an epoch. unparsed is the offset of a newer record than
// the entry's that is noted but not applied yet, or zero.
func routeOf(e *Entry, unparsed int64) *Route {
	epoch, ok := e.Status.Epoch()
	if !ok {
		return nil
	}
	phase := e.Status.Status.Status
	r := newRoute(*e.Status.Tracking.Start)
	r.ID, r.Epoch, r.Revision, r.Gaps = e.ID, epoch, max(e.Status.Revision, unparsed), e.Status.Gaps
	r.Life = e.Life()
	if e.Record != nil {
		r.Revision = max(r.Revision, e.Record.Offset)
	}
	switch {
	case phase != state.Active && phase != state.PendingVerification:
		r.Mode = Dormant
		return r
	case unparsed != 0:
		r.Mode = Stopped
		return r
	case !e.Record.Valid() || e.Record.saved() || e.Record.Offset < e.Status.Revision || e.Record.Subscription.Paused || e.Record.Subscription.Feed != r.Start.Feed:
		r.Mode = Stopped
		if e.Record != nil && e.Record.Offset == e.Status.Revision {
			r.refusal = e.Record.Problem
		}
		return r
	case phase == state.Active && e.Record.Offset == e.Status.Revision:
		return r.serving(e.Record, Sending)
	}
	return r.serving(e.Record, Collecting)
}

func (r *Route) serving(record *Record, mode Mode) *Route {
	s := record.Subscription
	r.record, r.Mode = record.packed, mode
	r.Endpoint = EndpointOf(s)
	r.Endpoint.Grant = outbound.Grant{Source: s.SourceDID, Tier: s.Tier, Scope: scope.Digest(record.Scope)}
	if s.Feed == state.FeedNotices {
		r.Endpoint.Grant = outbound.Grant{Scope: scope.DigestOfNotices(s.Owner, s.AllOwners)}
	}
	r.Rate, r.SplitOn = s.MaxRequestsPerSecond, s.SplitOn
	r.Limits = outbound.Limits{Events: s.MaxBatchSize, BodyBytes: int64(s.MaxBatchBytes), EventOverhead: int64(len(","))}
	r.Window = s.MaxInFlightPerPartition
	r.BatchWait = time.Duration(*s.MaxBatchWaitMS) * time.Millisecond
	r.DeadLetters = s.OnExhausted == state.DeadLetter
	if s.DeliveryFormat == state.FormatStrict {
		r.Limits.EventOverhead += int64(outbound.StrictGrowth)
	}
	return r
}

// EndpointOf says where and how a subscription's requests go.
func EndpointOf(s *state.Subscription) outbound.Endpoint {
	return outbound.Endpoint{
		SubscriptionID: s.ID, Owner: s.Owner, URL: s.DeliveryURL, Secret: s.DeliverySecret, PreviousSecret: s.PreviousDeliverySecret,
		Format: s.DeliveryFormat, Batched: s.MaxBatchSize > 1, UniqueIDs: s.WebhookID == state.WebhookIDUnique, Headers: s.Headers,
		Timeout: time.Duration(s.TimeoutMS) * time.Millisecond, OAuth2: s.OAuth2, TLS: s.TLS, Template: s.Template != nil,
	}
}

// Notices reports whether the subscription receives notices in place of events.
func (r *Route) Notices() bool { return r.Start.Feed == state.FeedNotices }

// Scope returns as JSON the scope that the events of a route in the index must pass, or "".
func (r *Route) Scope() string {
	if r.Notices() {
		return scope.Text(scope.OfNotices(r.Endpoint.Owner, r.record.settings.AllOwners))
	}
	return r.record.text(scopeText)
}

// sameAs reports whether one route can stand for the other, as when only a count of failures has changed.
func (r *Route) sameAs(other *Route) bool {
	return r != nil && other != nil && r.Epoch == other.Epoch && r.Life == other.Life && r.Revision == other.Revision && r.Mode == other.Mode &&
		r.record == other.record && r.refusal == other.refusal && slices.Equal(r.Gaps, other.Gaps) && reflect.DeepEqual(r.Start, other.Start)
}

// SelectsLike reports whether both routes are in the index and are sure to select the same events.
func (r *Route) SelectsLike(other *Route) bool {
	return r.record != nil && other.record != nil && r.record.digest == other.record.digest
}

// ShapesLike reports whether both routes are in the index and keep the same bytes of an event.
func (r *Route) ShapesLike(other *Route) bool {
	return r.record != nil && other.record != nil && r.Shape() == other.Shape() && r.Endpoint.Needs() == other.Endpoint.Needs()
}

// Shape returns that of a route in the index, or nil if its events are sent whole.
func (r *Route) Shape() *Shape { return r.record.shape }

// CompiledShape is for a route that has a Shape.
func (r *Route) CompiledShape() *shape.Shape { return r.record.shape.compiled }

// Selector returns the compiled selection of a route that is in the index.
func (r *Route) Selector() *filter.Selector { return &r.record.selector }

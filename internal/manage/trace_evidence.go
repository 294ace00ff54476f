package manage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/trace"
	"github.com/eep-stream/eep-stream/state"
)

// A trace reads up to five topics for its evidence, and gives each this part of the time that the search for the event had.
const evidenceShare = 4

// tracer gathers the evidence on one event, for one call.
type tracer struct {
	Caller
	// readFor is how long it may read one topic.
	readFor time.Duration

	found Event
	event trace.Event
	// refusal and lettersMissing are those of trace.Evidence.
	refusal        *trace.Letter
	lettersMissing bool
	// latest is the checkpoint of the event's partition, or nil, and latestAt its offset.
	latest   *checkpoint.Checkpoint
	latestAt int64
	// historyUntil is when the reading of earlier records ends, for all subscriptions together.
	historyUntil time.Time
	// created has what creationOf has found.
	created map[int64]time.Time
}

// traced is a subscription with the evidence on it so far.
type traced struct {
	stored
	within reach
	// recreated means that the id's deletion was found among the earlier records.
	recreated bool
	evidence  trace.Evidence
}

// withTracer calls work within the caller's limits on searches.
func (c Caller) withTracer(ctx context.Context, searchFor time.Duration, work func(context.Context, *tracer) error) error {
	searchFor = cmp.Or(searchFor, usualSearchTime)
	ctx, cancel := context.WithTimeout(ctx, searchFor+longestRead)
	defer cancel()
	awaitLog(ctx)
	end, err := c.beginSearch(ctx)
	if err != nil {
		return err
	}
	defer end()
	// The positions come first: what a checkpoint has passed is in the dead letters by then.
	if err := c.syncResolved(ctx); err != nil {
		return err
	}
	return cmp.Or(work(ctx, &tracer{Caller: c, readFor: searchFor / evidenceShare, created: make(map[int64]time.Time)}), c.requireKey(ctx))
}

func (t *tracer) begin(ctx context.Context, s stored) (*traced, error) {
	created, err := t.creationOf(ctx, s)
	return &traced{stored: s, within: s.reach(), evidence: trace.Evidence{Created: created}}, err
}

// creationOf asks createdAt once for a record, as that may read all of the subscriptions topic.
func (t *tracer) creationOf(ctx context.Context, s stored) (created time.Time, err error) {
	created, known := t.created[s.Record.Offset]
	if !known {
		if created, err = t.createdAt(ctx, s); err == nil {
			t.created[s.Record.Offset] = created
		}
	}
	return created, err
}

func (t *tracer) setEvent(ctx context.Context, e Event) error {
	if err := t.setPlace(e.Topic, e.Partition, e.Offset, e.Offset); err != nil {
		return err
	}
	t.found, t.event.Time = e, e.Time
	if e.Fault != nil {
		t.event.Fault = e.Fault.Error()
		if fault, is := errors.AsType[*event.Error](e.Fault); is {
			t.event.Fault = fault.Reason
		}
	}
	// Where producers set the timestamps, an earlier record with a later time gives a wrong one away.
	later, err := logio.Offset(ctx, t.store.Client(), e.Topic, e.Partition, logio.FirstAt(max(e.Time.Add(trace.UpdateWithin).UnixMilli(), 0)))
	t.event.Misdated = later >= 0 && later < e.Offset || e.Time.UnixMilli() <= 0 || time.Until(e.Time) > trace.UpdateWithin
	return kafkaconn.Explain(err, "reading topic "+e.Topic)
}

func (t *tracer) setPlace(topic string, partition int32, first, last int64) (err error) {
	t.event = trace.Event{Topic: topic, Place: checkpoint.Place{Partition: partition}, Offset: first, LastOffset: last}
	served := t.store.Checkpoints.Served()
	switch i := slices.IndexFunc(served, func(s checkpoint.ServedTopic) bool { return s.Name == topic }); {
	case topic == t.names.Notices:
		t.event.Place.AddedTopic = checkpoint.NoticesPlace
	case i < 0:
		return nil
	case served[i].Added == nil:
		t.event.AdoptedAt = t.store.Checkpoints.Identity().AdoptedAt
	default:
		added := served[i].Added
		if t.event.Place.AddedTopic = topic; int(partition) < len(added.From) && first < added.From[partition] {
			t.event.AddedAt = added.StatusEnd
		}
	}
	latest := t.store.Checkpoints.At(t.event.Place)
	t.latestAt = latest.Offset
	t.latest, err = latest.Decode()
	return err
}

// since is the earliest time at which a log may name the event.
func (t *tracer) since() time.Time {
	if time.Until(t.event.Time) > trace.UpdateWithin {
		return time.Time{} // its producer dated it ahead, so it may have arrived at any time
	}
	return t.event.Time.Add(-clockAllowance)
}

// conclude decides by what the store has. Only where that is not enough does it read the earlier records.
func (t *tracer) conclude(ctx context.Context, s *traced) (Trace, error) {
	e := &s.evidence
	e.Event, e.Refusal, e.LettersMissing, e.Stall = t.event, t.refusal, t.lettersMissing, t.stallOf(s.ID)
	e.Records = []trace.Record{t.try(s.Record.Offset, s.Record.Time, s.Record.Whole())}
	if s.Answered() {
		e.Statuses = []trace.Status{{Offset: -1, Record: s.Status}}
	}
	if epoch, has := s.Status.Epoch(); has && t.latest != nil {
		e.Sightings = []trace.Sighting{trace.Sight(t.latest, epoch, time.Now(), false)}
	}
	answer := trace.Decide(*e)
	// What happened may have been followed by a seek, whose time only its record has.
	changedSince := e.Letter != nil && s.Record.Time.After(e.Letter.Time) || len(e.Attempts) > 0 && s.Record.Time.After(e.Attempts[0].Timestamp)
	if answer.Verdict == trace.Unknown || !s.Answered() || changedSince {
		if err := t.readHistory(ctx, s); err != nil {
			return Trace{}, err
		}
		answer = trace.Decide(*e)
	}
	if !s.Answered() && len(e.Statuses) == 0 && s.Status != nil && !s.recreated && answer.Verdict != trace.Delivered {
		answer = trace.Answer{Verdict: trace.Unknown, Detail: "The subscription's newest change is not answered yet, and there was no time to read its earlier records."}
	}
	if (t.event.Topic == t.names.Notices) != s.followsNotices() {
		answer = trace.Answer{Verdict: trace.Filtered, Detail: "The subscription does not select it: it has another feed."}
	}
	if answer.Verdict == trace.Invalid && !t.grants.admin {
		// The caller can read the event, so it is the processors' settings that have changed, or differ.
		answer = trace.Answer{Verdict: trace.DeadLettered, Detail: "The service could not read it when it arrived, and set it aside. A redelivery sends it."}
	}
	result := Trace{
		SubscriptionID: s.ID, EventID: t.found.ID, Verdict: answer.Verdict, Detail: answer.Detail, Event: t.found.Body,
		Topic: t.event.Topic, Partition: new(t.event.Place.Partition),
		Attempts: withoutGrants(Log{Attempts: append([]Attempt{}, e.Attempts[max(len(e.Attempts)-mostHeld, 0):]...)}).Attempts,
	}
	if t.event.Offset == t.event.LastOffset {
		result.Offset = new(t.event.Offset)
	}
	return result, nil
}

// try applies a record, which is nil if malformed, to the event.
func (t *tracer) try(offset int64, at time.Time, s *state.Subscription) trace.Record {
	r := trace.Record{Offset: offset, Time: at, Subscription: s}
	if s == nil || t.found.Body == nil {
		return r
	}
	selector, gateUnknown, err := t.selectorOf(s)
	if err != nil {
		return trace.Record{Offset: offset, Time: at}
	}
	r.GateUnknown = gateUnknown
	r.Selects, r.Why, _ = selector.Explain(t.found.Body) // the search has validated it
	if !t.grants.admin && (s.Owner != t.grants.owner || t.mayReceive(reachOf(s, scope.Text(s.Scope))) != nil) {
		r.Why = "it then had settings that this key may not see"
	}
	return r
}

// selectorOf compiles a record, without its gate if that is not known.
func (t *tracer) selectorOf(s *state.Subscription) (_ *filter.Selector, gateUnknown bool, _ error) {
	selection, gates := s.Selection, t.gates()
	if s.Feed == state.FeedNotices {
		selection.Tier, selection.Scope, gates = "", scope.OfNotices(s.Owner, s.AllOwners), nil
	} else {
		gateUnknown = gates == nil && t.store.Validator == nil
	}
	selector, err := filter.Compile(selection, gates)
	if err != nil {
		// Its tier is not known here, or not any more.
		selection.Tier, gateUnknown = "", true
		selector, err = filter.Compile(selection, nil)
	}
	return selector, gateUnknown, err
}

// stallOf tells a customer only that the service is late, unless the cause is the subscription's own.
func (t *tracer) stallOf(id string) string {
	for _, s := range stallsOf(id, t.store.StallReports(), time.Now()) {
		switch {
		case s.Uncertain, s.Topic != "" && s.Topic != t.event.Topic, len(s.Partitions) > 0 && !slices.Contains(s.Partitions, t.event.Place.Partition):
		case t.grants.admin:
			return s.Cause + ". To fix that, " + s.Fix
		case s.Reason.Operators():
			return "the service is delayed, which its operator has been told"
		default:
			return s.Cause
		}
	}
	return ""
}

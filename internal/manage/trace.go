package manage

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/trace"
)

// Verdict is one word for what became of an event, for one subscription.
type Verdict = trace.Verdict

// The verdicts.
const (
	VerdictDelivered    = trace.Delivered
	VerdictOwed         = trace.Owed
	VerdictFiltered     = trace.Filtered
	VerdictBeforeStart  = trace.BeforeStart
	VerdictSkipped      = trace.Skipped
	VerdictDeadLettered = trace.DeadLettered
	VerdictInvalid      = trace.Invalid
	VerdictGap          = trace.Gap
	VerdictNotFound     = trace.NotFound
	VerdictUnknown      = trace.Unknown
)

// TraceQuery asks why a subscription did or did not get an event. The other fields are those of a FindQuery.
type TraceQuery struct {
	SubscriptionID, EventID string
	Source, From            string
	SearchFor               time.Duration
	Progress                func(Finding)
}

// Trace is what became of one event, for one subscription.
type Trace struct {
	SubscriptionID string  `json:"subscription_id"`
	EventID        string  `json:"event_id"`
	Verdict        Verdict `json:"verdict"`
	Detail         string  `json:"detail"`
	// Event is the whole envelope. It is missing if the record is invalid, or only the logs still name it.
	Event json.RawMessage `json:"event,omitempty"`
	// These three are missing where the event's place is not known.
	Topic     string `json:"topic,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	Offset    *int64 `json:"offset,omitempty"`
	// Attempts has the latest that held the event, oldest first. It is never nil.
	Attempts []Attempt `json:"attempts"`
}

// Recipients is the traces of one event for the subscriptions that select it or have logged it, in the order of their ids.
type Recipients struct {
	// Traces leave the event out.
	Traces []Trace `json:"subscriptions"`
	// More counts those that the limit left out.
	More int `json:"more,omitempty"`
}

// Trace finds an event by its id, and says what became of it.
func (c Caller) Trace(ctx context.Context, q TraceQuery) (Trace, error) {
	found, err := c.FindEvents(ctx, FindQuery{ID: q.EventID, Source: q.Source, SubscriptionID: q.SubscriptionID, From: q.From, SearchFor: q.SearchFor, Progress: q.Progress})
	if err != nil || len(found.Events) == 0 {
		return Trace{SubscriptionID: q.SubscriptionID, EventID: q.EventID, Verdict: VerdictNotFound, Detail: "No event with that id was found.", Attempts: []Attempt{}}, err
	}
	return c.TraceFound(ctx, q.SubscriptionID, found.Events[0])
}

// TraceFound is Trace for an event, or an invalid record, that FindEvents has returned to this caller.
func (c Caller) TraceFound(ctx context.Context, subscriptionID string, e history.Event) (Trace, error) {
	log, err := c.Attempts(ctx, subscriptionID, AttemptsQuery{Limit: mostHeld, SearchFor: usualSearchTime})
	t := Trace{SubscriptionID: subscriptionID, EventID: e.ID, Verdict: VerdictUnknown, Detail: "No delivery is logged.", Event: e.Body, Topic: e.Topic, Partition: &e.Partition, Offset: &e.Offset}
	t.Attempts = slices.DeleteFunc(log.Attempts, func(a Attempt) bool { return !slices.Contains(a.EventIDs, e.ID) })
	if slices.ContainsFunc(t.Attempts, func(a Attempt) bool { return a.Outcome == "delivered" }) {
		t.Verdict, t.Detail = VerdictDelivered, "It was delivered."
	}
	return t, err
}

// Recipients says which of the caller's subscriptions select an event that FindEvents has returned to it, or have logged
// it, and what became of it for the first limit of them. Zero stands for 100.
func (c Caller) Recipients(ctx context.Context, e history.Event, limit int) (r Recipients, err error) {
	all, err := c.findAll(ctx, func(stored) bool { return true })
	for _, s := range all {
		if t, err := c.TraceFound(ctx, s.ID, e); err == nil && len(t.Attempts) > 0 && len(r.Traces) < max(limit, mostHeld) {
			t.Event, r.Traces = nil, append(r.Traces, t)
		}
	}
	return r, err
}

package manage

import (
	"context"
	"encoding/json"
	"time"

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

// Trace finds an event by its id, and says what became of it.
func (c Caller) Trace(ctx context.Context, q TraceQuery) (Trace, error) {
	if q.SubscriptionID == "" {
		return Trace{}, invalidRead("/subscription_id", "is required: name the subscription that should have got the event")
	}
	found, err := c.FindEvents(ctx, FindQuery{
		ID: q.EventID, Source: q.Source, SubscriptionID: q.SubscriptionID, From: q.From, SearchFor: q.SearchFor, Progress: q.Progress,
	})
	switch {
	case err != nil:
		return Trace{}, err
	case len(found.Events) > 0:
		return c.traceFound(ctx, q.SubscriptionID, found.Events[0], q.SearchFor)
	case found.Invalid != nil:
		return c.traceFound(ctx, q.SubscriptionID, *found.Invalid, q.SearchFor)
	}
	return c.tracing(ctx, q.SubscriptionID, q.SearchFor, func(ctx context.Context, t *tracer, s *traced) (Trace, error) {
		return t.traceRemoved(ctx, s, q, found)
	})
}

// TraceFound is Trace for an event, or an invalid record, that FindEvents has returned to this caller.
func (c Caller) TraceFound(ctx context.Context, subscriptionID string, e Event) (Trace, error) {
	return c.traceFound(ctx, subscriptionID, e, 0)
}

func (c Caller) traceFound(ctx context.Context, id string, e Event, searchFor time.Duration) (Trace, error) {
	return c.tracing(ctx, id, searchFor, func(ctx context.Context, t *tracer, s *traced) (Trace, error) {
		if err := t.setEvent(ctx, e); err != nil {
			return Trace{}, err
		}
		if err := t.readAttempts(ctx, s); err != nil {
			return Trace{}, err
		}
		if err := t.readLetters(ctx, map[string]*traced{id: s}); err != nil {
			return Trace{}, err
		}
		return t.conclude(ctx, s)
	})
}

// tracing calls work for a subscription within the caller's grants.
func (c Caller) tracing(
	ctx context.Context, id string, searchFor time.Duration, work func(context.Context, *tracer, *traced) (Trace, error),
) (result Trace, err error) {
	err = c.withTracer(ctx, searchFor, func(ctx context.Context, t *tracer) error {
		found, err := c.findGranted(ctx, id)
		if err != nil {
			return err
		}
		s, err := t.begin(ctx, found)
		if err == nil {
			result, err = work(ctx, t, s)
		}
		return err
	})
	if err != nil {
		return Trace{}, err
	}
	return result, nil
}

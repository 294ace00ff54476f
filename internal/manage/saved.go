package manage

import (
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// Reading says how to read a saved selection. The URLs are relative to the API's.
type Reading struct {
	StreamURL string `json:"stream_url"`
	EventsURL string `json:"events_url"`
	// ReadsFrom is where EventsURL begins without a cursor: "earliest" or a time. It is empty until the record is answered.
	ReadsFrom string `json:"reads_from,omitempty"`
}

func (f fields) method() string {
	if f.text(fieldMethod) == state.MethodSSE {
		return state.MethodSSE
	}
	return state.MethodWebhook
}

func (f fields) lacksSecret() bool { return f.method() == state.MethodWebhook && !f.has(fieldSecret) }

// method is the one that the subscription started with, whatever a later record says.
func (s stored) method() string {
	switch {
	case s.Answered() && s.Status.Tracking.Start != nil:
		return s.Status.Tracking.Start.DeliveryMethod()
	case s.Record.Subscription != nil:
		return s.Record.Subscription.DeliveryMethod
	}
	return s.fields().method()
}

func (s stored) isSaved() bool { return s.method() == state.MethodSSE }

func (d draft) isSaved() bool {
	return d.subscription != nil && d.subscription.DeliveryMethod == state.MethodSSE
}

func (s stored) reading() *Reading {
	// A valid id has nothing that a query must escape.
	r := &Reading{StreamURL: "/eep/stream?subscription_id=" + s.ID, EventsURL: "/eep/events?subscription_id=" + s.ID}
	if !s.Answered() || s.Status.Tracking.Start == nil {
		return r
	}
	if start := s.Status.Tracking.Start; start.Kind == statusrecord.StartEarliest {
		r.ReadsFrom = state.Earliest
	} else {
		r.ReadsFrom = start.At.Format(time.RFC3339Nano)
	}
	return r
}

// hideSending takes out of a saved selection the defaults that only a webhook uses.
func hideSending(s *state.Subscription) {
	s.DeliveryFormat, s.OnExhausted, s.VerifyIntent = "", "", nil
	s.MaxBatchSize, s.MaxBatchWaitMS, s.MaxBatchBytes, s.MaxInFlightPerPartition = 0, nil, 0, 0
}

// requireWebhook returns a 409 for a saved selection.
func (s stored) requireWebhook() error {
	if s.isSaved() {
		return conflict(fmt.Sprintf("subscription %s is a saved selection, with no endpoint, secret or deliveries: read it with GET %s",
			s.ID, s.reading().EventsURL))
	}
	return nil
}

// explainSaved is explain for a saved selection.
func (d Diagnosis) explainSaved() string {
	switch {
	case d.Error != nil || !d.Answered:
		return d.obstacle()
	case d.Status.Status == state.Expired:
		return "It is a saved selection whose lease has ended. Apply it again, or subscribe again, to go on reading by it."
	case d.Status.Status == state.Paused:
		return fmt.Sprintf("It is a saved selection, and paused on request: `eep-stream subscriptions resume %s` ends that.", d.ID)
	}
	return fmt.Sprintf("It is a saved selection: nothing is sent, and its reader keeps the position. Read it with GET %s, or GET %s.",
		d.EventsURL, d.StreamURL)
}

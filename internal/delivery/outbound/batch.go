// Package outbound holds what the state machines hand to the packages that send, and what comes back:
// batches, requests, results and dead letters. It is data only, so that they need import no I/O.
package outbound

import (
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// Event is one event of a batch, and ID its unescaped id. Envelope is what is sent for it: a valid JSON object, or for an
// endpoint with a template any JSON value.
type Event struct {
	Offset       int64
	ID, Envelope []byte
	Origin       Origin
	// Follows means that Envelope lies right after the previous event's and a comma, within that one's capacity.
	Follows bool
}

// Batch is what one request delivers: one event, or to a batched endpoint one or more.
type Batch struct {
	Endpoint  *Endpoint
	Topic     string
	Partition int32
	// Epoch tells a replay after a seek from the first delivery of the same offsets.
	Epoch  int64
	Events []Event
}

// Endpoint says where and how one subscription's requests go. It must not change after its first request.
type Endpoint struct {
	SubscriptionID, URL string
	// Owner is empty for a subscription without one.
	Owner                  string
	Secret, PreviousSecret string
	// Format is the subscription's delivery_format.
	Format  string
	Batched bool
	// UniqueIDs stands for "webhook_id": "unique".
	UniqueIDs bool
	// Template means that its events are filled templates, which say nothing of the envelope.
	Template bool
	Headers  map[string]string
	// Timeout is zero for the processor's own.
	Timeout time.Duration
	OAuth2  *state.OAuth2
	TLS     *state.TLS
	Grant   Grant

	// Prepared is where the webhook client caches what all requests to the endpoint have in common.
	Prepared atomic.Value
}

// Grant is what a key needs to receive a subscription's events. The delivery log keeps it with each attempt,
// since the subscription may be narrowed later.
type Grant struct {
	Source string `json:"source_did,omitempty"`
	Tier   string `json:"tier,omitempty"`
	// Scope is a scope.Digest.
	Scope string `json:"scope,omitempty"`
}

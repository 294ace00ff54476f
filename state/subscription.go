package state

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"

	"github.com/eep-stream/eep-stream/filter"
)

// The values of Subscription.DeliveryFormat.
const (
	FormatStructured = "cloudevents/v1.0"
	FormatStrict     = "cloudevents/v1.0-strict"
	FormatBinary     = "cloudevents/v1.0-binary"
)

// The values of Subscription.DeliveryMethod. With MethodSSE nothing is sent: it is a saved selection to read by.
const (
	MethodWebhook = "webhook"
	MethodSSE     = "sse"
)

// The values of Subscription.OnExhausted.
const (
	Hold       = "hold"
	DeadLetter = "dead_letter"
)

// The values of Subscription.WebhookID.
const (
	WebhookIDEvent  = "event_id"
	WebhookIDUnique = "unique"
)

// FeedNotices is the Subscription.Feed of one that receives notices in place of events.
const FeedNotices = "notices"

// The values of Subscription.StartFrom and Seek.To, beside an RFC 3339 time.
const (
	Now      = "now"
	Earliest = "earliest"
)

// MaxSubscriptionBytes is the size of the largest record that ParseSubscription accepts, not counting its seal.
const MaxSubscriptionBytes = 256 << 10

// Subscription is a record of the subscriptions topic. It marshals to that record, a zero field
// standing for an absent one. The fields are described in docs/subscriptions.md.
type Subscription struct {
	// ID is the record's key.
	ID string `json:"subscription_id,omitempty"`
	filter.Selection
	// Feed is empty for events.
	Feed      string `json:"feed,omitempty"`
	AllOwners bool   `json:"all_owners,omitempty"`

	// Fields lists the paths of data to deliver, and Template is JSON to send in place of the envelope. At most one is set.
	Fields   []string        `json:"fields,omitempty"`
	Template json.RawMessage `json:"template,omitempty"`

	DeliveryURL            string            `json:"delivery_url,omitempty"`
	DeliverySecret         string            `json:"delivery_secret,omitempty"`
	PreviousDeliverySecret string            `json:"previous_delivery_secret,omitempty"`
	DeliveryMethod         string            `json:"delivery_method,omitempty"`
	DeliveryFormat         string            `json:"delivery_format,omitempty"`
	Headers                map[string]string `json:"headers,omitempty"`
	OAuth2                 *OAuth2           `json:"oauth2,omitempty"`
	TLS                    *TLS              `json:"tls,omitempty"`
	// Sealed holds the URL, the secrets, the headers, OAuth2 and TLS, encrypted. Only eep-stream writes it.
	Sealed string `json:"sealed,omitempty"`

	WebhookID            string  `json:"webhook_id,omitempty"`
	TimeoutMS            int     `json:"timeout_ms,omitempty"`
	MaxRequestsPerSecond float64 `json:"max_requests_per_second,omitempty"`
	SplitOn              []int   `json:"split_on,omitempty"`

	MaxBatchSize            int  `json:"max_batch_size,omitempty"`
	MaxBatchWaitMS          *int `json:"max_batch_wait_ms,omitempty"`
	MaxBatchBytes           int  `json:"max_batch_bytes,omitempty"`
	MaxInFlightPerPartition int  `json:"max_in_flight_per_partition,omitempty"`

	// LeaseSeconds is 0 for a subscription that does not expire.
	LeaseSeconds int    `json:"lease_seconds,omitempty"`
	Paused       bool   `json:"paused,omitempty"`
	StartFrom    string `json:"start_from,omitempty"`
	Seek         *Seek  `json:"seek,omitempty"`
	OnExhausted  string `json:"on_exhausted,omitempty"`
	VerifyIntent *bool  `json:"verify_intent,omitempty"`

	Metadata   map[string]string `json:"metadata,omitempty"`
	GateProofs json.RawMessage   `json:"gate_proofs,omitempty"`
	Owner      string            `json:"owner,omitempty"`
}

// Seek moves a subscription's position, once for each new ID.
type Seek struct {
	ID string `json:"id"`
	// To is Now, Earliest or an RFC 3339 time.
	To string `json:"to"`
}

// NewSecret returns a random delivery secret that both EEP's verifiers and the Standard Webhooks
// libraries can check.
func NewSecret() string {
	var key [32]byte
	_, _ = rand.Read(key[:]) // documented never to fail
	return "whsec_" + base64.StdEncoding.EncodeToString(key[:])
}

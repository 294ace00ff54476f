// Package deliverylog writes one record for each attempt to the deliveries topic.
package deliverylog

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// The values of Attempt.Outcome.
const (
	Delivered = "delivered"
	Failed    = "failed"
	// Undeliverable is a failure of the last attempt of a retry schedule.
	Undeliverable = "undeliverable"
)

// Attempt is a record of the deliveries topic, for those who read it.
type Attempt struct {
	SubscriptionID string    `json:"subscription_id"`
	WebhookID      string    `json:"webhook_id"`
	EventIDs       []string  `json:"event_ids"`
	Topic          string    `json:"topic"`
	Partition      int32     `json:"partition"`
	FirstOffset    int64     `json:"first_offset"`
	LastOffset     int64     `json:"last_offset"`
	Attempt        int       `json:"attempt"`
	Timestamp      time.Time `json:"timestamp"`
	StatusCode     int       `json:"status_code,omitempty"`
	Error          string    `json:"error,omitempty"`
	DurationMS     int64     `json:"duration_ms"`
	Outcome        string    `json:"outcome"`
	// Grant is nil in a record of the first release.
	Grant *outbound.Grant `json:"grant,omitempty"`
}

// Result is the reply's status, or why there was no reply.
func (a Attempt) Result() string {
	return outbound.Result{StatusCode: a.StatusCode, Err: a.Error}.Summary()
}

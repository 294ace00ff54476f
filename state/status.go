package state

import "time"

// Phase is the value of a status record's "status" field.
type Phase string

// The phases of a subscription.
const (
	PendingVerification Phase = "pending_verification"
	Active              Phase = "active"
	Paused              Phase = "paused"
	Rejected            Phase = "rejected"
	Expired             Phase = "expired"
)

// PauseReason says why a subscription is paused.
type PauseReason string

// The reasons for a pause.
const (
	ReasonRequested PauseReason = "requested"
	ReasonFailures  PauseReason = "failures"
	ReasonGone      PauseReason = "gone"
)

// Status is a record of the status topic: the answer to a subscription's newest record.
type Status struct {
	SubscriptionID string `json:"subscription_id"`
	Status         Phase  `json:"status"`
	Owner          string `json:"owner,omitempty"`
	// CreatedAt is the time of the first valid record. It is zero if a release without this field answered that.
	CreatedAt time.Time `json:"created_at,omitzero"`
	// Revision is the offset, in the subscriptions topic, of the record answered.
	Revision int64 `json:"revision"`
	// FailureCount is the highest number of failed deliveries in a row on any one partition.
	FailureCount int         `json:"failure_count"`
	Reason       PauseReason `json:"reason,omitempty"`
	// Error says why the record was rejected.
	Error     *Problem  `json:"error,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Warnings name what the record has that is valid, but cannot do what was meant.
	Warnings []Warning `json:"warnings,omitempty"`

	// These three are set from the first failed attempt until a 2xx. LastError is also set while a challenge fails.
	FailingSince  time.Time `json:"failing_since,omitzero"`
	LastError     string    `json:"last_error,omitempty"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`

	Gaps []Gap `json:"gaps,omitempty"`
}

// Warning never repeats a secret.
type Warning struct {
	// Pointer is the JSON pointer of the field.
	Pointer string `json:"pointer"`
	// Detail gives the cause and the fix.
	Detail string `json:"detail"`
}

// Gap is a range of offsets that Kafka removed before it was delivered.
type Gap struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	FirstOffset int64  `json:"first_offset"`
	LastOffset  int64  `json:"last_offset"`
}

// Problem says why a subscription is rejected, in the form of RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	// Pointer is the JSON pointer of the field at fault; it is empty for the record as a whole.
	Pointer string `json:"pointer,omitempty"`
	Detail  string `json:"detail"`
}

func (p *Problem) Error() string {
	if p.Pointer == "" {
		return p.Detail
	}
	return p.Pointer + ": " + p.Detail
}

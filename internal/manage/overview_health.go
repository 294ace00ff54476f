package manage

import (
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// Health sums a subscription up in one word.
type Health string

// The kinds of health.
const (
	HealthOK       Health = "healthy"
	HealthDelayed  Health = "delayed"
	HealthFailing  Health = "failing"
	HealthPending  Health = "pending"
	HealthPaused   Health = "paused"
	HealthRejected Health = "rejected"
	HealthExpired  Health = "expired"
)

// An active subscription is delayed once it has been owed an event for this long, beyond its own max_batch_wait_ms.
const delayedAfter = time.Minute

func healthOf(status state.Status, settings *state.Subscription, delay time.Duration) Health {
	if settings != nil && settings.MaxBatchWaitMS != nil {
		delay -= time.Duration(*settings.MaxBatchWaitMS) * time.Millisecond
	}
	switch {
	case status.Status == state.PendingVerification:
		return HealthPending
	case status.Status == state.Paused:
		return HealthPaused
	case status.Status == state.Rejected:
		return HealthRejected
	case status.Status == state.Expired:
		return HealthExpired
	case !status.FailingSince.IsZero():
		return HealthFailing
	case delay >= delayedAfter:
		return HealthDelayed
	}
	return HealthOK
}

package api

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// These replies add the fields that EEP's clients read. None of them is stored.

// challengeWindow is how long package webhook tries a challenge.
const challengeWindow = 10 * time.Minute

type subscribedReply struct {
	manage.Subscribed
	VerificationExpiresAt time.Time `json:"verification_expires_at,omitzero"`
}

func newSubscribedReply(s manage.Subscribed, created bool) subscribedReply {
	r := subscribedReply{Subscribed: s}
	// The time of creation is in the status, which may not be written yet.
	if created && r.CreatedAt.IsZero() {
		r.CreatedAt = s.UpdatedAt
	}
	hasEndpoint := s.Subscription != nil && s.DeliveryMethod != state.MethodSSE
	if hasEndpoint && (created || s.Status.Status == state.PendingVerification) {
		r.VerificationExpiresAt = s.UpdatedAt.Add(challengeWindow)
	}
	return r
}

type testReply struct {
	Status string `json:"status"`
	manage.Test
}

package table

import "github.com/eep-stream/eep-stream/state"

// NotVerified says why a paused subscription gets no test event.
const NotVerified = "the subscription is paused, and its URL has not been verified yet: resume it, so that its endpoint gets the challenge"

// Verified reports whether the URL of a valid record has passed the challenge, or needs none.
func (e Entry) Verified() bool {
	s := e.Record.Subscription
	return !*s.VerifyIntent || e.Status != nil && e.Status.Tracking.Verifies(e.ID, s.DeliveryURL)
}

// PausedRoute returns a route by which to send a test event to a paused subscription. It is nil unless the
// URL is verified, and is allowed by this processor's settings. It is in no index, and no lane may have it.
func (e Entry) PausedRoute() *Route {
	if e.route == nil || !e.Record.Valid() || e.Record.packed == nil || !e.Answered() ||
		e.Status.Status.Status != state.Paused || e.route.Revision != e.Record.Offset || !e.Verified() {
		return nil
	}
	r := *e.route
	return r.serving(e.Record, Dormant)
}

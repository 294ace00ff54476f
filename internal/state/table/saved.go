package table

import "github.com/eep-stream/eep-stream/state"

// A saved selection has a start but no epoch, and so no route, lane, index entry or position.

// saved reports whether the record is a well-formed saved selection. That has nothing for a route, not even in the time
// until the registrar refuses it as the update of a webhook.
func (r *Record) saved() bool {
	return r.Subscription != nil && r.Subscription.DeliveryMethod == state.MethodSSE
}

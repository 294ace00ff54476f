package sender

import (
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// Request is a request on its way through the Sender. From Submit until its outcome, its fields belong to the Sender.
type Request struct {
	outbound.Request
	// OnDemand marks a test event or a redrive. It is left out of the metrics and, if it is cut, out of the
	// delivery log, where a request that its requester gave up would look like the endpoint's failure.
	OnDemand bool

	done    func(outbound.Outcome)
	written atomic.Bool

	// The rest is guarded by Sender.mu.
	place   link[Request]
	account *account
	queue   *queue  // while it waits
	worker  *worker // while it is open
	started time.Time
	// restrained says that the request counts against the half of the slots for failing and slow subscriptions.
	restrained, overdue, cut bool
}

// Written reports whether the Sender has let go of the events.
func (r *Request) Written() bool { return r.written.Load() }

func (r *Request) dropEvents() {
	if !r.written.Load() {
		r.Batch.Events = nil
		r.written.Store(true)
	}
}

// Observation describes a request that was made, for the metrics.
type Observation struct {
	Result    outbound.Result
	Events    int
	Last, Cut bool
	Produced  time.Time
}

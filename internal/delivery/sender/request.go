package sender

import (
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
)

// Request is one attempt at a batch. From Submit until its outcome, its fields belong to the Sender.
type Request struct {
	Batch   webhook.Batch
	Attempt int
	// Last marks the attempt that ends its schedule.
	Last bool
	// Failing marks a request to a subscriber whose previous attempt failed.
	Failing bool
	// Produced is when the oldest event was produced.
	Produced time.Time
	// Token is the caller's, and comes back in the Outcome.
	Token uint64

	done    func(Outcome)
	written atomic.Bool

	// The rest is guarded by Sender.mu.
	place   link[Request]
	account *account
	queue   *queue  // while it waits
	worker  *worker // while it is open
	started time.Time
	// restrained says that the request counts against the half of the slots for suspects.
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

// Outcome is the end of a Request.
type Outcome struct {
	Token  uint64
	Result webhook.Result
	// Cut says that we withdrew or cut the request, so it is no verdict on the subscriber.
	Cut bool
}

// Observation describes a request that was made, for the metrics.
type Observation struct {
	Result    webhook.Result
	Events    int
	Last, Cut bool
	Produced  time.Time
}

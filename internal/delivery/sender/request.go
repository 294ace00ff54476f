package sender

import (
	"slices"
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
	// SplitOn and DeadLetters are the subscription's. With Last, they say whether a failure is the batch's last.
	SplitOn     []int
	DeadLetters bool

	done    func(outbound.Outcome)
	written atomic.Bool

	// The rest is guarded by Sender.mu.
	slot
	worker *worker // while it is open
}

// slot is what share knows of a request.
type slot struct {
	place   link[Request]
	account *account
	queue   *queue // while it waits
	line    *line  // while it is open: the one that it counts against

	submitted, patience, due time.Duration
	// standing is the one with which it started.
	standing                     standing
	overdue, cut, short, onTrust bool
}

// Written reports whether the Sender has let go of the events.
func (r *Request) Written() bool { return r.written.Load() }

func (r *Request) dropEvents() {
	if !r.written.Load() {
		r.Batch.Events = nil
		r.written.Store(true)
	}
}

// endsSchedule reports whether a request with that many events, if it failed so, was their last attempt.
func (r *Request) endsSchedule(events int, result outbound.Result) bool {
	if slices.Contains(r.SplitOn, result.StatusCode) {
		return events == 1 && (r.Last || r.DeadLetters)
	}
	return r.Last
}

// Observation describes a request that was made, for the metrics.
type Observation struct {
	Result    outbound.Result
	Events    int
	Last, Cut bool
	Produced  time.Time
}

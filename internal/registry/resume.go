package registry

import (
	"context"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// A failure reaches the status by way of a checkpoint, well within this time.
	statusDelay = 15 * time.Second

	recentAttempts = 200
	recentSearch   = time.Second
)

// Resumable reports whether a resume would do anything: end a pause, or bring a retry forward.
func (r *Registry) Resumable(ctx context.Context, s Stored) bool {
	switch current := s.Current(); {
	case s.PauseRequested() || current.Status == state.Paused:
		return true
	case current.Status == state.Active:
		return !current.FailingSince.IsZero() || r.justFailed(ctx, s)
	default:
		return false
	}
}

// justFailed looks in the delivery log for a failure that the status may not show yet.
func (r *Registry) justFailed(ctx context.Context, s Stored) bool {
	AwaitLog(ctx)
	since := time.Now().Add(-statusDelay)
	if s.Record.Time.After(since) {
		since = s.Record.Time
	}
	log, err := r.attemptsSince(ctx, s.ID, since, recentAttempts, recentSearch)
	if err != nil {
		r.log.Warn("going by the status alone, as the delivery log cannot be read", "error", err)
		return false
	}
	failing := make(map[int32]bool)
	for _, a := range log.Attempts {
		// A test event has no partition, and is not retried.
		if a.Partition >= 0 && a.Outcome != deliverylog.Delivered {
			failing[a.Partition] = true
		} else {
			delete(failing, a.Partition)
		}
	}
	return len(failing) > 0
}

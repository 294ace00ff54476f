package manage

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

// resumable reports whether a resume would do anything: end a pause, or bring a retry forward.
func (c Caller) resumable(ctx context.Context, s stored) bool {
	switch current := s.current(); {
	case s.pauseRequested() || current.Status == state.Paused:
		return true
	case current.Status == state.Active && !s.isSaved():
		return !current.FailingSince.IsZero() || c.justFailed(ctx, s)
	default:
		return false
	}
}

// justFailed looks in the delivery log for a failure that the status may not show yet.
func (c Caller) justFailed(ctx context.Context, s stored) bool {
	awaitLog(ctx)
	since := time.Now().Add(-statusDelay)
	if s.Record.Time.After(since) {
		since = s.Record.Time
	}
	log, err := c.attemptsSince(ctx, s.ID, since, recentAttempts, recentSearch)
	if err != nil {
		c.log.Warn("going by the status alone, as the delivery log cannot be read", "error", err)
		return false
	}
	type place struct {
		topic     string
		partition int32
	}
	failing := make(map[place]bool)
	for _, a := range log.Attempts {
		// A test event has no partition, and is not retried.
		if at := (place{a.Topic, a.Partition}); a.Partition >= 0 && a.Outcome != deliverylog.Delivered {
			failing[at] = true
		} else {
			delete(failing, at)
		}
	}
	return len(failing) > 0
}

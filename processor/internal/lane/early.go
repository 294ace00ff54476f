package lane

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// LongBackOff is the Policy.LongBackOff of every processor.
const LongBackOff = time.Minute

// Early reports whether the open request is an early attempt, which does not advance the schedule.
func (b *Batch) Early() bool { return b.opened != 0 && b.opened < b.due }

// dueAt is when the batch is next tried.
func (b *Batch) dueAt() Time {
	if b.earlyAt != 0 {
		return min(b.earlyAt, b.due)
	}
	return b.due
}

// BacksOff reports whether news of a success would bring an attempt forward.
func (l *Lane) BacksOff(now Time) bool { return l.backingOff(now) != nil }

// Recovered tells a lane that BacksOff that another request of its subscription has succeeded.
func (l *Lane) Recovered(now Time) { l.backingOff(now).earlyAt = max(now, l.earlyFrom) }

func (l *Lane) backingOff(now Time) (oldest *Batch) {
	for _, b := range l.window() {
		if b.earlyAt != 0 {
			return nil
		}
		if oldest != nil || b.attempts == 0 || !b.waits() || b.due <= now || b.exhausted != "" || !l.sends() {
			continue
		}
		// The first finds a wait that is nearly over, and the second one that Retry-After has made long.
		if long := l.policy.LongBackOff; l.policy.Schedule.Delay(b.attempts, 0, 0) > long || b.due > now.Add(long) {
			oldest = b
		}
	}
	return oldest
}

func (l *Lane) failedEarly(b *Batch, result outbound.Result, now Time) {
	trouble := l.noteFailure(now, result.Summary())
	trouble.Gone = trouble.Gone || result.Gone()
	b.due, l.earlyFrom = max(b.due, now.Add(result.RetryAfter)), now.Add(l.policy.LongBackOff)
}

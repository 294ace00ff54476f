package lane

import (
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// Wait says what the lane's oldest pending event waits for, and gives the batch that it is in, if any.
// The reason is empty for a dormant lane, stall.Unanswered for any that waits for a status, and
// stall.CatchUp for any that needs only to be read for. turn is what keeps it from its next request, if anything.
func (l *Lane) Wait(now Time, turn stall.Reason) (stall.Reason, *Batch) {
	switch {
	case l.route.Mode == table.Dormant:
		return "", nil
	case l.withheld:
		return stall.Handover, nil
	case l.route.Mode != table.Sending || l.NeedsPause():
		return stall.Unanswered, nil
	case l.from == checkpoint.Unstarted:
		return stall.StartLookup, nil
	case len(l.batches) == 0 && turn != "":
		return turn, nil
	case !l.pending() && l.stoppedAtTooLarge() && l.Rests():
		return stall.DeadLetters, nil
	case !l.pending():
		return stall.CatchUp, nil
	case len(l.batches) == 0:
		return stall.BatchFilling, nil
	}
	b := l.batches[0]
	if b.stale {
		b = l.firstOpen(b)
	}
	switch {
	case b.opened != 0 && b.attempts == 0:
		return stall.EndpointSlow, b
	case b.postponed && b.due > now:
		return stall.DeadLetters, b
	case b.opened != 0 || b.dueAt() > now:
		return stall.EndpointFailing, b
	case turn != "":
		return turn, b
	case b.state == loaded && b.attempts == 0:
		// A half waits for one of the window's other requests to end.
		return stall.EndpointSlow, l.firstOpen(b)
	case b.state == loaded:
		return stall.EndpointFailing, b
	case b.state == unloaded:
		return stall.RetryBuffer, b
	}
	return stall.CatchUp, b
}

func (l *Lane) firstOpen(otherwise *Batch) *Batch {
	for b := range l.Open {
		return b
	}
	return otherwise
}

// LastError is the cause of the last failure since a 2xx, or empty.
func (l *Lane) LastError() string {
	if l.trouble == nil {
		return ""
	}
	return l.trouble.Error
}

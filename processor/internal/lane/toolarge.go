package lane

import "github.com/eep-stream/eep-stream/internal/state/table"

// TooLarge takes the place of Take for an event whose filled template is over the limit. It reports whether the dead
// letter is due now, which is only when the event is the oldest that the lane owes. Until then the lane stops before
// it. So no batch reaches over such an event, and nothing that is read again makes its letter again.
func (l *Lane) TooLarge(offset int64) bool {
	switch {
	case l.inWindow(offset):
		// The batch is restored, from a processor with a higher limit.
		l.giveUpBatches()
		l.rewind(l.from)
		l.advance()
	case l.route.Mode == table.Sending && !l.pending():
		return true
	default:
		l.FallBehind(offset)
		l.tooLargeEnd = offset + 1
	}
	return false
}

// PassTooLarge moves the lane past the event, whose dead letter has been taken.
func (l *Lane) PassTooLarge(offset int64) { l.from = offset + 1 }

// PostponeTooLarge stops the lane before the event, whose dead letter could not be taken, until then.
func (l *Lane) PostponeTooLarge(offset int64, until Time) {
	l.FallBehind(offset)
	l.tooLargeEnd, l.restsUntil = offset+1, until
}

func (l *Lane) stoppedAtTooLarge() bool { return l.tooLargeEnd > 0 && l.tooLargeEnd == l.from+1 }

func (l *Lane) pending() bool { return len(l.batches) > 0 || !l.waiting.empty() }

package lane

// passed is a selected event that the lane has dropped or not taken, and will read again.
type passed struct {
	offset   int64
	produced Time
}

// OwedSince returns when the oldest event that the lane owes was produced. It is zero unless the lane has met such an
// event: being behind in the log does not mean that the subscription selects anything there.
func (l *Lane) OwedSince() Time {
	switch {
	case !l.route.Mode.Indexed():
		return 0
	case len(l.batches) == 0 && !l.waiting.empty():
		return l.waiting.blocks[0].produced
	case len(l.batches) == 0 && l.passed.offset >= l.Position():
		return l.passed.produced
	case len(l.batches) == 0:
		return 0
	}
	switch b := l.batches[0]; {
	case b.stale:
		// The subscription has changed, and may no longer select these events or have the right to them.
		return 0
	case len(b.blocks) > 0:
		return b.blocks[0].produced
	case b.produced == 0 && l.trouble != nil && !l.route.DeadLetters:
		// Only its offsets came from the checkpoint, but its events are older than their first failure.
		return At(l.trouble.Since)
	default:
		return b.produced
	}
}

package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// A pass over many lanes is followed by this much time for each, which is many times what it took.
// Passes at a fixed rate would leave no CPU for the requests that end the pressure.
const sweepRestPerLane = 25 * time.Microsecond

// So few lanes may be visited after every step of a reader.
const fewLanes = 64

func sweepRest(lanes int) time.Duration { return time.Duration(lanes) * sweepRestPerLane }

// loadingLanes are those that read a batch again.
type loadingLanes struct {
	laneSet
	sweptAt lane.Time
	// owed means that a reader has moved since then.
	owed bool
}

// wake is when a sweep that is owed may be made, or zero.
func (s *loadingLanes) wake() lane.Time {
	if !s.owed {
		return 0
	}
	return s.sweptAt.Add(sweepRest(len(s.lanes)))
}

// sweepLoading lets a reloaded batch complete even if the last offsets of its range hold no event for it.
func (m *Machine) sweepLoading(now lane.Time) {
	s := &m.loading
	if !s.owed || len(s.lanes) > fewLanes && s.sweptAt <= now && now < s.wake() {
		return
	}
	s.sweptAt, s.owed = now, false
	for _, l := range s.lanes {
		m.touch(l)
	}
}

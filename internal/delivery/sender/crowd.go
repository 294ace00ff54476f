package sender

import "sync/atomic"

const (
	// The Sender is crowded while more requests than this wait, and only the CPU keeps the next from starting.
	crowdedAbove = 2048
	// Readers may be this many starts ahead.
	startsOnCredit = 512
	// A reader that adds no more than this does not queue, so that a quiet partition waits for no other's burst.
	fewAdded = 4
)

// crowd lets readers keep to the pace of sending. Reading an event takes a fraction of the CPU that its request does,
// so they would otherwise turn a whole backlog into waiting requests, which take far more memory than their events.
type crowd struct {
	crowded atomic.Bool
	starts  atomic.Uint64
	// promised is the last Turn given out. It is guarded by Sender.mu.
	promised Turn
}

// Turn is a moment in the Sender's work, counted in requests started. The zero Turn has been reached.
type Turn uint64

// noteCrowd follows every dispatch.
func (s *Sender) noteCrowd() {
	crowded := !s.pace.allows() && s.share.startable() > crowdedAbove
	if crowded != s.crowd.crowded.Load() {
		s.crowd.crowded.Store(crowded)
		s.crowd.promised = 0
	}
}

// TurnAfter returns when a reader may go on that has just given work to that many more subscriptions.
// Each costs two starts, so that the crowd shrinks.
func (s *Sender) TurnAfter(subscriptions int) Turn {
	if subscriptions <= 0 || !s.crowd.crowded.Load() {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crowd.promised = max(s.crowd.promised, Turn(s.crowd.starts.Load())) + Turn(2*subscriptions)
	if subscriptions <= fewAdded {
		return 0
	}
	return s.crowd.promised
}

// Reached never waits for a subscriber: without a crowd, every turn has been reached.
func (s *Sender) Reached(t Turn) bool {
	return t == 0 || !s.crowd.crowded.Load() || Turn(s.crowd.starts.Load()+startsOnCredit) >= t
}

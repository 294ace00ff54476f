package table

import "sync/atomic"

// signal wakes everyone who waits for it. Its zero value is ready, and waiting takes no lock.
type signal struct {
	waited atomic.Pointer[chan struct{}]
}

// next returns a channel that is closed at the next raise.
func (s *signal) next() <-chan struct{} {
	for {
		if c := s.waited.Load(); c != nil {
			return *c
		}
		s.waited.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (s *signal) raise() {
	if c := s.waited.Swap(nil); c != nil {
		close(*c)
	}
}

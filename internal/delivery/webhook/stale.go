package webhook

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// maxStaleBatches bounds what is remembered of batches that never come again, as after a rebalance.
const maxStaleBatches = 4096

var staleSeed = maphash.MakeSeed()

// staleBatches holds the webhook ids whose last request met a closed connection, or had its token refused. Their next
// request gets a new one, and then a failure counts. It goes by id because other requests keep filling the pool:
// a batch that makes its handler hang up could otherwise find a kept connection every time.
type staleBatches struct {
	count atomic.Int32

	mu  sync.Mutex
	ids map[uint64]struct{}
}

func (s *staleBatches) add(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids == nil {
		s.ids = map[uint64]struct{}{}
	}
	for other := range s.ids {
		if len(s.ids) < maxStaleBatches {
			break
		}
		delete(s.ids, other)
	}
	s.ids[maphash.String(staleSeed, id)] = struct{}{}
	s.count.Store(int32(len(s.ids)))
}

// take reports whether id was there, and removes it.
func (s *staleBatches) take(id string) bool {
	if s.count.Load() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := maphash.String(staleSeed, id)
	_, found := s.ids[key]
	delete(s.ids, key)
	s.count.Store(int32(len(s.ids)))
	return found
}

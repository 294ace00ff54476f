package processor

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const mostRecentFetches = 4096

// recent keeps the last fetches of all readers, in memory that the fetcher can spare. A lane that is just
// behind, as every new one is, catches up from them at once, where fetching would leave it chasing a head that moves on.
// Retries that are read again, one after another, mostly lie in the same record batch.
type recent struct {
	bytes atomic.Int64

	mu sync.Mutex
	// fetches has the oldest first.
	fetches []recentFetch
}

type recentFetch struct {
	*logio.Fetch
	owner *readers
	// decodedTo is how far it is known to be sound. Nothing beyond that may be skipped unread.
	decodedTo int64
}

func (r *recent) add(owner *readers, f *logio.Fetch, decodedTo int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f.Keep()
	r.fetches = append(r.fetches, recentFetch{f, owner, decodedTo})
	r.bytes.Add(f.Size())
}

func (r *recent) trim(mostBytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.fetches) > mostRecentFetches || (len(r.fetches) > 0 && r.bytes.Load() > mostBytes) {
		r.release(r.fetches[0])
		r.fetches[0], r.fetches = recentFetch{}, r.fetches[1:]
	}
}

func (r *recent) forget(owner *readers) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fetches = slices.DeleteFunc(r.fetches, func(f recentFetch) bool {
		if f.owner == owner {
			r.release(f)
		}
		return f.owner == owner
	})
}

func (r *recent) release(f recentFetch) {
	r.bytes.Add(-f.Size())
	f.Release()
}

// find returns no fetch unless one covers the offset. The caller must release the fetch.
func (r *recent) find(owner *readers, offset int64) recentFetch {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range slices.Backward(r.fetches) {
		if f.owner == owner && f.Covers(offset) {
			f.Keep()
			return f
		}
	}
	return recentFetch{}
}

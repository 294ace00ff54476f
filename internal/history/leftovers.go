package history

import (
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	mostLeftoverBytes, mostLeftovers = 12 << 20, 256
	// A fetch is trusted for this long after it came, as the log may be truncated.
	leftoverAge = 3 * time.Second
)

// leftovers keeps the fetches that a page did not use up, for the page that follows it. Kafka sends whole record
// batches, so each page would otherwise fetch one of every partition again.
type leftovers struct {
	mu sync.Mutex
	// all has the oldest first.
	all   []leftover
	bytes int
	// expiry is set while there are any.
	expiry *time.Timer
}

type leftover struct {
	readerKey
	fetch     *logio.Fetch
	bookmarks []logio.Bookmark
}

func (l leftover) stale() bool { return time.Since(l.fetch.Arrived) > leftoverAge }

// take returns a fetch that has the offset, with its bookmarks up to there, or nil.
func (ls *leftovers) take(p place, offset int64) (*logio.Fetch, []logio.Bookmark) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for i, l := range ls.all {
		if l.readerKey != (readerKey{p.Topic, p.partition}) || !l.fetch.Covers(offset) || l.stale() {
			continue
		}
		if n := sort.Search(len(l.bookmarks), func(i int) bool { return l.bookmarks[i].Offset() > offset }); n > 0 {
			return ls.remove(i), l.bookmarks[:n]
		}
	}
	return nil, nil
}

func (ls *leftovers) keep(p place, f *logio.Fetch, bookmarks []logio.Bookmark) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all, ls.bytes = append(ls.all, leftover{readerKey{p.Topic, p.partition}, f, bookmarks}), ls.bytes+f.Bytes
	for ls.bytes > mostLeftoverBytes || len(ls.all) > mostLeftovers {
		ls.remove(0).Release()
	}
	if ls.expiry == nil {
		ls.expiry = time.AfterFunc(leftoverAge, ls.expire)
	}
}

func (ls *leftovers) remove(i int) *logio.Fetch {
	f := ls.all[i].fetch
	ls.all, ls.bytes = slices.Delete(ls.all, i, i+1), ls.bytes-f.Bytes
	return f
}

func (ls *leftovers) expire() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for i, l := range slices.Backward(ls.all) {
		if l.stale() {
			ls.remove(i).Release()
		}
	}
	if ls.expiry = nil; len(ls.all) > 0 {
		ls.expiry = time.AfterFunc(leftoverAge, ls.expire)
	}
}

// Package bufferpool divides a processor's buffer among its partitions by what they need, so that idle ones lend
// to a busy one. Each keeps a floor, and when there is not enough, the largest shares are cut to one level.
// It has no goroutine, clock or I/O.
package bufferpool

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A share that is no longer needed is kept this long, as traffic comes in bursts.
const keepFor = time.Second

// Demand is a partition's use of the buffer.
type Demand struct {
	// Want is the share that it could use.
	Want int64
	// Events and Retries are what it holds of events read once, and of batches read again for a retry.
	Events, Retries int64
	// LargeEvent and LargeRetry, if set, are the size of one that waits because it does not fit the share.
	LargeEvent, LargeRetry int64
}

// Grant is what a partition may hold.
type Grant struct {
	Bytes int64
	// LargeEvent and LargeRetry let it go beyond that, once and before its next Update, by the size that it asked for.
	LargeEvent, LargeRetry bool
}

// Pool is safe for concurrent use.
type Pool struct {
	total int64
	floor atomic.Int64

	mu     sync.Mutex
	shares []*Share
	// Retries borrow apart, since those of an endpoint that hangs keep their memory for long.
	events, retries loans
	wants           []int64
}

// New returns a pool of that many bytes.
func New(total int64) *Pool {
	return &Pool{total: total, events: loans{limit: total / 2}, retries: loans{limit: total / 8}}
}

// Share is one partition's part. It serves one goroutine.
type Share struct {
	pool *Pool
	wake func()
	// wantedAt is when it last needed all of want.
	wantedAt    time.Time
	bytes, used atomic.Int64

	// These change under the pool's lock.
	want         int64
	event, retry loan
}

// Join adds a partition. wake asks it to call Update, and must not block.
func (p *Pool) Join(wake func()) *Share {
	s := &Share{pool: p, wake: wake}
	s.event.wake, s.retry.wake = wake, wake
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares = append(p.shares, s)
	p.divide()
	return s
}

// Leave returns all that the partition holds.
func (s *Share) Leave() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shares = slices.DeleteFunc(p.shares, func(other *Share) bool { return other == s })
	p.events.update(&s.event, 0, 0)
	p.retries.update(&s.retry, 0, 0)
	p.divide()
}

// Bytes is the size of the share.
func (s *Share) Bytes() int64 { return s.bytes.Load() }

// Wake returns when Update must be called so that the share can shrink, or the zero time.
func (s *Share) Wake() time.Time {
	if s.want == 0 {
		return time.Time{}
	}
	return s.wantedAt.Add(keepFor)
}

// Update takes the partition's demand. It takes no lock while that changes little.
func (s *Share) Update(d Demand, now time.Time) Grant {
	p, want := s.pool, int64(0)
	if d.Want > p.floor.Load() {
		want = min(roundUp(d.Want), p.total)
	}
	if want < s.want && now.Before(s.wantedAt.Add(keepFor)) {
		want = s.want
	} else {
		s.wantedAt = now
	}
	used, bytes := d.Events+d.Retries, s.bytes.Load()
	before := s.used.Swap(used)
	returning := before > bytes && used < before
	if want == s.want && !returning && d.LargeEvent+d.LargeRetry == 0 && !s.event.open() && !s.retry.open() {
		return Grant{Bytes: bytes}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	s.want = want
	grant := Grant{
		LargeEvent: p.events.update(&s.event, d.Events-bytes, d.LargeEvent),
		LargeRetry: p.retries.update(&s.retry, d.Retries-bytes/2, d.LargeRetry),
	}
	p.divide()
	grant.Bytes = s.bytes.Load()
	return grant
}

func roundUp(n int64) int64 { return 1 << bits.Len64(uint64(n-1)) }

// divide first shrinks the shares that are too large. The others grow only by what is really free, so
// they get the rest as those give it back.
func (p *Pool) divide() {
	// The floors together take a quarter at most.
	floor := max(p.total/4/roundUp(int64(max(len(p.shares), 1))), 1)
	p.floor.Store(floor)
	level, free := p.level(floor), p.total
	for _, s := range p.shares {
		s.resize(min(s.bytes.Load(), max(s.want, floor), level))
		free -= max(s.bytes.Load(), s.used.Load())
	}
	for _, s := range p.shares {
		held := max(s.bytes.Load(), s.used.Load())
		bytes := min(max(s.want, floor), level, max(held+max(free, 0), floor))
		free -= max(bytes-held, 0)
		s.resize(bytes)
	}
}

func (s *Share) resize(bytes int64) {
	if s.bytes.Swap(bytes) != bytes {
		s.wake()
	}
}

// level is the largest share that leaves every smaller want satisfied.
func (p *Pool) level(floor int64) int64 {
	left := p.total - min(p.events.lent+p.retries.lent, p.total/2)
	p.wants = p.wants[:0]
	for _, s := range p.shares {
		if s.want > floor {
			p.wants = append(p.wants, s.want)
		} else {
			left -= floor
		}
	}
	slices.Sort(p.wants)
	for i, want := range p.wants {
		if equal := left / int64(len(p.wants)-i); want > equal {
			return max(equal, floor)
		}
		left -= want
	}
	return p.total
}

package history

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// What all reading from the past may take of a process, and what one owner's may.
const (
	// A fetch is about mostFetchBytes, or one record batch.
	mostFetches, fetchesPerOwner = 16, 8
	// These bound the events of pages that are being gathered or sent. Beyond them, pages get shorter.
	mostPageBytes, pageBytesPerOwner = 96 << 20, 24 << 20
	// A page may always have this much, and is charged in steps of it.
	leastPageBytes = 256 << 10
)

// shares divides fetches, CPUs and memory among owners. An owner waits first for its own turn and then for the
// process's, so that with any number of calls it has one place in that queue.
type shares struct {
	fetches, cpus *semaphore.Weighted
	// resting is set if one CPU is more than their share. A paced reading holds it for twice the length of its turn.
	resting *semaphore.Weighted

	mu        sync.Mutex
	owners    map[string]*owner
	pageBytes int
}

type owner struct {
	name         string
	fetches, cpu *semaphore.Weighted
	// These two are guarded by shares.mu.
	users, pageBytes int
}

// newShares leaves most CPUs to delivery.
func newShares() *shares {
	quarter := int64(runtime.GOMAXPROCS(0) / 4)
	s := &shares{fetches: semaphore.NewWeighted(mostFetches), cpus: semaphore.NewWeighted(max(quarter, 1)), owners: make(map[string]*owner)}
	if quarter == 0 {
		s.resting = semaphore.NewWeighted(1)
	}
	return s
}

// join must be followed by leave.
func (s *shares) join(name string) *owner {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.owners[name]
	if o == nil {
		o = &owner{name: name, fetches: semaphore.NewWeighted(fetchesPerOwner), cpu: semaphore.NewWeighted(1)}
		s.owners[name] = o
	}
	o.users++
	return o
}

func (s *shares) leave(o *owner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.users--; o.users == 0 {
		delete(s.owners, o.name)
	}
}

func (s *shares) holdFetches(ctx context.Context, o *owner, n int64) (release func(), err error) {
	if err := o.fetches.Acquire(ctx, n); err != nil {
		return nil, err
	}
	if err := s.fetches.Acquire(ctx, n); err != nil {
		o.fetches.Release(n)
		return nil, err
	}
	return func() { s.fetches.Release(n); o.fetches.Release(n) }, nil
}

// inTurn calls work, which must be short, when the owner has a CPU.
func (s *shares) inTurn(ctx context.Context, o *owner, paced bool, work func() error) error {
	if err := o.cpu.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.cpu.Release(1)
	var worked time.Duration
	if paced && s.resting != nil {
		if err := s.resting.Acquire(ctx, 1); err != nil {
			return err
		}
		// The next turn waits for this, and not the reply of a short reading.
		defer func() { time.AfterFunc(worked, func() { s.resting.Release(1) }) }()
	}
	if err := s.cpus.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.cpus.Release(1)
	began := time.Now()
	err := work()
	worked = time.Since(began)
	return err
}

// memoryShare is what one page holds. It serves one goroutine.
type memoryShare struct {
	shares  *shares
	owner   *owner
	charged int
}

// memoryFor returns a share that must be released.
func (s *shares) memoryFor(name string) *memoryShare {
	return &memoryShare{shares: s, owner: s.join(name)}
}

// grow reports whether the page may have that size. It never waits, so a caller who does not take its
// pages makes others' pages shorter at worst.
func (m *memoryShare) grow(size int) bool {
	lacking := size - leastPageBytes - m.charged
	if lacking <= 0 {
		return true
	}
	s, more := m.shares, max(lacking, leastPageBytes)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pageBytes+more > mostPageBytes || m.owner.pageBytes+more > pageBytesPerOwner {
		return false
	}
	m.charge(more)
	return true
}

func (m *memoryShare) charge(bytes int) {
	m.charged += bytes
	m.owner.pageBytes += bytes
	m.shares.pageBytes += bytes
}

func (m *memoryShare) release() {
	m.shares.mu.Lock()
	m.charge(-m.charged)
	m.shares.mu.Unlock()
	m.shares.leave(m.owner)
}

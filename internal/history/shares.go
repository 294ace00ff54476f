package history

import (
	"context"
	"runtime"
	"sync"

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
	cpus := int64(max(1, runtime.GOMAXPROCS(0)/4))
	return &shares{fetches: semaphore.NewWeighted(mostFetches), cpus: semaphore.NewWeighted(cpus), owners: make(map[string]*owner)}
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

func holdBoth(ctx context.Context, own, common *semaphore.Weighted, n int64) (release func(), err error) {
	if err := own.Acquire(ctx, n); err != nil {
		return nil, err
	}
	if err := common.Acquire(ctx, n); err != nil {
		own.Release(n)
		return nil, err
	}
	return func() { common.Release(n); own.Release(n) }, nil
}

func (s *shares) holdFetches(ctx context.Context, o *owner, n int) (release func(), err error) {
	return holdBoth(ctx, o.fetches, s.fetches, int64(n))
}

// inTurn calls work, which must be short, when the owner has a CPU.
func (s *shares) inTurn(ctx context.Context, o *owner, work func() error) error {
	release, err := holdBoth(ctx, o.cpu, s.cpus, 1)
	if err != nil {
		return err
	}
	defer release()
	return work()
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

package ondemand

import (
	"slices"
	"sync"
)

const (
	poolBytes  = 128 << 20
	ownerBytes = 32 << 20
	// Shares grow only into half of the pool, so that large batches leave room for other jobs to begin.
	growthBytes  = poolBytes / 2
	jobsPerOwner = 8
)

// pool shares memory among the jobs, which hold a fetch and a batch for as long as their endpoints take.
// The owner that holds the least is served first. A share beyond a limit is granted alone. It is safe for concurrent use.
type pool struct {
	mu     sync.Mutex
	owners map[owner]*holding
	held   int
	asked  int
	// full means that a share waits for other owners' memory.
	full bool
}

// owner has the id only for a subscription that has no owner, and so counts as one.
type owner struct{ name, subscription string }

type holding struct {
	bytes, jobs int
	waiting     []*share
}

// share is one job's part of the pool, once granted is closed.
type share struct {
	pool    *pool
	owner   owner
	bytes   int
	order   int
	granted chan struct{}
}

func newPool() *pool { return &pool{owners: make(map[owner]*holding)} }

// ask returns a share that must be released, whether or not it is ever granted.
func (p *pool) ask(o owner, bytes int) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owners[o] == nil {
		p.owners[o] = new(holding)
	}
	p.asked++
	s := &share{pool: p, owner: o, bytes: bytes, order: p.asked, granted: make(chan struct{})}
	p.owners[o].waiting = append(p.owners[o].waiting, s)
	p.grant()
	return s
}

// grant lets nobody pass a share that does not fit yet, or a large one would wait for ever.
func (p *pool) grant() {
	for {
		h := p.next()
		if p.full = h != nil && p.held > 0 && p.held+h.waiting[0].bytes > poolBytes; h == nil || p.full {
			return
		}
		s := h.waiting[0]
		h.waiting, h.jobs, h.bytes, p.held = h.waiting[1:], h.jobs+1, h.bytes+s.bytes, p.held+s.bytes
		close(s.granted)
	}
}

// next returns the owner to serve, among those whose first waiting share is within their own limits, or nil.
func (p *pool) next() (first *holding) {
	for _, h := range p.owners {
		switch {
		case len(h.waiting) == 0, h.jobs == jobsPerOwner, h.jobs > 0 && h.bytes+h.waiting[0].bytes > ownerBytes:
		case first == nil, h.bytes < first.bytes, h.bytes == first.bytes && h.waiting[0].order < first.waiting[0].order:
			first = h
		}
	}
	return first
}

// covers reports whether the share has that many bytes, and grows it if that needs no waiting.
func (s *share) covers(bytes int) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	h, more := p.owners[s.owner], bytes-s.bytes
	if more <= 0 {
		return true
	} else if p.full || h.bytes+more > ownerBytes || p.held+more > growthBytes {
		return false
	}
	s.bytes, h.bytes, p.held = bytes, h.bytes+more, p.held+more
	return true
}

// wanted reports whether the share should be released so that others get their turn.
func (s *share) wanted() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return s.pool.full
}

func (s *share) release() {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.owners[s.owner]
	if i := slices.Index(h.waiting, s); i >= 0 {
		h.waiting = slices.Delete(h.waiting, i, i+1)
	} else {
		h.jobs, h.bytes, p.held = h.jobs-1, h.bytes-s.bytes, p.held-s.bytes
	}
	if h.jobs == 0 && len(h.waiting) == 0 {
		delete(p.owners, s.owner)
	}
	p.grant()
}

package httpwire

import (
	"sync"
	"time"
)

// idleTimeout is below the 60 s after which common load balancers drop a connection.
const idleTimeout = 50 * time.Second

// pool holds idle connections. It hands out the one used last, which is the likeliest to be open and in
// the processor's cache, and lets the others time out.
type pool struct {
	mu             sync.Mutex
	top            map[Origin]*conn
	oldest, newest *conn
	count          int
	sweeper        *time.Timer // nil unless it is set
	closed         bool
}

func (p *pool) take(origin Origin) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.top[origin]
	if c != nil {
		p.remove(c)
	}
	return c
}

// closeOldest reports whether there was a connection to close.
func (p *pool) closeOldest() bool {
	p.mu.Lock()
	c := p.oldest
	if c != nil {
		p.remove(c)
	}
	p.mu.Unlock()
	if c != nil {
		c.retire()
	}
	return c != nil
}

func (p *pool) put(c *conn, now time.Time, limit int) {
	p.mu.Lock()
	surplus := c
	if !p.closed {
		p.add(c, now)
		if surplus = nil; p.count > limit {
			surplus = p.oldest
			p.remove(surplus)
		}
	}
	p.mu.Unlock()
	if surplus != nil {
		surplus.retire()
	}
}

func (p *pool) add(c *conn, now time.Time) {
	if p.top == nil {
		p.top = map[Origin]*conn{}
	}
	c.idleSince, c.below, c.older = now, p.top[c.origin], p.newest
	if c.below != nil {
		c.below.above = c
	}
	if c.older != nil {
		c.older.newer = c
	} else {
		p.oldest = c
	}
	p.top[c.origin], p.newest = c, c
	p.count++
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleTimeout, p.sweep)
	}
}

func (p *pool) remove(c *conn) {
	switch {
	case c.above != nil:
		c.above.below = c.below
	case c.below != nil:
		p.top[c.origin] = c.below
	default:
		delete(p.top, c.origin)
	}
	if c.below != nil {
		c.below.above = c.above
	}
	if c.older != nil {
		c.older.newer = c.newer
	} else {
		p.oldest = c.newer
	}
	if c.newer != nil {
		c.newer.older = c.older
	} else {
		p.newest = c.older
	}
	c.above, c.below, c.older, c.newer = nil, nil, nil, nil
	p.count--
}

// sweep closes the connections that have been idle for too long, or all of a closed pool.
func (p *pool) sweep() {
	var expired []*conn
	p.mu.Lock()
	for c := p.oldest; c != nil && (p.closed || time.Since(c.idleSince) >= idleTimeout); c = p.oldest {
		p.remove(c)
		expired = append(expired, c)
	}
	if p.sweeper != nil {
		p.sweeper.Stop()
		p.sweeper = nil
	}
	if p.oldest != nil {
		p.sweeper = time.AfterFunc(max(idleTimeout-time.Since(p.oldest.idleSince), time.Second), p.sweep)
	}
	p.mu.Unlock()
	for _, c := range expired {
		c.retire()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sweep()
}

package logio

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// account shares the memory for decompressing among decoders, in the order in which they ask.
// The decoder that has held some for longest always gets what it asks, so every batch can be read
// and no two wait for each other. The limit is thus passed by one decoder's need at most.
type account struct {
	limit int64
	held  atomic.Int64
	// short is set while a decoder waits.
	short atomic.Bool

	mu               sync.Mutex
	holders, waiters []*claim
}

// claim is one decoder's part of an account. With no account, it gets whatever it asks.
type claim struct {
	account *account
	wake    func()
	// known is what the decoder knows that it has. Only the decoder touches it and open.
	known int64
	open  bool

	bytes, wanted int64
	since         time.Time
}

// reserve raises the claim to n bytes. If it reports false, wake is called once they are there.
func (c *claim) reserve(n int64) bool {
	a := c.account
	if a == nil || n <= c.known {
		c.known = max(c.known, n)
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	c.open = true
	if n > c.bytes {
		if c.wanted == 0 {
			a.waiters, c.since = append(a.waiters, c), time.Now()
		}
		c.wanted = n
		a.serve(c)
	}
	c.known = c.bytes
	return n <= c.known
}

// shrink lowers the claim to n bytes, and ends its wait.
func (c *claim) shrink(n int64) {
	a := c.account
	if a == nil || !c.open || (n > 0 && n >= c.known) {
		c.known = min(c.known, n)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held.Add(n - c.bytes)
	c.bytes, c.known, c.wanted, c.open = n, n, 0, n > 0
	a.waiters = without(a.waiters, c)
	if n == 0 {
		a.holders = without(a.holders, c)
	}
	a.serve(c)
}

// waitingSince is zero unless the claim waits. It may be called from any goroutine.
func (c *claim) waitingSince() time.Time {
	c.account.mu.Lock()
	defer c.account.mu.Unlock()
	if c.wanted == 0 {
		return time.Time{}
	}
	return c.since
}

// serve grants what it can. The caller needs no waking.
func (a *account) serve(caller *claim) {
	for len(a.waiters) > 0 {
		c := a.waiters[0]
		if len(a.holders) > 0 && a.holders[0].wanted > 0 {
			c = a.holders[0]
		} else if len(a.holders) > 0 && a.held.Load()+c.wanted-c.bytes > a.limit {
			break
		}
		if c.bytes == 0 {
			a.holders = append(a.holders, c)
		}
		a.held.Add(c.wanted - c.bytes)
		c.bytes, c.wanted, a.waiters = c.wanted, 0, without(a.waiters, c)
		if c != caller {
			c.wake()
		}
	}
	a.short.Store(len(a.waiters) > 0)
}

func without(claims []*claim, c *claim) []*claim {
	if at := slices.Index(claims, c); at >= 0 {
		return slices.Delete(claims, at, at+1)
	}
	return claims
}

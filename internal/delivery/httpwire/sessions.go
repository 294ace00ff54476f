package httpwire

import (
	"container/list"
	"crypto/tls"
	"sync"
)

// maxSessions bounds the cache. A session keeps its server's certificates alive.
const maxSessions = 4096

// sessionCache holds the last TLS session of the origins used last. The cache of crypto/tls goes by host
// name alone, and so would mix up the ports of one host.
type sessionCache struct {
	mu       sync.Mutex
	byOrigin map[Origin]*list.Element
	recent   list.List // of session, the newest first
}

type session struct {
	origin Origin
	state  *tls.ClientSessionState
}

func (c *sessionCache) get(origin Origin) *tls.ClientSessionState {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byOrigin[origin]
	if e == nil {
		return nil
	}
	c.recent.MoveToFront(e)
	return e.Value.(session).state
}

// put forgets the origin's session if state is nil.
func (c *sessionCache) put(origin Origin, state *tls.ClientSessionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byOrigin[origin]; e != nil {
		c.remove(e)
	}
	if state == nil {
		return
	}
	if c.byOrigin == nil {
		c.byOrigin = map[Origin]*list.Element{}
	}
	c.byOrigin[origin] = c.recent.PushFront(session{origin, state})
	if c.recent.Len() > maxSessions {
		c.remove(c.recent.Back())
	}
}

func (c *sessionCache) remove(e *list.Element) {
	delete(c.byOrigin, c.recent.Remove(e).(session).origin)
}

// sessionOf is the cache as one connection sees it.
type sessionOf struct {
	cache           *sessionCache
	origin          Origin
	resume, offered bool
}

func (s *sessionOf) Get(string) (*tls.ClientSessionState, bool) {
	if !s.resume {
		return nil, false
	}
	state := s.cache.get(s.origin)
	s.offered = state != nil
	return state, s.offered
}

func (s *sessionOf) Put(_ string, state *tls.ClientSessionState) { s.cache.put(s.origin, state) }

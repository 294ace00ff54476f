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
	mu     sync.Mutex
	byKey  map[sessionKey]*list.Element
	recent list.List // of session, the newest first
}

// sessionKey stands for an Origin without keeping its identity, and so a private key, in memory.
type sessionKey struct {
	address  string
	identity uint64
}

func (o Origin) sessionKey() sessionKey {
	if o.identity == nil {
		return sessionKey{address: o.address}
	}
	return sessionKey{o.address, o.identity.serial}
}

type session struct {
	key   sessionKey
	state *tls.ClientSessionState
}

func (c *sessionCache) get(key sessionKey) *tls.ClientSessionState {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.byKey[key]
	if e == nil {
		return nil
	}
	c.recent.MoveToFront(e)
	return e.Value.(session).state
}

// put forgets the origin's session if state is nil.
func (c *sessionCache) put(key sessionKey, state *tls.ClientSessionState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.byKey[key]; e != nil {
		c.remove(e)
	}
	if state == nil {
		return
	}
	if c.byKey == nil {
		c.byKey = map[sessionKey]*list.Element{}
	}
	c.byKey[key] = c.recent.PushFront(session{key, state})
	if c.recent.Len() > maxSessions {
		c.remove(c.recent.Back())
	}
}

func (c *sessionCache) remove(e *list.Element) {
	delete(c.byKey, c.recent.Remove(e).(session).key)
}

// sessionOf is the cache as one connection sees it.
type sessionOf struct {
	cache           *sessionCache
	key             sessionKey
	resume, offered bool
}

func (s *sessionOf) Get(string) (*tls.ClientSessionState, bool) {
	if !s.resume {
		return nil, false
	}
	state := s.cache.get(s.key)
	s.offered = state != nil
	return state, s.offered
}

func (s *sessionOf) Put(_ string, state *tls.ClientSessionState) { s.cache.put(s.key, state) }

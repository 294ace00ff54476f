package filter

import (
	"crypto/sha256"

	"github.com/eep-stream/eep-stream/internal/slab"
)

// A sharedScope is filed once, like any rule, for all the selectors that have it. They are filed under a root bucket
// of its own, which an event reaches only by passing the scope in full. So whatever they ask for, and however many
// they are, an event outside the scope is checked against the scope at most.
type sharedScope struct {
	filed
	selectors int32
}

type scopeKey [sha256.Size]byte

func keyOfScope(r *rule) scopeKey { return sha256.Sum256(r.appendIdentity(make([]byte, 0, 256))) }

// holdScope returns the entry of a scope, and files it if no selector has it yet.
func (x *Index) holdScope(r *rule) slab.ID {
	key := keyOfScope(r)
	s, ok := x.scopes[key]
	if !ok {
		s.filed = x.add(entry{id: int64(x.tree.buckets.Add(bucket{})), rule: r.bind(x.paths), isScope: true})
	}
	s.selectors++
	x.scopes[key] = s
	return s.entry
}

// releaseScope undoes one holdScope, after the selector's own entry has been removed.
func (x *Index) releaseScope(at slab.ID) {
	e := x.entries.At(at)
	key := keyOfScope(&e.rule.rule)
	s := x.scopes[key]
	if s.selectors--; s.selectors > 0 {
		x.scopes[key] = s
		return
	}
	x.tree.buckets.Remove(e.root())
	x.remove(s.filed)
	delete(x.scopes, key)
}

// rootOf returns the bucket that the selectors of a scope, or of none, are filed under.
func (x *Index) rootOf(scope slab.ID) slab.ID {
	if scope == 0 {
		return rootBucket
	}
	return x.entries.At(scope).root()
}

// root is only for the entry of a scope.
func (e *entry) root() slab.ID { return slab.ID(e.id) }

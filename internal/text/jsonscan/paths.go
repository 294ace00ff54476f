package jsonscan

import (
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/slab"
)

// PathID names a registered path. Zero is the document itself. The ID of a removed path is used again.
type PathID = slab.ID

// Paths is the set of paths that a scan picks out, as a tree of segments.
type Paths struct {
	nodes slab.Slab[node]
	sieve sieve
}

// Up to this many children are searched in turn, which beats hashing the key.
const fewChildren = 8

type node struct {
	segment string
	parent  PathID
	depth   int32
	// uses counts the registrations of this path and of those below it.
	uses int32
	// indexes counts the children that may be array indexes.
	indexes int32
	// each is the child with the segment *, if there is one.
	each PathID
	// plural is set at and below such a child.
	plural bool
	keys   keySet
	few    []child
	many   map[string]PathID // takes over from few
}

type child struct {
	segment string
	id      PathID
}

// keySet is a one-word Bloom filter of keys. It turns away most keys that no path names.
type keySet uint64

func keyBit(first byte, length int) keySet { return 1 << ((uint(first) + 5*uint(length)) % 64) }

// NewPaths returns an empty set.
func NewPaths() *Paths { return &Paths{nodes: slab.New[node]()} }

// Len counts the distinct paths, with the containers on the way to them.
func (p *Paths) Len() int { return p.nodes.Len() }

// Add registers a path of non-empty segments joined by dots. A segment that is a decimal number without
// leading zeros also indexes an array, and the segment * is also each element of one. Each Add is undone by one Remove.
func (p *Paths) Add(path string) PathID {
	var id PathID
	depth := int32(-1)
	for segment := range strings.SplitSeq(path, ".") {
		parent := id
		depth++
		if id = p.nodes.At(parent).child([]byte(segment)); id == 0 {
			segment = strings.Clone(segment)
			id = p.nodes.Add(node{segment: segment, parent: parent, depth: depth, plural: segment == eachSegment || p.nodes.At(parent).plural})
			p.sieve.count(id, p.nodes.At(id), +1)
			p.nodes.At(parent).link(child{segment, id})
		}
		p.nodes.At(id).uses++
	}
	return id
}

// Remove undoes one Add.
func (p *Paths) Remove(id PathID) {
	for id != 0 {
		n := p.nodes.At(id)
		parent := n.parent
		if n.uses--; n.uses == 0 {
			p.nodes.At(parent).unlink(n.segment)
			p.sieve.count(id, n, -1)
			p.nodes.Remove(id)
		}
		id = parent
	}
}

func (n *node) child(key []byte) PathID {
	if n.many != nil {
		return n.many[string(key)]
	}
	for _, c := range n.few {
		if c.segment == string(key) {
			return c.id
		}
	}
	return 0
}

func (n *node) link(c child) {
	n.keys |= keyBit(c.segment[0], len(c.segment))
	if mayBeIndex(c.segment) {
		n.indexes++
	}
	if c.segment == eachSegment {
		n.each = c.id
	}
	if len(n.few) == fewChildren {
		n.many = make(map[string]PathID)
		for _, sibling := range n.few {
			n.many[sibling.segment] = sibling.id
		}
		n.few = nil
	}
	if n.many != nil {
		n.many[c.segment] = c.id
	} else {
		n.few = append(n.few, c)
	}
}

func (n *node) unlink(segment string) {
	if mayBeIndex(segment) {
		n.indexes--
	}
	if segment == eachSegment {
		n.each = 0
	}
	// Among many children a stale bit in keys stays: it only costs a look-up, and clearing it would mean
	// visiting them all.
	if delete(n.many, segment); len(n.many) > 0 {
		return
	}
	n.many, n.keys = nil, 0
	n.few = slices.DeleteFunc(n.few, func(c child) bool { return c.segment == segment })
	for _, c := range n.few {
		n.keys |= keyBit(c.segment[0], len(c.segment))
	}
}

func mayBeIndex(segment string) bool { return segment[0]-'0' <= 9 }

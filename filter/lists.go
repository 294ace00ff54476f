package filter

import (
	"math/bits"

	"github.com/eep-stream/eep-stream/internal/slab"
)

// An "in" with more values than this is one term, and its values are kept in lists. A bucket for each
// would cost over ten times the value's text.
const longList = 64

// lists finds the long lists that hold a value, at 10 to 20 bytes for each value. It keeps only 32 bits of a
// hash, so it may name a list that lacks the value; every candidate is checked in full.
type lists struct {
	all slab.Slab[list]
	// holders has, by listKey, the one list with that value or, negated, the first of a chain of groups.
	holders map[uint32]slab.ID
	groups  slab.Slab[listGroup]
}

// list is one check of one entry.
type list struct {
	entry slab.ID
	check uint8
}

// listGroup has a bit for each of 64 lists with consecutive ids. So a value that thousands of lists hold
// has a short chain, which is quick to take one of them out of.
type listGroup struct {
	members     uint64
	first, next slab.ID
}

const groupSize = 64

func newLists() lists {
	return lists{all: slab.New[list](), holders: make(map[uint32]slab.ID), groups: slab.New[listGroup]()}
}

func (h hasher) listKey(field slab.ID, v value) uint32 {
	return uint32(keyOf(field, h.hash(byEquality, v)))
}

func placeInGroup(id slab.ID) (first slab.ID, bit uint64) {
	return id - id%groupSize, 1 << (id % groupSize)
}

// add says that a list has a value. Saying so twice, as when two of its values collide, does no harm.
func (l *lists) add(key uint32, id slab.ID) {
	head := l.holders[key]
	switch {
	case head == 0 || head == id:
		l.holders[key] = id
		return
	case head > 0:
		first, bit := placeInGroup(head)
		head = -l.groups.Add(listGroup{members: bit, first: first})
		l.holders[key] = head
	}
	first, bit := placeInGroup(id)
	for at := -head; at != 0; at = l.groups.At(at).next {
		if g := l.groups.At(at); g.first == first {
			g.members |= bit
			return
		}
	}
	l.holders[key] = -l.groups.Add(listGroup{members: bit, first: first, next: -head})
}

// remove undoes any number of adds.
func (l *lists) remove(key uint32, id slab.ID) {
	head := l.holders[key]
	if head == id {
		delete(l.holders, key)
	}
	first, bit := placeInGroup(id)
	for previous, at := slab.ID(0), -head; at > 0; previous, at = at, l.groups.At(at).next {
		g := l.groups.At(at)
		if g.first != first {
			continue
		}
		if g.members &^= bit; g.members != 0 {
			return
		}
		switch {
		case previous != 0:
			l.groups.At(previous).next = g.next
		case g.next != 0:
			l.holders[key] = -g.next
		default:
			delete(l.holders, key)
		}
		l.groups.Remove(at)
		return
	}
}

// appendEntries appends the entry of each list that has the value.
func (l *lists) appendEntries(entries []slab.ID, key uint32) []slab.ID {
	head := l.holders[key]
	if head > 0 {
		return append(entries, l.all.At(head).entry)
	}
	for at := -head; at != 0; at = l.groups.At(at).next {
		g := l.groups.At(at)
		for members := g.members; members != 0; members &= members - 1 {
			entries = append(entries, l.all.At(g.first+slab.ID(bits.TrailingZeros64(members))).entry)
		}
	}
	return entries
}

// addList files the values of an entry's check under a field.
func (x *Index) addList(at, field slab.ID, c check) slab.ID {
	id := x.lists.all.Add(list{entry: at, check: uint8(c.number())})
	for i := range c.count() {
		x.lists.add(x.hasher.listKey(field, c.operand(i)), id)
	}
	return id
}

func (x *Index) removeList(id, field slab.ID) {
	l := *x.lists.all.At(id)
	if x.lists.all.Remove(id); x.lists.all.Len() == 0 {
		x.lists = newLists() // a map gives no memory back
		return
	}
	for c := range x.entries.At(l.entry).rule.code.checks {
		if c.number() != int(l.check) {
			continue
		}
		for i := range c.count() {
			x.lists.remove(x.hasher.listKey(field, c.operand(i)), id)
		}
	}
}

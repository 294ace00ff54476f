package filter

import (
	"hash/maphash"
	"slices"

	"github.com/eep-stream/eep-stream/internal/slab"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// A term is something that can be looked up from an event's value at one path: that it equals this, starts
// with that, lies in this interval. A clause is a list of terms of which one must hold for a rule to pass.
type term struct {
	path  jsonscan.PathID
	probe probe
	// hash is of the probe and the operand. Two terms that collide only share a bucket, since every
	// candidate is checked in full.
	hash   uint64
	bounds interval
	// end is the endOf a prefix.
	end uint64
	// list is the check of a term byList.
	list check
}

type clause struct {
	terms []term
	// cost estimates how many other rules an event that meets this clause would turn up.
	cost int
}

// A probe is one way to look a value up.
type probe struct {
	method method
	// length is how many bytes byPrefix and byFamily take.
	length uint16
}

type method byte

const (
	byEquality method = iota
	byPresence
	byInterval
	byPrefix
	byFamily
	byList
)

// A prefix is filed under at most this many bytes. A value is hashed once for each length in use,
// so this bounds what the filters on one path can make an event cost.
const maxProbeLength = 256

// hasher has a random seed, so that nobody can choose values that collide.
type hasher struct{ seed maphash.Seed }

func (h hasher) hash(m method, v value) uint64 {
	return maphash.Bytes(h.seed, v.bytes) + uint64(m)<<8 + uint64(v.kind)
}

// keyOf spreads the hashes that belong to one field, or to one path, apart from those of all others.
func keyOf(owner slab.ID, hash uint64) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return uint64(owner)*goldenRatio + hash
}

// clauses lists what a rule can be filed under. A negation gives no clause: nearly every event meets it.
// The result is valid until the next call.
func (x *Index) clauses(r *boundRule) []clause {
	h, terms, clauses := x.hasher, x.scratch.terms[:0], x.scratch.clauses[:0]
	// add makes a clause of the terms that are new in longer.
	add := func(longer []term) { terms, clauses = longer, append(clauses, clause{terms: longer[len(terms):]}) }
	if r.extended || r.code.hasNew() {
		return nil
	}
	var ranges []term
	for c := range r.required().checks {
		switch c.op() {
		case opNotIn:
		case opGreater, opLess:
			ranges = narrow(ranges, c, r.path(c))
		default:
			add(h.appendTerms(terms, c, r.path(c)))
		}
	}
	for _, t := range ranges {
		add(append(terms, h.intervalTerm(t.path, t.bounds)))
	}
	if longer, ok := h.appendUnion(terms, r); ok {
		add(longer)
	}
	if r.gate != nil && len(r.gate.types) > 0 {
		add(h.appendTerms(terms, check(r.gate.types), typePath))
	}
	x.scratch.terms, x.scratch.clauses = terms, clauses
	return clauses
}

func (c clause) hasList() bool {
	return slices.ContainsFunc(c.terms, func(t term) bool { return t.list != nil })
}

// narrow joins the bounds that an "all" puts on one path into one interval.
func narrow(ranges []term, c check, path jsonscan.PathID) []term {
	i := slices.IndexFunc(ranges, func(t term) bool { return t.path == path })
	if i < 0 {
		return append(ranges, term{path: path, bounds: c.interval()})
	}
	ranges[i].bounds = ranges[i].bounds.intersect(c.interval())
	return ranges
}

func (c check) interval() interval {
	bound := decodeNumber(c.operand(0).bytes)
	if c.op() == opGreater {
		return interval{bound, aboveAll}
	}
	return interval{belowAll, bound}
}

// appendUnion makes one clause of the conditions of an "any", unless one of them is a negation.
func (h hasher) appendUnion(terms []term, r *boundRule) (_ []term, ok bool) {
	for c := range r.alternatives().checks {
		if c.op() == opNotIn {
			return nil, false
		}
		terms = h.appendTerms(terms, c, r.path(c))
	}
	return terms, len(r.alternatives()) > 0
}

func (h hasher) appendTerms(terms []term, c check, path jsonscan.PathID) []term {
	switch c.op() {
	case opExists:
		return append(terms, term{path: path, probe: probe{method: byPresence}, hash: h.hash(byPresence, value{})})
	case opGreater, opLess:
		return append(terms, h.intervalTerm(path, c.interval()))
	default:
		if c.op() == opIn && c.count() > longList {
			return append(terms, term{path: path, probe: probe{method: byList}, hash: h.hash(byList, value{}), list: c})
		}
		terms = slices.Grow(terms, c.count())
		for i := range c.count() {
			terms = append(terms, h.operandTerm(path, c.op(), c.operand(i)))
		}
		return terms
	}
}

func (h hasher) operandTerm(path jsonscan.PathID, op operator, v value) term {
	if op != opPrefix && v.kind != kindFamily {
		return term{path: path, probe: probe{method: byEquality}, hash: h.hash(byEquality, v)}
	}
	m, length := byPrefix, min(len(v.bytes), maxProbeLength)
	if v.kind == kindFamily && length == len(v.bytes) {
		m = byFamily
	}
	prefix := v.bytes[:length]
	return term{path: path, probe: probe{m, uint16(length)}, hash: h.hash(m, value{kindString, prefix}), end: endOf(prefix)}
}

// popularityKey stands for a term among those of all rules under a root. A list goes by its middle value, which
// tells lists that have nothing in common from copies of one list.
func (h hasher) popularityKey(root slab.ID, t *term) uint64 {
	hash := t.hash
	if t.list != nil {
		hash = h.hash(byList, t.list.operand(t.list.count()/2))
	}
	return keyOf(t.path, hash) + uint64(root)<<32
}

// endOf is one bit that stands for a prefix's last byte.
func endOf(prefix []byte) uint64 {
	if len(prefix) == 0 {
		return 1
	}
	return 1 << (prefix[len(prefix)-1] % 64)
}

func (h hasher) intervalTerm(path jsonscan.PathID, bounds interval) term {
	var encoded [2 * numberSize]byte
	hash := h.hash(byInterval, value{kindNumber, bounds.high.appendTo(bounds.low.appendTo(encoded[:0]))})
	return term{path: path, probe: probe{method: byInterval}, hash: hash, bounds: bounds}
}

func (p program) hasNew() bool {
	for c := range p.checks {
		if c.op() > opTypes {
			return true
		}
	}
	return false
}

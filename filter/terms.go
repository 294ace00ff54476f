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
	// plural is set if the path has the segment *.
	plural bool
	// hash is of the probe and the operand. Two terms that collide only share a bucket, since every
	// candidate is checked in full.
	hash   uint64
	bounds interval
	// end is the endOf a prefix, the startOf a suffix or the endsOf an infix.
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
	// length is how many bytes byPrefix, byFamily, bySuffix and byInfix take.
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
	bySuffix
	byInfix
)

// A prefix or a suffix is filed under at most this many bytes. A value is hashed once for each length in use,
// so this bounds what the filters on one path can make an event cost.
const maxProbeLength = 256

// The operand of contains is filed under at most this many bytes, since it is looked up at every place in a value.
const maxInfixLength = 32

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

// branches yields each list of clauses that a rule is filed by, which is valid until the next. There is only one,
// unless the rule is an "any" with an "all" in it. Each alternative is then filed as if it were a rule of its own.
func (x *Index) branches(r *boundRule, yield func([]clause)) {
	split := false
	for g := range r.alternatives().groups {
		split = split || !g.isChoice() && check(g).size() < len(g)
	}
	if !split {
		yield(x.clauses(r, nil, r.alternatives()))
		return
	}
	for g := range r.alternatives().groups {
		yield(x.clauses(r, program(g), nil))
	}
}

// clauses lists what a rule can be filed under, if besides its required checks all groups of also must hold, and
// one check of choice. A negation gives no clause: nearly every event meets it.
func (x *Index) clauses(r *boundRule, also, choice program) []clause {
	h, terms, clauses := x.hasher, x.scratch.terms[:0], x.scratch.clauses[:0]
	// add makes a clause of the terms that are new in longer.
	add := func(longer []term) { terms, clauses = longer, append(clauses, clause{terms: longer[len(terms):]}) }
	addChoice := func(p program) {
		if longer, ok := h.appendUnion(terms, r, p); ok {
			add(longer)
		}
	}
	var ranges []term
	for _, p := range [...]program{r.required(), also} {
		for g := range p.groups {
			if g.isChoice() {
				addChoice(program(g))
				continue
			}
			for c := range g.checks {
				switch {
				case c.op() == opNotIn:
				// Behind a *, one value may pass one bound and another the other.
				case c.op().isBound() && !c.plural():
					ranges = narrow(ranges, c, r.path(c))
				default:
					add(h.appendTerms(terms, c, r.path(c)))
				}
			}
		}
	}
	for _, t := range ranges {
		add(append(terms, h.intervalTerm(t.path, t.bounds)))
	}
	addChoice(choice)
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

// interval moves a bound that is included to the next number beyond it, for which rest always has room.
func (c check) interval() interval {
	bound := decodeNumber(c.operand(0).bytes)
	switch c.op() {
	case opGreater:
		return interval{bound, aboveAll}
	case opAtLeast:
		return interval{number{bound.nearest, bound.rest - 1}, aboveAll}
	case opAtMost:
		return interval{belowAll, number{bound.nearest, bound.rest + 1}}
	default:
		return interval{belowAll, bound}
	}
}

// appendUnion makes one clause of checks of which one must hold, unless one of them is a negation.
func (h hasher) appendUnion(terms []term, r *boundRule, choice program) (_ []term, ok bool) {
	for c := range choice.checks {
		if c.op() == opNotIn {
			return nil, false
		}
		terms = h.appendTerms(terms, c, r.path(c))
	}
	return terms, len(choice) > 0
}

func (h hasher) appendTerms(terms []term, c check, path jsonscan.PathID) []term {
	first := len(terms)
	switch op := c.op(); {
	case op == opExists:
		terms = append(terms, term{path: path, probe: probe{method: byPresence}, hash: h.hash(byPresence, value{})})
	case op.isBound():
		terms = append(terms, h.intervalTerm(path, c.interval()))
	case op == opIn && c.count() > longList:
		terms = append(terms, term{path: path, probe: probe{method: byList}, hash: h.hash(byList, value{}), list: c})
	default:
		terms = slices.Grow(terms, c.count())
		for i := range c.count() {
			terms = append(terms, h.operandTerm(path, op, c.operand(i)))
		}
	}
	for i := first; i < len(terms); i++ {
		terms[i].plural = c.plural()
	}
	return terms
}

func (h hasher) operandTerm(path jsonscan.PathID, op operator, v value) term {
	if !op.testsText() && v.kind != kindFamily {
		return term{path: path, probe: probe{method: byEquality}, hash: h.hash(byEquality, v)}
	}
	m, part := byPrefix, v.bytes[:min(len(v.bytes), maxProbeLength)]
	end := endOf(part)
	switch {
	case len(part) == 0: // every string starts with it
	case v.kind == kindFamily && len(part) == len(v.bytes):
		m = byFamily
	case op == opSuffix:
		m, part = bySuffix, lastBytes(v.bytes, maxProbeLength)
		end = startOf(part)
	case op == opContains:
		m, part = byInfix, lastBytes(v.bytes, maxInfixLength)
		end = endsOf(part)
	}
	return term{path: path, probe: probe{m, uint16(len(part))}, hash: h.hash(m, value{kindString, part}), end: end}
}

func lastBytes(text []byte, most int) []byte { return text[max(0, len(text)-most):] }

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

// startOf is two bits that stand for a suffix's first two bytes.
func startOf(suffix []byte) uint64 {
	return 1<<(suffix[0]%32) | 1<<(32+suffix[min(1, len(suffix)-1)]%32)
}

// endsOf is one bit that stands for a text's first and last byte.
func endsOf(text []byte) uint64 { return 1 << ((5*text[0] + text[len(text)-1]) % 64) }

func (h hasher) intervalTerm(path jsonscan.PathID, bounds interval) term {
	var encoded [2 * numberSize]byte
	hash := h.hash(byInterval, value{kindNumber, bounds.high.appendTo(bounds.low.appendTo(encoded[:0]))})
	return term{path: path, probe: probe{method: byInterval}, hash: hash, bounds: bounds}
}

package filter

import (
	"math"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Work is counted in units of about a nanosecond.
const (
	workPerValue  = 16
	workPerLookUp = 32
	// bytesPerWork is for searching a text for one byte.
	bytesPerWork = 16
	// workPerRewalkedByte is for reading a document again, since the scan could not record all of its values.
	workPerRewalkedByte = 4
	// workPerSurveyed is for an operand that a survey takes up: less if rules share it, more if not.
	workPerSurveyed = 128
)

// keptElementBytes is the most of scan.element that outlasts an event.
const keptElementBytes = 64 << 10

// allowanceFor is about what matchInBulk would cost with short operands. A search that has spent as much gives way
// to it, so an event's cost follows the sum of its size and the index's, and not their product.
func allowanceFor(eventBytes, selectors int) int {
	return int(min(64<<10+32*int64(eventBytes)+512*int64(selectors), math.MaxInt))
}

// costly reports whether the check's work grows with the event, and not only with its operands.
func (c check) costly() bool { return c.plural() || c.op() == opContains }

// A judge says whether one of a rule's checks holds.
type judge func(*boundRule, check) bool

// passesBy runs any rule.
func (s *scan) passesBy(r *boundRule, holds judge) bool {
	if !r.gate.admits(s.value(typePath).bytes) {
		return false
	}
	for g := range r.required().groups {
		if !g.holdsBy(r, holds) {
			return false
		}
	}
	for g := range r.alternatives().groups {
		if g.holdsBy(r, holds) {
			return true
		}
	}
	return !r.matchAny
}

func (g group) holdsBy(r *boundRule, holds judge) bool {
	decisive := g.isChoice()
	for c := range g.checks {
		if holds(r, c) == decisive {
			return decisive
		}
	}
	return !decisive
}

// holds is the judge that looks at the event for each check anew.
func (s *scan) holds(r *boundRule, c check) bool {
	if !c.costly() {
		return c.holds(s.value(r.path(c)))
	}
	// A negation must hold for every value, and any other check for one.
	negation := c.op() == opNotIn
	held := negation
	s.eachValue(r.path(c), c.plural(), func(v value) bool {
		s.allowance -= c.workOn(v)
		held = c.holds(v)
		return held == negation
	})
	return held
}

func (c check) workOn(v value) int {
	if c.op() == opContains {
		return len(v.bytes)
	}
	return min(len(v.bytes), c.size())
}

// workAlone is about the most that holds spends on a costly check at a path.
func (s *scan) workAlone(path jsonscan.PathID, plural bool) int64 {
	switch {
	case !plural:
		return int64(len(s.text(path)) / 2)
	case s.scanner.Overflowed():
		return workPerValue * int64(len(s.envelope))
	default:
		return int64(workPerValue*len(s.scanner.Found()) + len(s.envelope)/2)
	}
}

// eachValue yields the values at a path while the allowance lasts. Each is valid until the next, so calls must not nest.
func (s *scan) eachValue(path jsonscan.PathID, plural bool, yield func(value) bool) {
	if s.allowance < 0 {
		return
	}
	if !plural {
		if v := s.value(path); v.kind != kindAbsent {
			yield(v)
		}
		return
	}
	if s.scanner.Overflowed() {
		s.allowance -= workPerRewalkedByte * len(s.envelope)
	}
	for text := range s.scanner.Each(s.envelope, path) {
		v := s.elementValue(text)
		if s.allowance -= workPerValue + len(s.element) + len(text)/bytesPerWork; s.allowance < 0 || !yield(v) {
			return
		}
	}
}

func (s *scan) elementValue(text []byte) (v value) {
	v, s.element = canonical(text, s.element[:0])
	return v
}

package filter

import (
	"maps"
	"math"

	"github.com/eep-stream/eep-stream/internal/slab"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// A survey takes rules until it has this many operands to look for, at some 50 bytes each. A long one counts as several.
const surveySize = 1 << 17

// matchInBulk is for an event whose arrays or strings are too long to go through for each candidate. It gathers the
// costly checks of many rules, and goes through the event once for them all. It needs no tree, and no memory for a
// whole array. price is the work of taking up one operand.
func (m *Matcher) matchInBulk(ids []int64, price int) {
	m.matches = m.matches[:0]
	b := &survey{Matcher: m, price: price, inScope: map[slab.ID]bool{0: true}, paths: make(map[jsonscan.PathID]*findings)}
	// Scopes go first, so that the filters behind one that fails cost the event nothing.
	b.eachEntry(ids, func(at slab.ID) {
		scope := m.index.entries.At(at).scope
		if _, known := b.inScope[scope]; !known {
			b.inScope[scope] = false
			b.add(scope)
		}
	})
	b.finish()
	b.eachEntry(ids, func(at slab.ID) {
		if b.inScope[m.index.entries.At(at).scope] {
			b.add(at)
		}
	})
	b.finish()
}

// A survey answers the costly checks of some entries.
type survey struct {
	*Matcher
	price int
	// inScope says of each scope whether the event is known to pass it.
	inScope map[slab.ID]bool
	entries []slab.ID
	paths   map[jsonscan.PathID]*findings
	size    int
}

// eachEntry yields the entries of the selectors with these ids, or with none of all.
func (b *survey) eachEntry(ids []int64, yield func(slab.ID)) {
	for _, id := range ids {
		if f, ok := b.index.entryByID[id]; ok {
			yield(f.entry)
		}
	}
	if len(ids) == 0 {
		for _, f := range b.index.entryByID {
			yield(f.entry)
		}
	}
}

func (b *survey) add(at slab.ID) {
	if b.ask(&b.index.entries.At(at).rule) {
		b.entries = append(b.entries, at)
	}
	if b.size >= surveySize {
		b.finish()
	}
}

// takes reports whether taking a check up is less work than going through the event for it alone.
func (b *survey) takes(r *boundRule, c check) bool {
	return c.costly() && int64(c.count())*int64(b.price) <= b.scan.workAlone(r.path(c), c.plural())
}

// ask takes up a rule's costly checks, unless it would fail even if they all held.
func (b *survey) ask(r *boundRule) (mayPass bool) {
	if !b.scan.passesBy(r, func(r *boundRule, c check) bool { return c.costly() || b.scan.holds(r, c) }) {
		return false
	}
	for c := range r.code.checks {
		if !b.takes(r, c) {
			continue
		}
		f := b.paths[r.path(c)]
		if f == nil {
			f = &findings{plural: c.plural(), numbers: noNumbers}
			b.paths[r.path(c)] = f
			b.size += findingsSize
		}
		b.size += f.ask(c)
	}
	return true
}

// finish reads the event, notes the entries that pass, and leaves the survey empty.
func (b *survey) finish() {
	plural := false
	for path, f := range b.paths {
		if plural = plural || f.plural; !f.plural {
			f.see(b.scan.value(path))
		}
	}
	if plural {
		b.scan.scanner.VisitPlural(b.scan.envelope, maps.Keys(b.paths), func(path jsonscan.PathID, text []byte) {
			if f := b.paths[path]; f != nil {
				f.see(b.scan.elementValue(text))
			}
		})
	}
	for _, f := range b.paths {
		f.texts.flush()
	}
	if len(b.paths) > 0 {
		b.surveys++
	}

	for _, at := range b.entries {
		switch e := b.index.entries.At(at); {
		case !b.scan.passesBy(&e.rule, b.holds):
		case e.isScope:
			b.inScope[at] = true
		default:
			b.matches = append(b.matches, e.id)
		}
	}
	clear(b.paths)
	b.entries, b.size = b.entries[:0], 0
}

func (b *survey) holds(r *boundRule, c check) bool {
	if b.takes(r, c) {
		return b.paths[r.path(c)].answer(c)
	}
	b.scan.allowance = math.MaxInt // takes has bounded the work
	return b.scan.holds(r, c)
}

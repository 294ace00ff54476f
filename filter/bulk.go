package filter

import (
	"github.com/eep-stream/eep-stream/internal/slab"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// A survey takes rules until it has this many operands and bytes of text to look for, at some 50 bytes each.
const surveySize = 1 << 17

// matchInBulk is for an event whose arrays or strings are too long to go through for each candidate. It gathers the
// costly checks of many rules, and goes through the event once for them all. It needs no tree, and no memory for the
// event's values.
func (m *Matcher) matchInBulk(ids []int64) {
	m.matches = m.matches[:0]
	b := newSurvey(m)
	for _, id := range ids {
		if f, ok := m.index.entryByID[id]; ok {
			b.add(f.entry)
		}
	}
	if len(ids) == 0 {
		for _, f := range m.index.entryByID {
			b.add(f.entry)
		}
	}
	b.finish()
}

// A survey answers the costly checks of some entries.
type survey struct {
	*Matcher
	entries []slab.ID
	// scopes says of the entries' scopes whether they may pass and, once the event has been read, whether they do.
	scopes map[slab.ID]bool
	paths  map[jsonscan.PathID]*findings
	size   int
}

func newSurvey(m *Matcher) *survey {
	return &survey{Matcher: m, scopes: make(map[slab.ID]bool), paths: make(map[jsonscan.PathID]*findings)}
}

func (b *survey) add(at slab.ID) {
	e := b.index.entries.At(at)
	if _, known := b.scopes[e.scope]; !known {
		b.scopes[e.scope] = e.scope == 0 || b.ask(&b.index.entries.At(e.scope).rule)
	}
	if b.scopes[e.scope] && b.ask(&e.rule) {
		b.entries = append(b.entries, at)
	}
	if b.size >= surveySize {
		b.finish()
		*b = *newSurvey(b.Matcher)
	}
}

// ask takes up a rule's costly checks, unless it would fail even if they all held.
func (b *survey) ask(r *boundRule) (mayPass bool) {
	if !b.scan.passesBy(r, func(r *boundRule, c check) bool { return c.costly() || b.scan.holds(r, c) }) {
		return false
	}
	for c := range r.code.checks {
		if !c.costly() {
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

// finish reads the event, and adds the entries that pass to the matches.
func (b *survey) finish() {
	plural := false
	for path, f := range b.paths {
		f.texts.prepare()
		if plural = plural || f.plural; !f.plural {
			f.see(b.scan.value(path))
		}
	}
	if plural {
		b.scan.scanner.VisitPlural(b.scan.envelope, func(path jsonscan.PathID, text []byte) {
			if f := b.paths[path]; f != nil {
				f.see(b.scan.elementValue(text))
			}
		})
	}
	b.surveys++

	for at, mayPass := range b.scopes {
		b.scopes[at] = at == 0 || mayPass && b.scan.passesBy(&b.index.entries.At(at).rule, b.holds)
	}
	for _, at := range b.entries {
		if e := b.index.entries.At(at); b.scopes[e.scope] && b.scan.passesBy(&e.rule, b.holds) {
			b.matches = append(b.matches, e.id)
		}
	}
}

func (b *survey) holds(r *boundRule, c check) bool {
	if !c.costly() {
		return b.scan.holds(r, c)
	}
	return b.paths[r.path(c)].answer(c)
}

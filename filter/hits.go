package filter

import (
	"cmp"
	"math"
	"slices"

	"github.com/eep-stream/eep-stream/internal/slab"
)

// hits gathers where one field leads, which many values, or many places in one, may do again and again.
type hits struct {
	links []link
	// distinct is how many links there were when repeats were last taken out.
	distinct int
}

func (h *hits) add(l link) {
	const slack = 64
	if h.links = append(h.links, l); len(h.links) > 2*h.distinct+slack {
		h.compact()
	}
}

func (h *hits) compact() {
	slices.SortFunc(h.links, func(a, b link) int {
		return cmp.Or(cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.soleEntry, b.soleEntry))
	})
	h.links = slices.Compact(h.links)
	h.distinct = len(h.links)
}

// followEach is follow for a field that takes any number of look-ups.
func (m *Matcher) followEach(id slab.ID, f *field) {
	m.hits = hits{links: m.hits.links[:0]}
	span := noNumbers
	m.scan.eachValue(f.path, f.plural, func(v value) bool {
		span = span.stretchTo(v)
		for _, p := range f.probes {
			m.probe(id, p, v)
		}
		return true
	})
	if m.scan.allowance < 0 {
		return
	}
	// The intervals of a plural path are open at one end, so the least or the greatest number is in each that overlaps.
	m.reached = m.index.tree.ranges.appendOverlapping(m.reached, f.intervals, &span, math.MaxInt)
	if len(m.hits.links) > 1 {
		m.hits.compact()
	}
	for _, l := range m.hits.links {
		if l.soleEntry != 0 {
			m.check(l.soleEntry)
		} else {
			m.reached = append(m.reached, l.bucket)
		}
	}
}

// probe adds the hits of one probe for one value.
func (m *Matcher) probe(field slab.ID, p probeUse, v value) {
	m.scan.allowance--
	length := int(p.length)
	fits := v.kind == kindString && length <= len(v.bytes)
	switch p.method {
	case byEquality:
		m.hit(field, byEquality, v)
	case byPresence:
		m.hit(field, byPresence, value{})
	case byPrefix:
		if fits && p.ends&endOf(v.bytes[:length]) != 0 {
			m.hit(field, byPrefix, value{kindString, v.bytes[:length]})
		}
	case byFamily:
		if endsSegment(v.bytes, length) {
			m.hit(field, byFamily, value{kindString, v.bytes[:length]})
		}
	case bySuffix:
		if fits && startOf(lastBytes(v.bytes, length))&^p.ends == 0 {
			m.hit(field, bySuffix, value{kindString, lastBytes(v.bytes, length)})
		}
	case byInfix:
		if fits {
			m.hitWithin(field, p, v.bytes)
		}
	case byList:
		m.listed = m.index.lists.appendEntries(m.listed[:0], m.index.hasher.listKey(field, v))
		m.scan.allowance -= workPerLookUp * (1 + len(m.listed))
		for _, at := range m.listed {
			m.hits.add(link{soleEntry: at})
		}
	case byInterval: // it takes all values at once
	}
}

// hitWithin looks up every part of a text that has the probe's length.
func (m *Matcher) hitWithin(field slab.ID, p probeUse, text []byte) {
	m.scan.allowance -= len(text)
	for length := int(p.length); len(text) >= length && m.scan.allowance >= 0; text = text[1:] {
		if p.ends&endsOf(text[:length]) != 0 {
			m.hit(field, byInfix, value{kindString, text[:length]})
		}
	}
}

func (m *Matcher) hit(field slab.ID, by method, v value) {
	m.scan.allowance -= workPerLookUp + len(v.bytes)/bytesPerWork
	if l := m.index.tree.bucketByKey[keyOf(field, m.index.hasher.hash(by, v))]; l.bucket != 0 {
		m.hits.add(l)
	}
}

package filter

import (
	"math"

	"github.com/eep-stream/eep-stream/internal/slab"
)

// Matcher finds the selectors of an [Index] that take an event. It is for one goroutine at a time, and stays
// valid while the index changes between its calls.
type Matcher struct {
	index   *Index
	scan    scan
	eventID []byte
	matches []int64
	// reached lists the buckets that the event has got to, visited or not.
	reached []slab.ID
	listed  []slab.ID
	hits    hits
	// checked holds, for entries that have several postings, the number of the last event checked against them.
	checked     []uint32
	eventNumber uint32
	// candidates counts the rules run in full, which is the work that the index is there to avoid.
	candidates int
	// lastSearch is how many of those the latest search of the index ran.
	lastSearch int
	// surveys counts how often matchInBulk has gone through an event.
	surveys int
}

// NewMatcher returns a matcher for an index.
func NewMatcher(index *Index) *Matcher { return &Matcher{index: index} }

// Match validates an envelope and returns the id of each selector that takes it, once and in no particular
// order. The slice is valid until the next call. Once its buffers have grown, Match allocates only for an event
// whose long arrays or strings many selectors search.
//
// The envelope must be a JSON object in UTF-8, nested at most 256 deep, whose id, source and type are
// non-empty strings. Otherwise the error is an [*github.com/eep-stream/eep-stream/event.Error].
func (m *Matcher) Match(envelope []byte) ([]int64, error) {
	return m.MatchAmong(envelope, nil)
}

// MatchAmong is Match for a caller that needs only the selectors with these distinct ids, or with none all of them.
// It may return others too. Where the index has many selectors that it cannot narrow, it costs only as much as these.
func (m *Matcher) MatchAmong(envelope []byte, ids []int64) ([]int64, error) {
	defer m.scan.release()
	m.eventID, m.matches = m.eventID[:0], m.matches[:0]
	if err := m.scan.read(envelope, m.index.paths); err != nil {
		return nil, err
	}
	m.eventID = append(m.eventID, m.scan.value(idPath).bytes...)
	if m.eventNumber++; m.eventNumber == 0 {
		clear(m.checked)
		m.eventNumber = 1
	}
	m.scan.allowance = allowanceFor(len(envelope), m.index.Len())
	if len(ids) > 0 && len(ids) < m.lastSearch {
		for _, id := range ids {
			if f, ok := m.index.entryByID[id]; ok {
				m.check(f.entry)
			}
		}
	} else {
		before := m.candidates
		m.reached = append(m.reached[:0], rootBucket)
		for i := 0; i < len(m.reached); i++ {
			m.visit(m.reached[i])
		}
		m.lastSearch = m.candidates - before
	}
	if m.scan.allowance < 0 {
		m.matchInBulk(ids, workPerSurveyed)
	}
	return m.matches, nil
}

// EventID returns the id of the event last matched, unescaped. It is valid until the next call of Match.
func (m *Matcher) EventID() []byte { return m.eventID }

func (m *Matcher) visit(id slab.ID) {
	t := &m.index.tree
	b := t.buckets.At(id)
	for at := b.firstPosting; at != 0; {
		p := t.postings.At(at)
		m.check(p.entry)
		at = p.next
	}

	// Go through the bucket's paths or the event's, whichever are fewer.
	found := m.scan.scanner.Found()
	if int(b.fields) <= len(found) || m.scan.scanner.Overflowed() {
		for at := b.firstField; at != 0; at = t.fields.At(at).next {
			m.follow(at)
		}
		return
	}
	for i := range found {
		// A plural path is followed only at its last value.
		if at, ok := t.fieldByPath[fieldKey{id, found[i].Path}]; ok && m.scan.scanner.Find(found[i].Path) == i {
			m.follow(at)
		}
	}
}

func (m *Matcher) check(at slab.ID) {
	e := m.index.entries.At(at)
	if e.repeats {
		if int(at) >= len(m.checked) {
			m.checked = append(m.checked, make([]uint32, m.index.entries.Cap()-len(m.checked))...)
		}
		if m.checked[at] == m.eventNumber {
			return
		}
		m.checked[at] = m.eventNumber
	}
	m.candidates++
	switch {
	case !m.scan.passes(&e.rule):
	case e.isScope:
		m.reached = append(m.reached, e.root())
	// Hashes that collide can lead to an entry past its scope, so having got here is no proof.
	case e.scope == 0 || m.scan.passes(&m.index.entries.At(e.scope).rule):
		m.matches = append(m.matches, e.id)
	}
}

// follow reaches the buckets of a field whose terms the event meets.
func (m *Matcher) follow(id slab.ID) {
	f := m.index.tree.fields.At(id)
	if f.costly {
		m.followEach(id, f)
		return
	}
	v := m.scan.value(f.path)
	if v.kind == kindAbsent {
		return
	}
	for _, p := range f.probes {
		switch length := int(p.length); p.method {
		case byEquality:
			m.lookUp(id, byEquality, v)
		case byPresence:
			m.lookUp(id, byPresence, value{})
		case byPrefix:
			if v.kind == kindString && length <= len(v.bytes) && p.ends&endOf(v.bytes[:length]) != 0 {
				m.lookUp(id, byPrefix, value{kindString, v.bytes[:length]})
			}
		case bySuffix:
			if v.kind == kindString && length <= len(v.bytes) && startOf(lastBytes(v.bytes, length))&^p.ends == 0 {
				m.lookUp(id, bySuffix, value{kindString, lastBytes(v.bytes, length)})
			}
		case byFamily:
			if endsSegment(v.bytes, length) {
				m.lookUp(id, byFamily, value{kindString, v.bytes[:length]})
			}
		case byList:
			m.listed = m.index.lists.appendEntries(m.listed[:0], m.index.hasher.listKey(id, v))
			for _, at := range m.listed {
				m.check(at)
			}
		case byInterval:
			if v.kind == kindNumber {
				n := decodeNumber(v.bytes)
				m.reached = m.index.tree.ranges.appendOverlapping(m.reached, f.intervals, &interval{n, n}, math.MaxInt)
			}
		case byInfix: // its field is costly
		}
	}
}

func (m *Matcher) lookUp(field slab.ID, by method, v value) {
	switch l := m.index.tree.bucketByKey[keyOf(field, m.index.hasher.hash(by, v))]; {
	case l.soleEntry != 0:
		m.check(l.soleEntry)
	case l.bucket != 0:
		m.reached = append(m.reached, l.bucket)
	}
}

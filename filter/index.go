package filter

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/eep-stream/eep-stream/internal/slab"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Index holds selectors under ids of the caller's choosing, for a [Matcher] to search.
//
// Any number of matchers may use it at once, but Put and Delete need it to themselves: guard it with a
// sync.RWMutex. Both take time in proportion to the one selector, not to the index.
type Index struct {
	entries   slab.Slab[entry]
	entryByID map[int64]slab.ID
	paths     *jsonscan.Paths
	tree      tree
	hasher    hasher
	// popularity counts the rules that name each term, by keyOf(path, term's hash).
	popularity map[uint64]int32
}

type entry struct {
	id           int64
	rule         rule
	firstPosting slab.ID
	// repeats is set if one event may reach the entry through several postings.
	repeats bool
}

const (
	// A bucket takes this many rules as they come. Later ones go on to a bucket below it, by their next
	// clause. So a clause that turns out to be common costs an event this many checks and no more, and no
	// rule ever has to be moved.
	crowded = 2
	// Filing a rule one level down multiplies its postings by the terms of the next clause. They may number this many
	// for each term that the rule has.
	postingsPerTerm = 8
	// An interval that overlaps this many others counts as broad.
	broadOverlap = 8
)

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{
		entries:    slab.New[entry](),
		entryByID:  make(map[int64]slab.ID),
		paths:      newPaths(),
		tree:       newTree(),
		hasher:     hasher{maphash.MakeSeed()},
		popularity: make(map[uint64]int32),
	}
}

// Len returns the number of selectors.
func (x *Index) Len() int { return len(x.entryByID) }

// Put stores a selector under an id, in place of any that was there.
func (x *Index) Put(id int64, s *Selector) {
	x.Delete(id)
	r := s.rule
	r.code = r.code.bind(x.paths)
	at := x.entries.Add(entry{id: id, rule: r})
	x.entryByID[id] = at

	clauses := x.hasher.clauses(&r)
	terms := 0
	for i := range clauses {
		clauses[i].cost = x.cost(clauses[i].terms)
		terms += len(clauses[i].terms)
	}
	x.countTerms(clauses, +1)
	slices.SortStableFunc(clauses, func(a, b clause) int { return cmp.Compare(a.cost, b.cost) })
	x.file(at, rootBucket, clauses, terms*postingsPerTerm)
}

// Delete removes the selector with an id, if there is one.
func (x *Index) Delete(id int64) {
	at, ok := x.entryByID[id]
	if !ok {
		return
	}
	e := x.entries.At(at)
	for p := e.firstPosting; p != 0; {
		next := x.tree.postings.At(p).nextOfEntry
		x.tree.unpost(p)
		p = next
	}
	x.countTerms(x.hasher.clauses(&e.rule), -1)
	e.rule.code.unbind(x.paths)
	x.entries.Remove(at)
	delete(x.entryByID, id)
}

// file posts an entry in a bucket, or below it by the first clause whose terms the budget of postings allows.
func (x *Index) file(at, bucket slab.ID, clauses []clause, budget int) {
	next := slices.IndexFunc(clauses, func(c clause) bool { return len(c.terms) <= budget })
	if next < 0 || bucket != rootBucket && x.tree.buckets.At(bucket).hasRoom() {
		e := x.entries.At(at)
		e.repeats = e.firstPosting != 0
		e.firstPosting = x.tree.post(posting{entry: at, bucket: bucket, nextOfEntry: e.firstPosting})
		return
	}
	terms := clauses[next].terms
	for i := range terms {
		x.file(at, x.tree.child(bucket, &terms[i]), clauses[next+1:], budget/len(terms))
	}
}

// hasRoom is false while there are rules below the bucket, since its term is then known to be a common one.
func (b *bucket) hasRoom() bool { return b.postings < crowded && b.fields == 0 }

// cost ranks a clause by how many rules share its terms. It puts the tenant before the status that everyone
// asks for, in whatever order they were written.
func (x *Index) cost(terms []term) int {
	cost := 0
	for i := range terms {
		t := &terms[i]
		cost += 1 + int(x.popularity[keyOf(t.path, t.hash)])
		switch t.probe.method {
		case byInterval:
			cost += 1 + x.overlap(t)
		case byPresence, byFamily:
			cost++ // all else being equal, these hold for more events
		case byEquality, byPrefix:
		}
	}
	return cost
}

// overlap estimates how many rules have an interval that overlaps the term's. Popularity cannot tell, since
// "over 100" and "over 101" are different terms that nearly the same events meet.
func (x *Index) overlap(t *term) int {
	id, ok := x.tree.fieldByPath[fieldKey{rootBucket, t.path}]
	if !ok {
		return 0
	}
	n := len(x.tree.ranges.appendOverlapping(nil, x.tree.fields.At(id).intervals, &t.bounds, broadOverlap))
	if n >= broadOverlap {
		return x.Len()
	}
	return n
}

func (x *Index) countTerms(clauses []clause, change int32) {
	for _, c := range clauses {
		for i := range c.terms {
			key := keyOf(c.terms[i].path, c.terms[i].hash)
			if count := x.popularity[key] + change; count == 0 {
				delete(x.popularity, key)
			} else {
				x.popularity[key] = count
			}
		}
	}
}

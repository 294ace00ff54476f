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
	lists     lists
	hasher    hasher
	// popularity counts the rules that name each term, by its popularityKey.
	popularity map[uint64]int32
	scratch    struct {
		terms   []term
		clauses []clause
	}
}

type entry struct {
	id           int64
	rule         boundRule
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
	// A long list is filed in at most this many places.
	listCopies = 2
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
		lists:      newLists(),
		hasher:     hasher{maphash.MakeSeed()},
		popularity: make(map[uint64]int32),
	}
}

// Len returns the number of selectors.
func (x *Index) Len() int { return len(x.entryByID) }

// Put stores a selector under an id, in place of any that was there.
func (x *Index) Put(id int64, s *Selector) {
	x.Delete(id)
	r := s.rule.bind(x.paths)
	at := x.entries.Add(entry{id: id, rule: r})
	x.entryByID[id] = at

	clauses := x.clauses(&r)
	terms := 0
	for i := range clauses {
		clauses[i].cost = x.cost(clauses[i].terms)
		terms += len(clauses[i].terms)
	}
	x.countTerms(clauses, +1)
	slices.SortStableFunc(clauses, func(a, b clause) int { return cmp.Compare(a.cost, b.cost) })
	x.file(at, rootBucket, clauses, terms*postingsPerTerm, 1)
}

// Delete removes the selector with an id, if there is one.
func (x *Index) Delete(id int64) {
	at, ok := x.entryByID[id]
	if !ok {
		return
	}
	e := x.entries.At(at)
	for id := e.firstPosting; id != 0; {
		p := *x.tree.postings.At(id)
		if p.list != 0 {
			x.removeList(p.list, x.tree.buckets.At(p.bucket).field)
		}
		x.tree.unpost(id)
		id = p.nextOfEntry
	}
	x.countTerms(x.clauses(&e.rule), -1)
	e.rule.unbind(x.paths)
	x.entries.Remove(at)
	delete(x.entryByID, id)
}

// file posts an entry in a bucket, or below it by the first clause whose terms the budget of postings allows.
// copies is how many buckets the earlier clauses have led to.
func (x *Index) file(at, bucket slab.ID, clauses []clause, budget, copies int) {
	next := slices.IndexFunc(clauses, func(c clause) bool { return len(c.terms) <= budget && (copies <= listCopies || !c.hasList()) })
	if next < 0 || bucket != rootBucket && x.tree.buckets.At(bucket).hasRoom() {
		x.post(posting{entry: at, bucket: bucket})
		return
	}
	terms := clauses[next].terms
	for i := range terms {
		child := x.tree.child(bucket, &terms[i])
		if c := terms[i].list; c != nil {
			// No event reaches this bucket: it is led from its value straight to the entries.
			x.post(posting{entry: at, bucket: child, list: x.addList(at, x.tree.buckets.At(child).field, c)})
			continue
		}
		x.file(at, child, clauses[next+1:], budget/len(terms), copies*len(terms))
	}
}

func (x *Index) post(p posting) {
	e := x.entries.At(p.entry)
	// Hashes that collide can lead to a list more than once.
	e.repeats = e.firstPosting != 0 || p.list != 0
	p.nextOfEntry = e.firstPosting
	e.firstPosting = x.tree.post(p)
}

// hasRoom is false while there are rules below the bucket, since its term is then known to be a common one.
func (b *bucket) hasRoom() bool { return b.postings < crowded && b.fields == 0 }

// cost ranks a clause by how many rules share its terms. It puts the tenant before the status that everyone
// asks for, in whatever order they were written.
func (x *Index) cost(terms []term) int {
	cost := 0
	for i := range terms {
		t := &terms[i]
		cost += 1 + int(x.popularity[x.hasher.popularityKey(t)])
		switch t.probe.method {
		case byInterval:
			cost += 1 + x.overlap(t)
		case byPresence, byFamily, byList:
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
			key := x.hasher.popularityKey(&c.terms[i])
			if count := x.popularity[key] + change; count == 0 {
				delete(x.popularity, key)
			} else {
				x.popularity[key] = count
			}
		}
	}
}

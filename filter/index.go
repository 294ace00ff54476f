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
	entryByID map[int64]filed
	scopes    map[scopeKey]sharedScope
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

// entry is what matching reads of a selector, or of a scope.
type entry struct {
	// id is the selector's or, for a scope, that of its root bucket.
	id   int64
	rule boundRule
	// scope is the entry of the selector's scope, if it has one.
	scope   slab.ID
	isScope bool
	// repeats is set if one event may reach the entry through several postings.
	repeats bool
}

// filed is what it takes to remove an entry.
type filed struct{ entry, firstPosting slab.ID }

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
		entryByID:  make(map[int64]filed),
		scopes:     make(map[scopeKey]sharedScope),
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
	e := entry{id: id, rule: s.rule.bind(x.paths)}
	if s.scope != nil {
		e.scope = x.holdScope(s.scope)
	}
	x.entryByID[id] = x.add(e)
}

// Delete removes the selector with an id, if there is one.
func (x *Index) Delete(id int64) {
	f, ok := x.entryByID[id]
	if !ok {
		return
	}
	scope := x.entries.At(f.entry).scope
	x.remove(f)
	delete(x.entryByID, id)
	if scope != 0 {
		x.releaseScope(scope)
	}
}

func (x *Index) add(e entry) filed {
	f, root := filed{entry: x.entries.Add(e)}, x.rootOf(e.scope)
	x.branches(&e.rule, func(clauses []clause) {
		terms := 0
		for i := range clauses {
			clauses[i].cost = x.cost(root, clauses[i].terms)
			terms += len(clauses[i].terms)
		}
		x.countTerms(root, clauses, +1)
		slices.SortStableFunc(clauses, func(a, b clause) int { return cmp.Compare(a.cost, b.cost) })
		x.file(&f, root, clauses, terms*postingsPerTerm, 1)
	})
	return f
}

func (x *Index) remove(f filed) {
	for id := f.firstPosting; id != 0; {
		p := *x.tree.postings.At(id)
		if p.list != 0 {
			x.removeList(p.list, x.tree.buckets.At(p.bucket).field)
		}
		x.tree.unpost(id)
		id = p.nextOfEntry
	}
	e := x.entries.At(f.entry)
	x.branches(&e.rule, func(clauses []clause) { x.countTerms(x.rootOf(e.scope), clauses, -1) })
	e.rule.unbind(x.paths)
	x.entries.Remove(f.entry)
}

// file posts an entry in a bucket, or below it by the first clause whose terms the budget of postings allows.
// copies is how many buckets the earlier clauses have led to.
func (x *Index) file(f *filed, bucket slab.ID, clauses []clause, budget, copies int) {
	next := slices.IndexFunc(clauses, func(c clause) bool { return len(c.terms) <= budget && (copies <= listCopies || !c.hasList()) })
	if next < 0 || bucket != rootBucket && x.tree.buckets.At(bucket).hasRoom() {
		x.post(f, posting{bucket: bucket})
		return
	}
	terms := clauses[next].terms
	for i := range terms {
		child := x.tree.child(bucket, &terms[i])
		if c := terms[i].list; c != nil {
			// No event reaches this bucket: it is led from its value straight to the entries.
			x.post(f, posting{bucket: child, list: x.addList(f.entry, x.tree.buckets.At(child).field, c)})
			continue
		}
		x.file(f, child, clauses[next+1:], budget/len(terms), copies*len(terms))
	}
}

func (x *Index) post(f *filed, p posting) {
	// Hashes that collide can lead to a list more than once.
	x.entries.At(f.entry).repeats = f.firstPosting != 0 || p.list != 0
	p.entry, p.nextOfEntry = f.entry, f.firstPosting
	f.firstPosting = x.tree.post(p)
}

// hasRoom is false while there are rules below the bucket, since its term is then known to be a common one.
func (b *bucket) hasRoom() bool { return b.postings < crowded && b.fields == 0 }

// cost ranks a clause by how many rules under a root share its terms. It puts the tenant before the status that everyone
// asks for, in whatever order they were written.
func (x *Index) cost(root slab.ID, terms []term) int {
	cost := 0
	for i := range terms {
		t := &terms[i]
		cost += 1 + int(x.popularity[x.hasher.popularityKey(root, t)])
		switch t.probe.method {
		case byInterval:
			cost += 1 + x.overlap(root, t)
		case byPresence, byFamily, byList:
			cost++ // all else being equal, these hold for more events
		case byInfix:
			cost += 2 // it takes many look-ups, which any other clause may spare an event
		case byEquality, byPrefix, bySuffix:
		}
	}
	return cost
}

// overlap estimates how many rules have an interval that overlaps the term's. Popularity cannot tell, since
// "over 100" and "over 101" are different terms that nearly the same events meet.
func (x *Index) overlap(root slab.ID, t *term) int {
	id, ok := x.tree.fieldByPath[fieldKey{root, t.path}]
	if !ok {
		return 0
	}
	n := len(x.tree.ranges.appendOverlapping(nil, x.tree.fields.At(id).intervals, &t.bounds, broadOverlap))
	if n >= broadOverlap {
		return x.Len()
	}
	return n
}

func (x *Index) countTerms(root slab.ID, clauses []clause, change int32) {
	for _, c := range clauses {
		for i := range c.terms {
			key := x.hasher.popularityKey(root, &c.terms[i])
			if count := x.popularity[key] + change; count == 0 {
				delete(x.popularity, key)
			} else {
				x.popularity[key] = count
			}
		}
	}
}

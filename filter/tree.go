package filter

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/slab"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// tree is where the index files its rules. From a bucket, a field for each path leads on to one bucket for
// each term. An event starts at the root and reaches the buckets whose terms it meets; the rules posted in
// those are its candidates.
//
// All buckets share two hash tables and refer to each other by number, so a bucket costs some tens of bytes.
type tree struct {
	buckets  slab.Slab[bucket]
	fields   slab.Slab[field]
	postings slab.Slab[posting]
	ranges   intervalTrees
	// bucketByKey is keyed by keyOf(field, term's hash).
	bucketByKey map[uint64]link
	fieldByPath map[fieldKey]slab.ID
}

const rootBucket slab.ID = 0

// A link leads to a bucket. Most buckets hold one rule and nothing else; the link then names that entry too,
// which in a large index spares a match two cache misses.
type link struct{ bucket, soleEntry slab.ID }

type bucket struct {
	// These say how the bucket is reached.
	key      uint64
	field    slab.ID
	probe    probe
	interval slab.ID

	firstPosting, firstField slab.ID
	postings, fields         int32
}

// isRoot is true of rootBucket and of each scope's root, to which no term leads.
func (b *bucket) isRoot() bool { return b.field == 0 }

type fieldKey struct {
	bucket slab.ID
	path   jsonscan.PathID
}

type field struct {
	fieldKey
	previous, next slab.ID // within the bucket
	intervals      slab.ID
	// plural is set if the path has the segment *, and costly also once the field has had a probe byInfix.
	plural, costly bool
	probes         []probeUse
}

type probeUse struct {
	probe
	buckets int32
	// ends has the end of every term that this probe has had. Prefixes tend to end in a separator and suffixes
	// to start with one, so it spares a value the look-ups at most lengths.
	ends uint64
}

// A posting puts one rule in one bucket.
type posting struct {
	entry, bucket  slab.ID
	previous, next slab.ID // within the bucket
	nextOfEntry    slab.ID
	// list is set in the bucket of a term byList.
	list slab.ID
}

func newTree() tree {
	return tree{
		buckets:     slab.New[bucket](),
		fields:      slab.New[field](),
		postings:    slab.New[posting](),
		ranges:      intervalTrees{slab.New[intervalNode]()},
		bucketByKey: make(map[uint64]link),
		fieldByPath: make(map[fieldKey]slab.ID),
	}
}

// child returns the bucket that a term leads to from parent, and makes it if need be.
func (t *tree) child(parent slab.ID, tm *term) slab.ID {
	fieldID := t.field(fieldKey{parent, tm.path})
	key := keyOf(fieldID, tm.hash)
	if l, ok := t.bucketByKey[key]; ok {
		return l.bucket
	}
	id := t.buckets.Add(bucket{key: key, field: fieldID, probe: tm.probe})
	t.bucketByKey[key] = link{bucket: id}

	f := t.fields.At(fieldID)
	f.addProbe(tm)
	if tm.probe.method == byInterval {
		node := t.ranges.nodes.Add(intervalNode{interval: tm.bounds, bucket: id, priority: uint32(tm.hash)})
		t.buckets.At(id).interval = node
		f.intervals = t.ranges.insert(f.intervals, node)
	}
	return id
}

func (t *tree) field(key fieldKey) slab.ID {
	if id, ok := t.fieldByPath[key]; ok {
		return id
	}
	b := t.buckets.At(key.bucket)
	id := t.fields.Add(field{fieldKey: key, next: b.firstField})
	if b.firstField != 0 {
		t.fields.At(b.firstField).previous = id
	}
	b.firstField = id
	b.fields++
	t.fieldByPath[key] = id
	t.relink(key.bucket)
	return id
}

func (f *field) probeAt(p probe) int {
	return slices.IndexFunc(f.probes, func(use probeUse) bool { return use.probe == p })
}

func (f *field) addProbe(tm *term) {
	i := f.probeAt(tm.probe)
	if i < 0 {
		i, f.probes = len(f.probes), append(f.probes, probeUse{probe: tm.probe})
	}
	f.probes[i].buckets++
	f.probes[i].ends |= tm.end
	f.plural, f.costly = tm.plural, f.costly || tm.plural || tm.probe.method == byInfix
}

func (f *field) removeProbe(p probe) {
	i := f.probeAt(p)
	if f.probes[i].buckets--; f.probes[i].buckets == 0 {
		f.probes = slices.Delete(f.probes, i, i+1)
	}
}

// post adds a posting to its bucket.
func (t *tree) post(p posting) slab.ID {
	b := t.buckets.At(p.bucket)
	p.next = b.firstPosting
	id := t.postings.Add(p)
	if p.next != 0 {
		t.postings.At(p.next).previous = id
	}
	b.firstPosting = id
	b.postings++
	t.relink(p.bucket)
	return id
}

// unpost removes a posting, and the buckets and fields that only it kept.
func (t *tree) unpost(id slab.ID) {
	p := *t.postings.At(id)
	t.postings.Remove(id)
	b := t.buckets.At(p.bucket)
	b.postings--
	if p.previous != 0 {
		t.postings.At(p.previous).next = p.next
	} else {
		b.firstPosting = p.next
	}
	if p.next != 0 {
		t.postings.At(p.next).previous = p.previous
	}
	at := p.bucket
	for ; !b.isRoot() && b.postings == 0 && b.fields == 0; b = t.buckets.At(at) {
		at = t.removeBucket(at)
	}
	t.relink(at)
}

// relink must follow every change to a bucket's postings or fields.
func (t *tree) relink(id slab.ID) {
	b, l := t.buckets.At(id), link{bucket: id}
	if b.isRoot() {
		return
	}
	if b.postings == 1 && b.fields == 0 {
		l.soleEntry = t.postings.At(b.firstPosting).entry
	}
	t.bucketByKey[b.key] = l
}

// removeBucket removes an empty bucket and returns its parent.
func (t *tree) removeBucket(id slab.ID) slab.ID {
	b := *t.buckets.At(id)
	t.buckets.Remove(id)
	delete(t.bucketByKey, b.key)

	f := t.fields.At(b.field)
	parent := f.bucket
	if b.probe.method == byInterval {
		f.intervals = t.ranges.remove(f.intervals, b.interval)
	}
	if f.removeProbe(b.probe); len(f.probes) == 0 {
		t.removeField(b.field)
	}
	return parent
}

func (t *tree) removeField(id slab.ID) {
	f := *t.fields.At(id)
	t.fields.Remove(id)
	delete(t.fieldByPath, f.fieldKey)
	b := t.buckets.At(f.bucket)
	b.fields--
	if f.previous != 0 {
		t.fields.At(f.previous).next = f.next
	} else {
		b.firstField = f.next
	}
	if f.next != 0 {
		t.fields.At(f.next).previous = f.previous
	}
}

package filter

import "github.com/eep-stream/eep-stream/internal/slab"

// interval is the numbers strictly between two bounds.
type interval struct{ low, high number }

func (a interval) intersect(b interval) interval {
	if a.low.less(b.low) {
		a.low = b.low
	}
	if b.high.less(a.high) {
		a.high = b.high
	}
	return a
}

// noNumbers overlaps no interval.
var noNumbers = interval{aboveAll, belowAll}

// stretchTo moves the bounds as far out as v, if that is a number.
func (a interval) stretchTo(v value) interval {
	if v.kind != kindNumber {
		return a
	}
	n := decodeNumber(v.bytes)
	if n.less(a.low) {
		a.low = n
	}
	if a.high.less(n) {
		a.high = n
	}
	return a
}

// intervalTrees holds any number of treaps, each named by its root; zero is the empty tree. A tree is ordered
// by lower bound, and each node knows the highest upper bound below it, so that a search for the intervals
// around a number leaves out whole subtrees.
type intervalTrees struct {
	nodes slab.Slab[intervalNode]
}

type intervalNode struct {
	interval
	highest     number
	left, right slab.ID
	bucket      slab.ID
	priority    uint32
}

// insert puts a new node, which has a random priority, into a tree and returns the new root.
func (t *intervalTrees) insert(root, id slab.ID) slab.ID {
	r, n := t.nodes.At(root), t.nodes.At(id)
	switch {
	case root == 0 || n.priority > r.priority:
		n.left, n.right = t.split(root, n)
		return t.refresh(id)
	case n.before(r):
		r.left = t.insert(r.left, id)
	default:
		r.right = t.insert(r.right, id)
	}
	return t.refresh(root)
}

// remove takes a node out of its tree, frees it and returns the new root.
func (t *intervalTrees) remove(root, id slab.ID) slab.ID {
	r, n := t.nodes.At(root), t.nodes.At(id)
	switch {
	case root == id:
		joined := t.join(n.left, n.right)
		t.nodes.Remove(id)
		return joined
	case n.before(r):
		r.left = t.remove(r.left, id)
	default:
		r.right = t.remove(r.right, id)
	}
	return t.refresh(root)
}

func (n *intervalNode) before(other *intervalNode) bool {
	return n.low.less(other.low) || n.low == other.low && n.bucket < other.bucket
}

func (t *intervalTrees) split(root slab.ID, at *intervalNode) (before, after slab.ID) {
	if root == 0 {
		return 0, 0
	}
	r := t.nodes.At(root)
	if r.before(at) {
		r.right, after = t.split(r.right, at)
		return t.refresh(root), after
	}
	before, r.left = t.split(r.left, at)
	return before, t.refresh(root)
}

func (t *intervalTrees) join(before, after slab.ID) slab.ID {
	if before == 0 || after == 0 {
		return max(before, after)
	}
	b, a := t.nodes.At(before), t.nodes.At(after)
	if b.priority > a.priority {
		b.right = t.join(b.right, after)
		return t.refresh(before)
	}
	a.left = t.join(before, a.left)
	return t.refresh(after)
}

// refresh recomputes a node's highest bound. That of the empty tree is the zero number, belowAll.
func (t *intervalTrees) refresh(id slab.ID) slab.ID {
	n := t.nodes.At(id)
	n.highest = n.high
	for _, child := range [...]slab.ID{n.left, n.right} {
		if highest := t.nodes.At(child).highest; n.highest.less(highest) {
			n.highest = highest
		}
	}
	return id
}

// appendOverlapping appends the buckets of the intervals that start before span ends and end after it starts,
// until the list is limit long. For a span from x to x those are the intervals that hold x.
func (t *intervalTrees) appendOverlapping(buckets []slab.ID, root slab.ID, span *interval, limit int) []slab.ID {
	for n := t.nodes.At(root); span.low.less(n.highest) && len(buckets) < limit; {
		if !n.low.less(span.high) {
			n = t.nodes.At(n.left)
			continue
		}
		if span.low.less(n.high) {
			buckets = append(buckets, n.bucket)
		}
		if span.low.less(t.nodes.At(n.left).highest) {
			buckets = t.appendOverlapping(buckets, n.left, span, limit)
		}
		n = t.nodes.At(n.right)
	}
	return buckets
}

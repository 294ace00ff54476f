package history

import (
	"cmp"
	"container/heap"
	"slices"
)

// rank is a place in the order of a reading. Newest first, each part is negated.
type rank struct {
	// time never goes back within a partition, whatever its records are stamped with.
	time   int64
	slot   int
	offset int64
}

func (r rank) compare(other rank) int {
	if r.time != other.time {
		return cmp.Compare(r.time, other.time)
	}
	return cmp.Or(cmp.Compare(r.slot, other.slot), cmp.Compare(r.offset, other.offset))
}

func (r rank) before(other rank) bool { return r.compare(other) < 0 }

// candidate is a selected event that may get into the page.
type candidate struct {
	Event
	slot int
	rank rank
}

// eventOverhead stands for a candidate itself, so that many tiny bodies are not free.
const eventOverhead = 192

func (c *candidate) size() int { return cap(c.Body) + len(c.ID) + len(c.Type) + eventOverhead }

// best keeps, of all that it is offered, the first few by rank that fit a page.
type best struct {
	limit, maxBytes int
	// share may be nil if the limit is 1.
	share *memoryShare
	// dropped is told of each candidate that does not get in.
	dropped func(*candidate)

	kept        lastOnTop
	bytes, size int
	// cutoff is the first that was dropped. Nothing after it may get in, even if it is smaller.
	cutoff *rank
}

// closedAt reports whether nothing of that rank or later can get in.
func (b *best) closedAt(r rank) bool {
	return b.cutoff != nil && !r.before(*b.cutoff) || len(b.kept) == b.limit && b.kept[0].rank.before(r)
}

func (b *best) offer(c *candidate) {
	heap.Push(&b.kept, c)
	b.bytes, b.size = b.bytes+len(c.Body), b.size+c.size()
	for len(b.kept) > 1 && (len(b.kept) > b.limit || b.bytes > b.maxBytes || !b.share.grow(b.size)) {
		last := heap.Pop(&b.kept).(*candidate)
		b.bytes, b.size, b.cutoff = b.bytes-len(last.Body), b.size-last.size(), new(last.rank)
		b.dropped(last)
	}
}

// upTo returns in order those that are not after the rank, and drops the rest.
func (b *best) upTo(frontier rank) []*candidate {
	slices.SortFunc(b.kept, func(x, y *candidate) int { return x.rank.compare(y.rank) })
	n := len(b.kept)
	for ; n > 0 && frontier.before(b.kept[n-1].rank); n-- {
		b.dropped(b.kept[n-1])
	}
	return b.kept[:n]
}

// lastOnTop is a heap.
type lastOnTop []*candidate

func (h lastOnTop) Len() int           { return len(h) }
func (h lastOnTop) Less(i, j int) bool { return h[j].rank.before(h[i].rank) }
func (h lastOnTop) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *lastOnTop) Push(c any)        { *h = append(*h, c.(*candidate)) }

func (h *lastOnTop) Pop() any {
	n := len(*h) - 1
	last := (*h)[n]
	(*h)[n], *h = nil, (*h)[:n]
	return last
}

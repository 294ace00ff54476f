package registrar

import (
	"cmp"
	"container/heap"
	"strings"
	"time"
)

// Leases that end close together share a transaction.
const endLeasesEvery = 250 * time.Millisecond

// leases holds those that have not ended, as a heap by their end. A notice that is not due yet counts as one.
type leases struct {
	heap []*lease
	byID map[string]*lease
	// notBefore is the soonest that more are ended.
	notBefore time.Time
}

type lease struct {
	id    string
	ends  time.Time
	index int
}

func (ls *leases) watch(id string, ends time.Time) {
	if l := ls.byID[id]; l != nil {
		l.ends = ends
		heap.Fix(ls, l.index)
		return
	}
	ls.byID[id] = &lease{id: id, ends: ends}
	heap.Push(ls, ls.byID[id])
}

func (ls *leases) forget(id string) {
	if l := ls.byID[id]; l != nil {
		heap.Remove(ls, l.index)
		delete(ls.byID, id)
	}
}

// next is when takeEnded will have something, or the zero time.
func (ls *leases) next() time.Time {
	switch {
	case len(ls.heap) == 0:
		return time.Time{}
	case ls.heap[0].ends.Before(ls.notBefore):
		return ls.notBefore
	}
	return ls.heap[0].ends
}

// takeEnded forgets the leases that have ended, and returns their ids.
func (ls *leases) takeEnded(now time.Time) (ids []string) {
	if next := ls.next(); next.IsZero() || now.Before(next) {
		return nil
	}
	for len(ls.heap) > 0 && !ls.heap[0].ends.After(now) {
		ids = append(ids, ls.heap[0].id)
		ls.forget(ls.heap[0].id)
	}
	ls.notBefore = now.Add(endLeasesEvery)
	return ids
}

func (ls *leases) Len() int { return len(ls.heap) }

func (ls *leases) Less(i, j int) bool {
	a, b := ls.heap[i], ls.heap[j]
	return cmp.Or(a.ends.Compare(b.ends), strings.Compare(a.id, b.id)) < 0
}

func (ls *leases) Swap(i, j int) {
	h := ls.heap
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

// Push and Pop have the signatures that container/heap demands.
func (ls *leases) Push(x any) {
	l := x.(*lease)
	l.index, ls.heap = len(ls.heap), append(ls.heap, l)
}

func (ls *leases) Pop() any {
	end := len(ls.heap) - 1
	l := ls.heap[end]
	ls.heap[end], ls.heap = nil, ls.heap[:end]
	return l
}

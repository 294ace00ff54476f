package sender

import "math/bits"

// ranking is a priority queue over a few small ranks, and first come, first served within each.
type ranking[T any] struct {
	ranks [64]list[T]
	used  uint64 // has a bit for each rank with members
}

// ranked makes its owner a member of at most one ranking.
type ranked[T any] struct {
	link[T]
	rank int
}

// magnitude is the rank of a count: it rises by one each time that the count doubles.
func magnitude(count int) int { return bits.Len(uint(count)) }

// put moves m to the end of a rank.
func (r *ranking[T]) put(m *ranked[T], rank int) {
	r.remove(m)
	m.rank = rank
	r.ranks[rank].push(&m.link)
	r.used |= 1 << rank
}

func (r *ranking[T]) remove(m *ranked[T]) {
	if m.list == nil {
		return
	}
	if m.leave(); r.ranks[m.rank].len == 0 {
		r.used &^= 1 << m.rank
	}
}

func (m *ranked[T]) has(rank int) bool { return m.list != nil && m.rank == rank }

func (r *ranking[T]) lowest() *T {
	if r.used == 0 {
		return nil
	}
	return r.ranks[bits.TrailingZeros64(r.used)].first()
}

func (r *ranking[T]) highest() *T {
	if r.used == 0 {
		return nil
	}
	return r.ranks[bits.Len64(r.used)-1].first()
}

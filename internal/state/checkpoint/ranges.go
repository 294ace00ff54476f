package checkpoint

import "slices"

// Range is the offsets from First to Last, both included.
type Range struct{ First, Last int64 }

// Ranges is a set of offsets: ranges in order, which neither overlap nor touch.
type Ranges []Range

// Contains reports whether the offset is in the set.
func (rs Ranges) Contains(offset int64) bool {
	for i := len(rs) - 1; i >= 0 && rs[i].Last >= offset; i-- {
		if rs[i].First <= offset {
			return true
		}
	}
	return false
}

// Add returns the set with r in it, and may reuse its memory.
func (rs Ranges) Add(r Range) Ranges {
	if r.Last < r.First {
		return rs
	}
	from := 0
	for from < len(rs) && rs[from].Last+1 < r.First {
		from++
	}
	to := from
	for ; to < len(rs) && rs[to].First <= r.Last+1; to++ {
		r = Range{min(r.First, rs[to].First), max(r.Last, rs[to].Last)}
	}
	return slices.Replace(rs, from, to, r)
}

// Below returns the part of the set below the offset, and may reuse its memory.
func (rs Ranges) Below(offset int64) Ranges {
	rs = slices.DeleteFunc(rs, func(r Range) bool { return r.First >= offset })
	if n := len(rs); n > 0 {
		rs[n-1].Last = min(rs[n-1].Last, offset-1)
	}
	return rs
}

// Span returns the one range that covers the set. It is empty if the set is.
func (rs Ranges) Span() Range {
	if len(rs) == 0 {
		return Range{First: 0, Last: -1}
	}
	return Range{rs[0].First, rs[len(rs)-1].Last}
}

// Split returns the parts of the set outside and inside a range, in new memory.
func (rs Ranges) Split(by Range) (outside, inside Ranges) {
	if by.Last < by.First {
		return append(outside, rs...), nil
	}
	keep := func(to *Ranges, r Range) {
		if r.First <= r.Last {
			*to = append(*to, r)
		}
	}
	for _, r := range rs {
		keep(&outside, Range{r.First, min(r.Last, by.First-1)})
		keep(&inside, Range{max(r.First, by.First), min(r.Last, by.Last)})
		keep(&outside, Range{max(r.First, by.Last+1), r.Last})
	}
	return outside, inside
}

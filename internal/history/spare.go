package history

import (
	"math/bits"
	"sync"
)

// spares has candidates that are no longer needed, by the size of their bodies' memory: two sizes for each doubling.
var spares [2 * 24]sync.Pool

func spareClass(size int) (class, capacity int) {
	shift := bits.Len(uint(max(size, 64)-1)) - 2
	steps := (max(size, 64)-1)>>shift + 1
	return 2*shift + steps - 3, steps << shift
}

// newCandidate returns one with a copy of the body, and nothing else set.
func newCandidate(body []byte) *candidate {
	class, capacity := spareClass(len(body))
	var c *candidate
	if class < len(spares) {
		c, _ = spares[class].Get().(*candidate)
	}
	if c == nil {
		c = &candidate{Event: Event{Body: make([]byte, 0, capacity)}}
	}
	c.Body = append(c.Body, body...)
	return c
}

// recycle takes back what newCandidate returned. Nothing may use it or its body any more.
func (c *candidate) recycle() {
	if class, capacity := spareClass(cap(c.Body)); class < len(spares) && capacity == cap(c.Body) {
		*c = candidate{Event: Event{Body: c.Body[:0]}}
		spares[class].Put(c)
	}
}

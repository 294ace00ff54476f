package logio

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

const (
	smallestBuffer = 512
	// A larger buffer is left to the collector, so that one huge record is not paid for for ever.
	largestPooled = 16 << 20
)

// pools has four sizes for each doubling, so a buffer is at most a quarter larger than was asked.
var pools [4*15 + 1]sync.Pool

// buffer is memory that is used again once its last user has released it.
type buffer struct {
	bytes []byte
	users atomic.Int32
}

func sizeClass(n int) (class, size int) {
	if n <= smallestBuffer {
		return 0, smallestBuffer
	}
	shift := bits.Len(uint(n-1)) - 3
	steps := (n-1)>>shift + 1
	return 4*(shift-7) + steps - 4, steps << shift
}

// bufferSize is the capacity of newBuffer(n).
func bufferSize(n int) int {
	_, size := sizeClass(n)
	return size
}

// newBuffer returns n bytes of any content, with one user.
func newBuffer(n int) *buffer {
	class, size := sizeClass(n)
	var b *buffer
	if size <= largestPooled {
		b, _ = pools[class].Get().(*buffer)
	}
	if b == nil {
		b = &buffer{bytes: make([]byte, size)}
	}
	b.bytes = b.bytes[:n]
	b.users.Store(1)
	return b
}

func (b *buffer) release() {
	if b == nil || b.users.Add(-1) != 0 {
		return
	}
	if class, size := sizeClass(cap(b.bytes)); size <= largestPooled {
		pools[class].Put(b)
	}
}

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
func newBuffer(n int) *buffer { return pooledBuffer(n, 0) }

// looseBuffer is newBuffer for sizes that vary widely. It takes a somewhat larger buffer rather
// than make one, or every size would come to have its own stock.
func looseBuffer(n int) *buffer { return pooledBuffer(n, 3) }

func pooledBuffer(n, largerClasses int) *buffer {
	class, size := sizeClass(n)
	var b *buffer
	for i := class; b == nil && i <= class+largerClasses && i < len(pools); i++ {
		b, _ = pools[i].Get().(*buffer)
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

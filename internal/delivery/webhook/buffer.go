package webhook

import (
	"math/bits"
	"sync"
)

const smallestBuffer = 2 << 10

// buffers holds a pool for each power of two from 2 KiB to 128 KiB.
var buffers [7]sync.Pool

type buffer struct {
	bytes []byte
	home  *sync.Pool // nil for one that is too large to keep
}

// takeBuffer returns a buffer of at least size bytes.
func takeBuffer(size int) *buffer {
	class := bits.Len(uint(size-1) / smallestBuffer)
	if class >= len(buffers) {
		return &buffer{bytes: make([]byte, size)}
	}
	if b, ok := buffers[class].Get().(*buffer); ok {
		return b
	}
	return &buffer{bytes: make([]byte, smallestBuffer<<class), home: &buffers[class]}
}

func (b *buffer) release() {
	if b.home != nil {
		b.home.Put(b)
	}
}

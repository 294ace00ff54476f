package logio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The codecs, as a batch's attributes number them.
const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

const (
	gzipMemory = 64 << 10
	// What a zstd decoder needs beside its window.
	zstdMemory = 512 << 10
	// A decompressor keeps its window, so one with a larger window is not used again.
	largestPooledWindow = 9 << 20

	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
)

// decompressor reads one compressed batch. Each holds the state of one codec only.
type decompressor struct {
	io.Reader
	codec  int
	source bytes.Reader
	gzip   *gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
	xerial xerialReader
}

var decompressors [codecZstd + 1]sync.Pool

// windowOf returns the memory that a decompressor needs for the data, or refuses it unread.
func windowOf(codec int, data []byte) (int, error) {
	switch codec {
	case codecGzip:
		return gzipMemory, nil
	case codecSnappy:
		return xerialWindow(data)
	case codecLZ4:
		return lz4Window(data), nil
	case codecZstd:
		return zstdWindow(data)
	}
	return 0, corrupt(fmt.Sprintf("it names the unknown compression codec %d", codec))
}

func newDecompressor(codec int, data []byte, window int) (d *decompressor, err error) {
	if d, _ = decompressors[codec].Get().(*decompressor); d == nil {
		d = &decompressor{codec: codec}
	}
	d.source.Reset(data)
	switch codec {
	case codecGzip:
		if d.gzip == nil {
			d.gzip = new(gzip.Reader)
		}
		d.Reader, err = d.gzip, d.gzip.Reset(&d.source)
	case codecSnappy:
		d.xerial = xerialReader{blocks: data[xerialHeaderSize:], block: newBuffer(window)}
		d.Reader = &d.xerial
	case codecLZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.source)
		d.Reader = d.lz4
	case codecZstd:
		if d.zstd == nil {
			// With a concurrency of 1 it starts no goroutine, and so needs no closing.
			d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
				zstd.WithDecoderMaxWindow(mostZstdWindow), zstd.WithDecoderMaxMemory(mostZstdWindow))
		}
		if err == nil {
			d.Reader, err = d.zstd, d.zstd.Reset(&d.source)
		}
	}
	if err != nil {
		return nil, undecompressable(err)
	}
	return d, nil
}

func (d *decompressor) release(window int) {
	d.source.Reset(nil)
	d.xerial.block.release()
	d.xerial = xerialReader{}
	if d.lz4 != nil {
		// This hands its blocks back to the library's pool.
		d.lz4.Reset(nil)
	}
	if window <= largestPooledWindow {
		decompressors[d.codec].Put(d)
	}
}

func undecompressable(cause error) error {
	return corrupt(fmt.Sprintf("it cannot be decompressed (%v)", cause))
}

// lz4Window allows for one block as it is stored and one decompressed.
func lz4Window(data []byte) int {
	const (
		frameMagic   = "\x04\x22\x4d\x18"
		blockSizeAt  = 5
		largestBlock = 8 << 20
	)
	if len(data) <= blockSizeAt || string(data[:len(frameMagic)]) != frameMagic {
		return 2 * largestBlock
	}
	return 2 << (8 + 2*(data[blockSizeAt]>>4&7))
}

// zstdWindow looks at every frame, as a later one may ask for more than the first.
func zstdWindow(data []byte) (int, error) {
	const (
		blockHeaderSize = 3
		repeatedByte    = 1
		checksumSize    = 4
	)
	var window uint64
	skip := func(n uint64) { data = data[min(n, uint64(len(data))):] }
	for len(data) > 0 {
		var frame zstd.Header
		if err := frame.Decode(data); err != nil {
			return 0, undecompressable(err)
		}
		skip(uint64(frame.HeaderSize) + uint64(frame.SkippableSize))
		if frame.SingleSegment {
			frame.WindowSize = frame.FrameContentSize
		}
		if window = max(window, frame.WindowSize); window > mostZstdWindow {
			return 0, overLimit("its zstd window in bytes", window, mostZstdWindow, "use a smaller window or smaller batches")
		}
		for last := frame.Skippable; !last && len(data) >= blockHeaderSize; {
			block := uint64(data[0]) | uint64(data[1])<<8 | uint64(data[2])<<16
			size := block >> 3
			if block>>1&3 == repeatedByte {
				size = 1
			}
			skip(blockHeaderSize + size)
			last = block&1 != 0
		}
		if frame.HasCheckSum {
			skip(checksumSize)
		}
	}
	return int(window) + zstdMemory, nil
}

// isXerial tells the blocks that Java's producer writes from the single block of other producers.
func isXerial(data []byte) bool {
	return len(data) > xerialHeaderSize && string(data[:len(xerialMagic)]) == xerialMagic
}

// snappySize returns the length of the block once decompressed.
func snappySize(block []byte) (int, error) {
	// Three bytes stand for 64 at most.
	const mostRatio = 22
	size, n := binary.Uvarint(block)
	switch {
	case size > mostSnappyBlock:
		return 0, overLimit("the size in bytes of its snappy block", size, mostSnappyBlock, "write smaller batches")
	case n <= 0 || size > mostRatio*uint64(len(block)):
		return 0, corrupt("a snappy block gives a length that it cannot have")
	}
	return int(size), nil
}

func xerialWindow(data []byte) (window int, err error) {
	for blocks := data[xerialHeaderSize:]; len(blocks) > 0; {
		var block []byte
		if block, blocks, err = nextXerialBlock(blocks); err != nil {
			return 0, err
		}
		size, err := snappySize(block)
		if err != nil {
			return 0, err
		}
		window = max(window, size)
	}
	return bufferSize(window), nil
}

func nextXerialBlock(blocks []byte) (block, rest []byte, err error) {
	if len(blocks) < 4 || uint64(binary.BigEndian.Uint32(blocks)) > uint64(len(blocks)-4) {
		return nil, nil, corrupt("a snappy block is cut short")
	}
	end := 4 + int(binary.BigEndian.Uint32(blocks))
	return blocks[4:end], blocks[end:], nil
}

// xerialReader reads blocks that xerialWindow has accepted.
type xerialReader struct {
	blocks, unread []byte
	block          *buffer
}

func (x *xerialReader) Read(p []byte) (n int, err error) {
	for len(x.unread) == 0 {
		if len(x.blocks) == 0 {
			return 0, io.EOF
		}
		var block []byte
		if block, x.blocks, err = nextXerialBlock(x.blocks); err != nil {
			return 0, err
		}
		if x.unread, err = s2.Decode(x.block.bytes, block); err != nil {
			return 0, err
		}
	}
	n = copy(p, x.unread)
	x.unread = x.unread[n:]
	return n, nil
}

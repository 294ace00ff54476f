package logio

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

// Places in a record batch. The formats before it have the length and the magic byte in the same places.
const (
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	checksumAt        = 17
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	firstTimeAt       = 27
	lastTimeAt        = 35
	producerAt        = 43
	countAt           = 57
	batchHeaderSize   = 61

	batchMagic = 2
)

// Bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// header is the front of a record batch, or of a message in the formats before it.
type header struct {
	size        int
	first, next int64
	leaderEpoch int32
	// attributes and producer are zero in the old formats.
	attributes uint16
	producer   int64
	old        bool
}

// batchSize returns the size of the batch of which b is the front, or 0 if b does not tell.
func batchSize(b []byte) int {
	if len(b) < leaderEpochAt {
		return 0
	}
	return leaderEpochAt + int(min(binary.BigEndian.Uint32(b[lengthAt:]), 1<<30))
}

// readHeader reports false unless b starts with a whole batch.
func readHeader(b []byte) (header, bool) {
	size := batchSize(b)
	if size <= magicAt || size > len(b) {
		return header{}, false
	}
	offset := int64At(b, 0)
	if b[magicAt] != batchMagic || size < batchHeaderSize {
		return header{size: size, first: offset, next: offset + 1, leaderEpoch: fetched.NoLeaderEpoch, old: true}, true
	}
	return header{
		size:        size,
		first:       offset,
		next:        offset + int64(int32At(b, lastOffsetDeltaAt)) + 1,
		leaderEpoch: int32At(b, leaderEpochAt),
		attributes:  binary.BigEndian.Uint16(b[attributesAt:]),
		producer:    int64At(b, producerAt),
	}, true
}

func int32At(b []byte, at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func int64At(b []byte, at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

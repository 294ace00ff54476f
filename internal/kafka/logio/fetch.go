package logio

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

// Fetch is one answer of a broker: the log from From up to Next, not yet decoded.
type Fetch struct {
	From int64
	Next ReadPoint
	// Removed means that retention took From. Next is then the log's start.
	Removed bool
	// Truncated means that the log was cut before From. Next is then the cut.
	Truncated bool
	// AtEnd means that no committed record lay beyond Next at some moment after Asked.
	AtEnd bool
	// Asked is when the request was made, and Arrived when its answer came.
	Asked, Arrived time.Time
	// Bytes counts what the broker sent.
	Bytes int

	topic     string
	partition int32
	batches   []byte
	aborted   []kmsg.FetchResponseTopicPartitionAbortedTransaction
	lastBatch int
}

// fill finds the fetch's end from the batch headers, so that the next can start before this one is decoded.
func (f *Fetch) fill(answer *kmsg.FetchResponseTopicPartition) {
	f.partition, f.aborted, f.Bytes = answer.Partition, answer.AbortedTransactions, len(answer.RecordBatches)
	whole := 0
	for {
		h, ok := readHeader(answer.RecordBatches[whole:])
		if !ok {
			break
		}
		whole += h.size
		f.lastBatch = h.size
		if h.next > f.Next.Offset {
			f.Next = ReadPoint{Offset: h.next, LeaderEpoch: h.leaderEpoch}
		}
	}
	f.batches = answer.RecordBatches[:whole]
	f.AtEnd = f.Next.Offset >= answer.LastStableOffset
}

// Again returns a copy that can be decoded apart from f, which must not have been decoded itself.
// It may begin before the offset.
func (f *Fetch) Again(offset int64) *Fetch {
	again := *f
	again.aborted = slices.Clone(f.aborted)
	// A batch that is skipped unread could hold the marker that ends an aborted transaction.
	for len(f.aborted) == 0 {
		h, ok := readHeader(again.batches)
		if !ok || h.next > offset {
			again.From = offset
			break
		}
		again.batches = again.batches[h.size:]
	}
	return &again
}

// header is the front of a record batch, or of a message in the formats before it.
type header struct {
	size        int
	next        int64
	leaderEpoch int32
	compressed  bool
}

// Places in a record batch. The older formats share the first three.
const (
	lengthAt          = 8
	leaderEpochAt     = 12
	magicAt           = 16
	attributesAt      = 21
	lastOffsetDeltaAt = 23
	batchHeaderSize   = 61
	codecBits         = 0x07
)

// readHeader reports false unless b starts with a whole batch.
func readHeader(b []byte) (header, bool) {
	if len(b) <= magicAt {
		return header{}, false
	}
	size := leaderEpochAt + int(binary.BigEndian.Uint32(b[lengthAt:]))
	if size <= magicAt || size > len(b) {
		return header{}, false
	}
	offset := int64(binary.BigEndian.Uint64(b))
	if b[magicAt] < 2 || size < batchHeaderSize {
		return header{size: size, next: offset + 1, leaderEpoch: fetched.NoLeaderEpoch, compressed: true}, true
	}
	return header{
		size:        size,
		next:        offset + int64(binary.BigEndian.Uint32(b[lastOffsetDeltaAt:])) + 1,
		leaderEpoch: int32(binary.BigEndian.Uint32(b[leaderEpochAt:])),
		compressed:  binary.BigEndian.Uint16(b[attributesAt:])&codecBits != 0,
	}, true
}

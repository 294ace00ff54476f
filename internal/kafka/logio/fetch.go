package logio

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
)

// fetchOverhead stands for a Fetch itself, so that many small ones are not free.
const fetchOverhead = 256

// ReadPoint is the next offset to read, with the leader epoch of the record before it.
type ReadPoint struct {
	Offset      int64
	LeaderEpoch int32
}

// At returns a read point with no leader epoch.
func At(offset int64) ReadPoint { return ReadPoint{Offset: offset, LeaderEpoch: fetched.NoLeaderEpoch} }

// Fetch is one answer of a broker: the log from From up to Next, not yet decoded. Decoding does not change it.
type Fetch struct {
	From int64
	Next ReadPoint
	// Removed means that retention took From. Next is then the log's start.
	Removed bool
	// Truncated means that the log was cut before From. Next is then the cut.
	Truncated bool
	// Failed means that Cursor.Ask came to nothing this time, for the reason in the cursor's Trouble.
	Failed bool
	// AtEnd means that no committed record lay beyond Next at some moment after Asked.
	AtEnd bool
	// Asked is when the request was made, and Arrived when its answer came.
	Asked, Arrived time.Time
	// Bytes counts what the broker sent.
	Bytes int

	topic     string
	partition int32
	fromEpoch int32
	batches   []byte
	// memory holds the batches of a Cursor's or a Lender's fetch.
	memory  *buffer
	aborted []abortedTransaction

	count int
	// nextBatch is the size of the batch at Next, if the broker sent its front.
	nextBatch     int
	transactional bool
}

// fill finds the fetch's end from the batch headers, so that the next can start before this one is decoded.
func (f *Fetch) fill(answer *kmsg.FetchResponseTopicPartition) {
	f.aborted, f.Bytes = answer.AbortedTransactions, len(answer.RecordBatches)
	whole := 0
	for {
		h, ok := readHeader(answer.RecordBatches[whole:])
		if !ok {
			break
		}
		whole += h.size
		f.count++
		f.transactional = f.transactional || h.attributes&transactionalBit != 0
		if h.next > f.Next.Offset {
			f.Next = ReadPoint{Offset: h.next, LeaderEpoch: h.leaderEpoch}
		}
	}
	f.batches, f.nextBatch = answer.RecordBatches[:whole], batchSize(answer.RecordBatches[whole:])
	f.AtEnd = f.Next.Offset >= stableEnd(answer)
}

// stableEnd allows for a broker without transactions, which gives no last stable offset.
func stableEnd(answer *kmsg.FetchResponseTopicPartition) int64 {
	if answer.LastStableOffset < 0 {
		return answer.HighWatermark
	}
	return answer.LastStableOffset
}

func (f *Fetch) moved() bool { return f.Next.Offset != f.From }

// Rewind makes a fetch that has not been decoded yet begin with its first batch, or at the offset if that is later.
func (f *Fetch) Rewind(offset int64) {
	if h, ok := readHeader(f.batches); ok && !h.old {
		f.From = min(f.From, max(h.first, offset))
	}
}

// Covers reports whether the offset lies from From up to Next.
func (f *Fetch) Covers(offset int64) bool { return f.From <= offset && offset < f.Next.Offset }

// Size is the memory that a Cursor's fetch takes.
func (f *Fetch) Size() int64 {
	if f.memory == nil {
		return fetchOverhead
	}
	return fetchOverhead + int64(cap(f.memory.bytes))
}

// Keep makes a Cursor's fetch outlast Cursor.Finish, until Release is called for it.
func (f *Fetch) Keep() {
	if f.memory != nil {
		f.memory.users.Add(1)
	}
}

// Release undoes one Keep, or gives back a Lender's fetch.
func (f *Fetch) Release() { f.memory.release() }

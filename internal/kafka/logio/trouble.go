package logio

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Trouble says why a reader gets nowhere. A reader that is well has no Err and does not wait for memory.
type Trouble struct {
	// Err is the last error since the last good fetch. A BadBatch stays until reading has passed the batch.
	Err error
	// WaitingForMemory means that the other partitions hold the memory for fetching or decompressing.
	WaitingForMemory bool
	// Since is when the errors began, or without Err the wait for memory.
	Since time.Time

	// Answered is when a broker last answered a fetch, with records or without. It is zero before the first.
	Answered time.Time
	// StableEnd and End are the last stable offset and the high watermark as last told.
	// If they differ, a transaction is open at StableEnd, and nothing after it can be read yet.
	StableEnd, End int64
}

func (t *Trouble) fail(err error) {
	if t.Err == nil {
		t.Since = time.Now()
	}
	t.Err = err
}

func (t *Trouble) clear() { t.Err, t.Since = nil, time.Time{} }

func (t *Trouble) answered(answer *kmsg.FetchResponseTopicPartition, at time.Time) {
	t.Answered = at
	// An answer that names another replica may leave the ends out.
	if answer.ErrorCode == 0 && answer.HighWatermark >= 0 {
		t.StableEnd, t.End = stableEnd(answer), answer.HighWatermark
	}
}

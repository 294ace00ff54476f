package processor

import (
	"time"

	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
)

// newBuffer returns the lanes' part of --max-buffer-bytes. The last quarter is for what is being fetched and decompressed.
func newBuffer(limit int64) *bufferpool.Pool { return bufferpool.New(limit - limit/4) }

// renewShare tells the pool what the machine needs, and reports whether the answer lets it do more.
func (w *worker) renewShare(now time.Time) bool {
	before := w.grant
	w.grant = w.buffer.Update(w.machine.Demand(), now)
	w.machine.SetBuffer(w.grant)
	return w.grant.Bytes != before.Bytes || w.grant.LargeEvent || w.grant.LargeRetry
}

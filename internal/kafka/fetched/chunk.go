// Package fetched holds decoded records of a partition. It is data only, so that the state machines need import no I/O.
package fetched

import (
	"time"

	"github.com/eep-stream/eep-stream/event"
)

// NoLeaderEpoch marks an offset that cannot be checked against a truncation.
const NoLeaderEpoch = -1

// MostHeaders bounds the memory of a record. One with more is no event, and lacks all but one of the rest.
const MostHeaders = 1 << 16

// Chunk holds all committed records of the offsets from From up to Next.
type Chunk struct {
	From, Next  int64
	LeaderEpoch int32
	Records     []event.Record
	// Arrived is when the broker's answer came, so every record is older than that.
	Arrived time.Time
}

// Done reports whether nothing is left of the chunk.
func (c *Chunk) Done() bool { return c.From >= c.Next }

// SkipTo drops what lies before the offset.
func (c *Chunk) SkipTo(offset int64) {
	for len(c.Records) > 0 && c.Records[0].Offset < offset {
		c.Records = c.Records[1:]
	}
	c.From = max(c.From, offset)
}

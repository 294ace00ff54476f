package checkpoint

import (
	"encoding/hex"
	"hash/fnv"

	"github.com/eep-stream/eep-stream/event"
)

// ReportsHeader names the header of a checkpoint's record that holds its ReportsDigest. It spares the
// registrar decoding a large checkpoint in which only offsets have moved.
const ReportsHeader = "eep-reports"

// ReportsDigest stands for the entries that have trouble or gaps, without their offsets.
func (c *Checkpoint) ReportsDigest() []byte {
	hash, w := fnv.New128a(), writer{texts: make(map[string]int64)}
	add := func(e Entry) {
		e.Offset = 0
		w.entry(&e)
		hash.Write(w.bytes)
		w.bytes = w.bytes[:0]
	}
	for i := range c.Entries {
		if e := &c.Entries[i]; e.Trouble != nil || len(e.Gaps) > 0 {
			add(*e)
		}
	}
	for i := range c.Parked {
		if p := &c.Parked[i]; p.Trouble != nil {
			add(p.Entry())
		}
	}
	return hex.AppendEncode(nil, hash.Sum(nil))
}

func reportsDigestOf(headers []event.Header) string {
	for _, h := range headers {
		if h.Key == ReportsHeader {
			return string(h.Value)
		}
	}
	return ""
}

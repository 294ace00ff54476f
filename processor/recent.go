package processor

import "github.com/eep-stream/eep-stream/internal/kafka/logio"

const mostRecentFetches = 256

// recent keeps the head reader's last fetches. A lane that is just behind, as every new one is,
// catches up from them at once, where fetching would leave it chasing a head that moves on.
type recent struct {
	fetches []*logio.Fetch
	bytes   int64
}

func (r *recent) add(f *logio.Fetch, mostBytes int64) {
	r.fetches, r.bytes = append(r.fetches, f), r.bytes+int64(f.Bytes)
	for len(r.fetches) > mostRecentFetches || (len(r.fetches) > 0 && r.bytes > mostBytes) {
		r.bytes -= int64(r.fetches[0].Bytes)
		r.fetches[0], r.fetches = nil, r.fetches[1:]
	}
}

// find returns nil unless a fetch covers the offset.
func (r *recent) find(offset int64) *logio.Fetch {
	for _, f := range r.fetches {
		if f.From <= offset && offset < f.Next.Offset {
			return f.Again(offset)
		}
	}
	return nil
}

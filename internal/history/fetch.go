package history

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// Smaller fetches go over the store's connections, where many can be on their way at once.
const leastLentBytes = 256 << 10

// readers keeps an idle reader for each partition, since a new one must first look up its broker.
type readers struct {
	mu   sync.Mutex
	idle map[readerKey]*logio.Reader
}

type readerKey struct {
	topic     logio.Topic
	partition int32
}

// swap leaves one reader, or nil, and returns the one that was there.
func (rs *readers) swap(p place, left *logio.Reader) *logio.Reader {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	key := readerKey{p.Topic, p.partition}
	was := rs.idle[key]
	rs.idle[key] = left
	return was
}

// read is one fetch of a track, as it is gone through.
type read struct {
	track   *track
	from    int64
	fetch   *logio.Fetch
	decoder *logio.Decoder
	chunk   fetched.Chunk
	// bookmarks has the places from which the next page could go on, in order.
	bookmarks []logio.Bookmark
}

// fetchAll fetches for each track at once. The reads must be closed, also after an error.
func (f *feed) fetchAll(ctx context.Context, y *layout, tracks []*track) ([]*read, error) {
	reads := make([]*read, len(tracks))
	all, ctx := errgroup.WithContext(ctx)
	for i, t := range tracks {
		r := &read{track: t, from: t.next, decoder: logio.NewEventDecoder(f.eventBytes), chunk: fetched.Chunk{From: t.next, Next: t.next}}
		reads[i] = r
		if r.fetch, r.bookmarks = f.leftovers.take(y.slots[t.slot], t.next); r.fetch != nil {
			r.decoder.Resume(r.fetch, &r.bookmarks[len(r.bookmarks)-1], t.next)
			continue
		}
		all.Go(func() (err error) {
			if r.fetch, err = f.fetch(ctx, y.slots[t.slot], t.next, t.fetchBytes); err == nil {
				r.decoder.Start(r.fetch)
			}
			return err
		})
	}
	return reads, all.Wait()
}

func (f *feed) fetch(ctx context.Context, p place, from int64, bytes int) (fetch *logio.Fetch, err error) {
	reader := f.readers.swap(p, nil)
	if reader == nil {
		reader = logio.NewReader(f.store.Client(), p.Topic, p.partition, 0)
	}
	defer f.readers.swap(p, reader)
	var lender *logio.Lender
	if max(bytes, reader.BatchBytes()) >= leastLentBytes {
		if lender, err = f.store.Lender(); err != nil {
			return nil, err
		}
	}
	reader.Resize(bytes, lender)
	// Others wait for the place that this fetch has, so Kafka gets a limited time.
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	err = kafkaconn.Retry(ctx, f.store.Logger, "reading topic "+p.Name, func() (err error) {
		if fetch, err = reader.Fetch(ctx, logio.At(from), 0); err == nil && fetch.Next.Offset == from {
			return fmt.Errorf("the broker has no record of %s partition %d at offset %d yet", p.Name, p.partition, from)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s partition %d at offset %d: %w", p.Name, p.partition, from, err)
	}
	return fetch, nil
}

// take returns up to n records, which are valid until the next call, and the offset that follows them.
func (r *read) take(n int) (records []event.Record, next int64, err error) {
	c := &r.chunk
	if len(c.Records) == 0 && r.decoder.More() {
		if b, ok := r.decoder.Bookmark(); ok && (len(r.bookmarks) == 0 || b.Offset() > r.from) {
			r.bookmarks = append(r.bookmarks, b)
		}
		if *c, err = r.decoder.Next(); err != nil {
			return nil, 0, err
		}
	}
	n = min(n, len(c.Records))
	switch records, c.Records = c.Records[:n], c.Records[n:]; {
	case len(c.Records) > 0:
		return records, c.Records[0].Offset, nil
	case r.decoder.More():
		return records, c.Next, nil
	}
	return records, r.fetch.Next.Offset, nil
}

func (r *read) done() bool { return len(r.chunk.Records) == 0 && !r.decoder.More() }

// moved is false while the decoder passes over the front of a batch that began before the fetch.
func (r *read) moved() bool { return r.track.next > r.from }

func (r *read) close() {
	r.chunk = fetched.Chunk{}
	r.decoder.Stop()
}

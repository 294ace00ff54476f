package history

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// tailFetchBytes is the memory for what a tail fetches and decompresses. It is apart from delivery's.
const tailFetchBytes = 16 << 20

var errPlaceLost = errors.New("retention or a truncation has taken the next record")

// heads follows the end of every partition. It serves one goroutine.
type heads struct {
	fetcher *logio.Fetcher
	all     []head
	// ready holds each slot at most once, so sending never blocks.
	ready chan int
}

type head struct {
	*logio.Cursor
	queued atomic.Bool
	// fetch is nil between fetches.
	fetch *logio.Fetch
	// bad means that a batch could not be read, and is being fetched again.
	bad bool
}

func (f *feed) openHeads(x extent) (*heads, error) {
	s := f.store
	fetcher, err := logio.NewFetcher(logio.FetcherConfig{Client: s.Client(), Options: s.KafkaOptions, Budget: tailFetchBytes, EventBytes: f.eventBytes})
	if err != nil {
		return nil, err
	}
	hs := &heads{fetcher: fetcher, all: make([]head, len(x.slots)), ready: make(chan int, len(x.slots))}
	for slot, p := range x.slots {
		hs.all[slot].Cursor = fetcher.Open(logio.CursorConfig{
			Topic: p.Topic, Partition: p.partition, Log: s.Logger.With("reader", "streams", "topic", p.Name, "partition", p.partition),
			Wake: func() { hs.wake(slot) }, Count: func(int) {},
		})
		hs.all[slot].Follow(logio.At(x.end[slot]))
	}
	return hs, nil
}

func (hs *heads) wake(slot int) {
	if hs.all[slot].queued.CompareAndSwap(false, true) {
		hs.ready <- slot
	}
}

// read gives the partitions turns of one chunk, until ctx ends or the log no longer has the place that one has got to.
// An error is one that waiting cannot cure.
func (hs *heads) read(ctx context.Context, offer func(slot int, chunk fetched.Chunk)) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case slot := <-hs.ready:
			h := &hs.all[slot]
			h.queued.Store(false)
			chunk, again, err := h.step()
			if errors.Is(err, errPlaceLost) {
				return nil
			} else if err != nil {
				return err
			}
			if !chunk.Done() {
				offer(slot, chunk)
			}
			if again {
				hs.wake(slot)
			}
		}
	}
}

// step returns the next chunk, which may be empty, and whether to call again without being woken.
func (h *head) step() (chunk fetched.Chunk, again bool, err error) {
	if h.fetch != nil && !h.Decoder.More() {
		h.fetch = nil
		h.Finish()
	}
	if h.fetch == nil {
		if h.fetch, err = h.Take(); h.fetch == nil {
			return chunk, false, err
		}
		if h.fetch.Removed || h.fetch.Truncated {
			return chunk, false, errPlaceLost
		}
		h.Decoder.Start(h.fetch)
	}
	from := h.Decoder.At()
	if chunk, err = h.Decoder.Next(); err != nil {
		h.fetch, h.bad = nil, true
		h.Refetch(from, err)
		return fetched.Chunk{}, false, nil
	}
	if h.bad && !chunk.Done() {
		h.bad = false
		h.Passed()
	}
	return chunk, !h.Decoder.Waiting(), nil
}

func (hs *heads) close() {
	for i := range hs.all {
		hs.all[i].Close()
	}
	hs.fetcher.Close()
}

package processor

import (
	"context"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	headWait = 5 * time.Second
	// An empty answer below the head comes from a leader that has not caught up.
	emptyReadPause = 100 * time.Millisecond
)

// fetching is what the readers of all partitions share.
type fetching struct{}

func (*fetching) start(*Processor) error { return nil }
func (*fetching) close()                 {}

// readers is a worker's two readers.
type readers struct {
	head, catchUp reading
	recent        recent
}

// holdsRecords reports whether fetched records wait for the machine to take them.
func (r *readers) holdsRecords() bool { return r.head.pending() || r.catchUp.pending() }

// releaseReaders is called once the worker and its tasks have ended.
func (w *worker) releaseReaders() {}

// reading is the worker's end of a reader: one fetch being routed, and one fetched ahead.
type reading struct {
	fetched chan *logio.Fetch
	// taken lets the head reader fetch the next, and wanted tells the catch-up reader where.
	taken  chan struct{}
	wanted chan int64
	asked  bool

	decoder *logio.Decoder
	chunk   fetched.Chunk
	// end is that of the fetch being routed.
	end int64
}

func (r *reading) pending() bool { return !r.chunk.Done() || r.decoder.More() }

func (r *reading) begin(f *logio.Fetch) {
	r.decoder.Start(f)
	r.chunk, r.end = fetched.Chunk{From: f.From, Next: f.From}, f.Next.Offset
}

func (r *reading) drop() {
	r.decoder.Stop()
	r.chunk = fetched.Chunk{}
}

// feed gives the fetch's next chunks to read, and reports whether that took any.
func (r *reading) feed(read func(*fetched.Chunk, time.Time) bool, now time.Time) (moved bool, err error) {
	for r.chunk.Done() && r.decoder.More() {
		if r.chunk, err = r.decoder.Next(); err != nil {
			return false, err
		}
	}
	moved = r.chunk.Done() || read(&r.chunk, now)
	if !r.pending() {
		r.drop()
	}
	return moved, nil
}

func (w *worker) startReaders(from logio.ReadPoint) {
	for _, r := range []*reading{&w.head, &w.catchUp} {
		*r = reading{
			fetched: make(chan *logio.Fetch, 1), taken: make(chan struct{}, 1), wanted: make(chan int64, 1),
			decoder: logio.NewDecoder(),
		}
	}
	w.spawn(w.serving, func(ctx context.Context) error { return w.fetchHead(ctx, from) })
	w.spawn(w.serving, w.fetchBehind)
}

// fetchBytes keeps what the readers hold in proportion to the buffer.
func (w *worker) fetchBytes() int32 { return int32(min(max(w.p.cfg.MaxBufferBytes/64, 128<<10), 1<<20)) }

func (w *worker) fetch(ctx context.Context, r *logio.Reader, from logio.ReadPoint, wait time.Duration) (f *logio.Fetch, err error) {
	err = kafkaconn.Retry(ctx, w.log, "reading events", func() error {
		f, err = r.Fetch(ctx, from, wait)
		return err
	})
	return f, err
}

func (w *worker) fetchHead(ctx context.Context, from logio.ReadPoint) error {
	cl, err := w.p.newClient()
	if err != nil {
		return err
	}
	defer cl.Close()
	reader := logio.NewReader(cl, w.topic.Topic, w.partition, w.fetchBytes())
	for {
		f, err := w.fetch(ctx, reader, from, headWait)
		if err != nil {
			return err
		}
		w.p.metrics.HeadFetched.Add(float64(f.Bytes))
		if f.Next.Offset == from.Offset {
			continue
		}
		from = f.Next
		w.head.fetched <- f
		w.inbox.wake()
		select {
		case <-w.head.taken:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *worker) fetchBehind(ctx context.Context) error {
	reader := logio.NewReader(w.p.client, w.topic.Topic, w.partition, w.fetchBytes())
	for {
		var offset int64
		select {
		case offset = <-w.catchUp.wanted:
		case <-ctx.Done():
			return nil
		}
		f, err := w.fetch(ctx, reader, logio.At(offset), 0)
		if err != nil {
			return err
		}
		w.p.metrics.CatchUpFetched.Add(float64(f.Bytes))
		if f.Next.Offset <= offset {
			if err := kafkaconn.Sleep(ctx, emptyReadPause); err != nil {
				return err
			}
		}
		w.catchUp.fetched <- f
		w.inbox.wake()
	}
}

// read gives each reader a turn, and reports whether either got anywhere.
func (w *worker) read(now time.Time) (bool, error) {
	headMoved, err := w.readHead(now)
	if err != nil {
		return false, err
	}
	catchUpMoved, err := w.readBehind(now)
	return headMoved || catchUpMoved, err
}

func (w *worker) readHead(now time.Time) (bool, error) {
	r := &w.head
	if r.pending() {
		return r.feed(w.machine.ReadHead, now)
	}
	if len(r.fetched) == 0 {
		return false, nil
	}
	f := <-r.fetched
	notify(r.taken)
	switch {
	case f.Removed:
		w.logGap(f)
		w.machine.HeadRemoved(f.Next.Offset, now)
	case f.Truncated:
		w.log.Error("Kafka truncated the log and lost acknowledged events; going on from the cut",
			"first_offset", f.Next.Offset, "last_offset", f.From-1)
		w.p.metrics.Truncations.Inc()
		w.recent = recent{}
		w.machine.Truncated(f.Next.Offset, now)
	default:
		w.recent.add(f, int64(w.fetchBytes()))
		r.begin(f.Again(f.From))
	}
	return true, nil
}

func (w *worker) readBehind(now time.Time) (bool, error) {
	r := &w.catchUp
	if r.pending() {
		if w.machine.NeedsRead(r.chunk.From, r.end) {
			return r.feed(w.machine.ReadBehind, now)
		}
		r.drop()
	}
	if len(r.fetched) == 0 {
		return !r.asked && w.askBehind(), nil
	}
	f := <-r.fetched
	r.asked = false
	switch {
	case f.Removed:
		w.logGap(f)
		w.machine.BehindRemoved(f.Next.Offset, now)
	case !f.Truncated:
		// The head reader finds any truncation too, and deals with it.
		r.begin(f)
	}
	return true, nil
}

// askBehind starts the next catch-up read, if any is needed, and reports whether it is there already.
func (w *worker) askBehind() bool {
	offset, needed := w.machine.NextRead()
	if !needed {
		return false
	}
	if f := w.recent.find(offset); f != nil {
		w.catchUp.begin(f)
		return true
	}
	w.catchUp.asked = true
	w.catchUp.wanted <- offset
	return false
}

func (w *worker) logGap(f *logio.Fetch) {
	w.log.Warn("retention removed events before they were delivered; going on from the oldest one left",
		"first_offset", f.From, "last_offset", f.Next.Offset-1)
}

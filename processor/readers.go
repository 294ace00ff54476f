package processor

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// While other partitions wait for memory, a reader gives up what it holds once the machine has refused it for
// longestRefusal in all. If the machine has taken nothing for that long, shortestRefusal is enough.
const (
	longestRefusal  = time.Second
	shortestRefusal = 100 * time.Millisecond
)

// fetching is what the readers of all partitions share.
type fetching struct {
	fetcher     atomic.Pointer[logio.Fetcher]
	recent      recent
	replayTurns replayTurns
	budget      int64
}

func (f *fetching) start(p *Processor) error {
	f.budget = p.cfg.MaxBufferBytes / 4
	fetcher, err := logio.NewFetcher(logio.FetcherConfig{Client: p.client, Options: p.opts, Budget: f.budget, EventBytes: p.cfg.MaxEventBytes})
	f.fetcher.Store(fetcher)
	return err
}

func (f *fetching) close() { f.fetcher.Load().Close() }

// held returns the bytes that are fetched or decompressed and wait to be routed.
// It may be called from any goroutine, at any time.
func (f *fetching) held() int64 {
	fetcher := f.fetcher.Load()
	if fetcher == nil {
		return 0
	}
	return fetcher.Held()
}

// trimRecent makes the recent fetches give way to those that are in use.
func (f *fetching) trimRecent() {
	// Producers' batches are up to a megabyte by default, and even the least budget should keep two.
	f.recent.trim(min(f.fetcher.Load().Spare(), max(f.budget/4, logio.LeastBudget*3/4)))
}

// readers is a worker's two readers.
type readers struct {
	head, catchUp reading
	replayer      replayer
	// headTurn is set while the head reader may have to wait for the sender to catch up with it.
	headTurn sender.Turn
}

// holdsRecords reports whether fetched records wait for the machine to take them.
func (r *readers) holdsRecords() bool {
	return !r.head.chunk.Done() || !r.catchUp.chunk.Done() || r.headTurn != 0
}

// headTrouble and catchUpTrouble say why that reader gets nowhere. They may be called from any goroutine, at any time.
func (r *readers) headTrouble() logio.Trouble    { return r.head.trouble() }
func (r *readers) catchUpTrouble() logio.Trouble { return r.catchUp.trouble() }

// reading is the worker's end of a reader: the fetch that is being routed.
type reading struct {
	cursor *logio.Cursor
	// shown is the cursor, for other goroutines.
	shown atomic.Pointer[logio.Cursor]
	// asked means that the catch-up reader waits for its fetch, and keeps that the one it has is to join the recent ones.
	asked, keeps bool

	// fetch is nil between fetches. The chunk began at chunkFrom.
	fetch     *logio.Fetch
	chunk     fetched.Chunk
	chunkFrom logio.ReadPoint

	// refused is for how long the machine has refused this fetch, up to refusedAt if it still does.
	refused            time.Duration
	refusedAt, takenAt time.Time
	// bad means that the batch at badAt could not be read.
	bad   bool
	badAt int64
}

func (r *reading) trouble() logio.Trouble {
	if c := r.shown.Load(); c != nil {
		return c.Trouble()
	}
	return logio.Trouble{}
}

func (r *reading) begin(f *logio.Fetch, offset int64) {
	r.cursor.Decoder.StartAt(f, offset)
	r.fetch, r.chunk = f, fetched.Chunk{From: offset, Next: offset}
	r.refused, r.refusedAt = 0, time.Time{}
}

func (r *reading) forget() { r.fetch, r.chunk = nil, fetched.Chunk{} }

func (r *reading) finish() {
	r.forget()
	r.cursor.Finish()
}

func (r *reading) done() bool { return r.chunk.Done() && !r.cursor.Decoder.More() }

// feed gives the fetch's next chunk to read, and reports whether it got anywhere.
func (r *reading) feed(read func(*fetched.Chunk, time.Time) bool, now time.Time) bool {
	if d := &r.cursor.Decoder; r.chunk.Done() && d.More() {
		var err error
		r.chunkFrom = d.At()
		if r.chunk, err = d.Next(); err != nil {
			r.bad, r.badAt = true, r.chunkFrom.Offset
			r.forget()
			r.cursor.Refetch(r.chunkFrom, err)
			return true
		}
		if r.chunk.Done() {
			return !d.Waiting()
		}
	}
	if !r.refusedAt.IsZero() {
		r.refused += now.Sub(r.refusedAt)
	}
	if r.chunk.Done() || read(&r.chunk, now) {
		r.refusedAt, r.takenAt = time.Time{}, now
		return true
	}
	r.refusedAt = now
	stuck := r.refused >= longestRefusal || (r.refused >= shortestRefusal && now.Sub(r.takenAt) >= longestRefusal)
	if stuck && r.cursor.InTheWay() {
		from := r.chunkFrom
		if r.chunk.From > from.Offset {
			from = logio.ReadPoint{Offset: r.chunk.From, LeaderEpoch: r.chunk.LeaderEpoch}
		}
		r.forget()
		r.cursor.Yield(from)
		return true
	}
	return false
}

func (r *reading) passBadBatch() {
	r.bad = false
	r.cursor.Passed()
}

func (w *worker) startReaders(from logio.ReadPoint) {
	open := func(r *reading, bytes prometheus.Counter) {
		r.cursor = w.p.fetching.fetcher.Load().Open(logio.CursorConfig{
			Topic: w.topic.Topic, Partition: w.partition, Log: w.log,
			Wake: w.inbox.wake, Count: func(n int) { bytes.Add(float64(n)) },
		})
		r.shown.Store(r.cursor)
	}
	w.replayer = replayer{wake: w.inbox.wake, stepRecords: firstStepRecords}
	open(&w.head, w.p.metrics.HeadFetched)
	open(&w.catchUp, w.p.metrics.CatchUpFetched)
	w.head.cursor.Follow(from)
}

// releaseReaders gives back all that the readers hold. The worker's goroutine calls it, once or more, when it reads no more.
func (w *worker) releaseReaders() {
	for _, r := range []*reading{&w.head, &w.catchUp} {
		if r.cursor != nil {
			r.forget()
			r.cursor.Close()
		}
	}
	w.p.fetching.replayTurns.giveBack(&w.replayer, 0)
	w.p.fetching.recent.forget(&w.readers)
}

// read gives each reader a turn, and reports whether either got anywhere.
func (w *worker) read(now time.Time) (bool, error) {
	headMoved, err := w.readHead(now)
	if err != nil {
		return false, w.readingFailed(err)
	}
	catchUpMoved, err := w.readBehind(now)
	return headMoved || catchUpMoved, w.readingFailed(err)
}

func (w *worker) readHead(now time.Time) (bool, error) {
	r, shared, sending := &w.head, &w.p.fetching, w.p.sender.Load()
	if !sending.Reached(w.headTurn) {
		return false, nil
	}
	w.headTurn = 0
	if r.bad && w.machine.Head() != r.badAt {
		r.passBadBatch()
	}
	if r.fetch == nil {
		f, err := r.cursor.Take()
		if f == nil {
			return false, err
		}
		if w.headLost(f, now) {
			r.finish()
			return true, nil
		}
		r.begin(f, f.From)
	}
	from, lanes := w.machine.Head(), w.machine.Lanes()
	moved := r.feed(w.machine.ReadHead, now)
	read := w.machine.Head() - from
	w.replayer.noteHeadRead(read)
	// Only new lanes count, and one for each event. So a few subscriptions that take everything hold up no others.
	w.headTurn = sending.TurnAfter(min(w.machine.Lanes()-lanes, int(read)))
	if r.fetch != nil && r.done() {
		shared.recent.add(&w.readers, r.fetch, r.fetch.Next.Offset)
		r.finish()
		shared.trimRecent()
		return true, nil
	}
	return moved, nil
}

// headLost reports whether the fetch says that the log no longer has the head, and if so moves it.
func (w *worker) headLost(f *logio.Fetch, now time.Time) bool {
	switch {
	case f.Removed:
		w.logGap(f)
		w.machine.HeadRemoved(f.Next.Offset, now)
	case f.Truncated:
		w.log.Error("Kafka truncated the log and lost acknowledged events; going on from the cut",
			"first_offset", f.Next.Offset, "last_offset", f.From-1)
		w.p.metrics.Truncations.Inc()
		w.p.fetching.recent.forget(&w.readers)
		// What the catch-up reader holds or waits for may be from before the cut.
		w.catchUp.forget()
		w.catchUp.asked = false
		w.catchUp.cursor.Reset()
		w.machine.Truncated(f.Next.Offset, now)
	}
	return f.Removed || f.Truncated
}

func (w *worker) readBehind(now time.Time) (bool, error) {
	r := &w.catchUp
	if r.bad && !w.machine.NeedsRead(r.badAt, r.badAt+1) {
		r.passBadBatch()
	}
	if r.fetch != nil && !r.done() && w.machine.NeedsRead(r.chunk.From, r.fetch.Next.Offset) {
		return w.stepBehind(now), nil
	}
	w.p.fetching.replayTurns.giveBack(&w.replayer, 0)
	if r.fetch != nil {
		if r.keeps && r.fetch.Covers(r.fetch.From) {
			w.p.fetching.recent.add(&w.readers, r.fetch, r.cursor.Decoder.At().Offset)
		}
		r.finish()
		w.p.fetching.trimRecent()
	}
	if !r.asked {
		return w.askBehind(), nil
	}
	f, err := r.cursor.Take()
	if f == nil {
		return false, err
	}
	// The head reader would not notice a truncation beyond the head, so what lies there must not be kept.
	r.asked, r.keeps = false, !f.Failed && !f.Removed && !f.Truncated && f.Next.Offset <= w.machine.Head()
	// A long replay would only push out the fetches that retries and new lanes need.
	r.keeps = r.keeps && !w.machine.ReplaysBesideOthers(f.From)
	switch {
	case f.Failed:
		r.bad, r.badAt = true, f.From
	case f.Removed:
		w.logGap(f)
		w.machine.BehindRemoved(f.Next.Offset, now)
	}
	// Those have no records, nor has a truncated one. The head reader finds any truncation too, and deals with it.
	r.begin(f, f.From)
	w.p.fetching.trimRecent()
	return true, nil
}

func (w *worker) feedBehind(read func(*fetched.Chunk, time.Time) bool, now time.Time) bool {
	moved := w.catchUp.feed(read, now)
	if w.catchUp.fetch == nil && w.catchUp.bad {
		// A lane beyond the bad batch would otherwise be given the same fetch again and again.
		w.p.fetching.recent.forget(&w.readers)
	}
	return moved
}

// askBehind starts the next catch-up read, if any is needed, and reports whether it is there already.
func (w *worker) askBehind() bool {
	// In so many turns, the machine offers each of the cursors that it would serve.
	const turns = 4
	r := &w.catchUp
	for range turns {
		offset, needed := w.machine.NextRead()
		if !needed {
			break
		}
		if f := w.findRecent(offset); f.Fetch != nil {
			r.cursor.Adopt(f.Fetch)
			r.begin(f.Fetch, min(offset, f.decodedTo))
			r.keeps = false
			return true
		}
		ask := r.cursor.Ask
		// With all its credit unspent, a replay is not keeping up with the head.
		if w.machine.ReplaysBesideOthers(offset) && w.replayer.credit < mostCredit {
			ask = r.cursor.AskSparingly
		}
		if r.asked = ask(offset); r.asked {
			break
		}
	}
	return false
}

// findRecent returns no fetch unless one in memory covers the offset. The caller must release it.
func (w *worker) findRecent(offset int64) recentFetch {
	if !w.catchUp.cursor.MayAdopt() {
		return recentFetch{}
	}
	if f := w.head.fetch; f != nil && f.Covers(offset) {
		f.Keep()
		return recentFetch{Fetch: f, decodedTo: offset}
	}
	return w.p.fetching.recent.find(&w.readers, offset)
}

func (w *worker) logGap(f *logio.Fetch) {
	w.log.Warn("retention removed events before they were delivered; going on from the oldest one left",
		"first_offset", f.From, "last_offset", f.Next.Offset-1)
}

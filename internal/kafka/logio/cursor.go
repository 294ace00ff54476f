package logio

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// A cursor that holds less than this goes on fetching however scarce memory is, and so stays in the poll.
	alwaysAheadBytes = 16 << 10

	firstBadPause   = 100 * time.Millisecond
	longestBadPause = 10 * time.Second
	longestYield    = 8 * time.Second
)

// CursorConfig holds a Cursor's settings. Its functions must not block, nor call the Fetcher.
type CursorConfig struct {
	Topic     Topic
	Partition int32
	Log       *slog.Logger
	// Wake is called when Take has something, when the Decoder has its memory, and when Ask is worth another try.
	Wake func()
	// Count is told the bytes of each answer.
	Count func(bytes int)
}

// Cursor is one reader of a partition. It either follows the log or is asked for one fetch at a time,
// and a partition has at most one that follows. It serves one goroutine, but for Trouble.
type Cursor struct {
	// Decoder takes its memory from the fetcher's budget.
	Decoder Decoder

	f         *Fetcher
	topic     Topic
	partition int32
	log       *slog.Logger
	wake      func()
	count     func(int)
	// ready spares Take the lock when there is nothing to take.
	ready atomic.Bool

	want  *want
	queue []*Fetch
	taken *Fetch
	held  int64
	// behind means that the log is known to have records for it.
	behind  bool
	sizes   batchSizes
	sparing bool
	yields  int
	final   error
	trouble Trouble
	warned  bool
	bad     badBatch
}

// badBatch is the batch that could not be decoded, if err is set.
type badBatch struct {
	err                      error
	offset                   int64
	tries                    int
	since, retryAt, warnedAt time.Time
}

// Open returns a cursor that fetches nothing yet.
func (f *Fetcher) Open(cfg CursorConfig) *Cursor {
	c := &Cursor{f: f, topic: cfg.Topic, partition: cfg.Partition, log: cfg.Log, wake: cfg.Wake, count: cfg.Count}
	c.Decoder.valueBytes, c.Decoder.contents.claim = f.valueBytes, claim{account: &f.decoding, wake: cfg.Wake}
	c.restart(ReadPoint{}, false)
	return c
}

// change runs do under the fetcher's lock, and then whatever that makes possible.
func (c *Cursor) change(do func()) {
	c.f.mu.Lock()
	defer c.f.mu.Unlock()
	do()
	if c.want.place == parked && !c.want.dropped {
		c.want.schedule()
	}
	c.f.dispatch()
}

// Follow fetches from that point on, a little ahead of Take.
func (c *Cursor) Follow(from ReadPoint) {
	c.Decoder.Stop()
	c.change(func() { c.restart(from, true) })
}

// Ask fetches once from the offset, which the log is known to have. The last answer must have been taken.
// It reports false while the batch there is bad and is not to be fetched again yet.
func (c *Cursor) Ask(offset int64) (asked bool) { return c.ask(offset, false) }

// AskSparingly is Ask for a reader in no hurry, which takes a third of its share of the memory.
func (c *Cursor) AskSparingly(offset int64) (asked bool) { return c.ask(offset, true) }

func (c *Cursor) ask(offset int64, sparing bool) (asked bool) {
	c.change(func() {
		if asked = c.bad.err == nil || c.bad.offset != offset || !time.Now().Before(c.bad.retryAt); !asked {
			return
		}
		w := c.want
		if offset != w.next.Offset {
			c.sizes.next = 0
		}
		w.next, w.asked, c.sparing = At(offset), true, sparing
		c.setBehind(true)
	})
	return asked
}

// Take returns the next fetch, or nil. It is valid until Finish, which must come before the next Take.
// An error is one that waiting cannot cure.
func (c *Cursor) Take() (f *Fetch, err error) {
	if !c.ready.Load() {
		return nil, nil
	}
	c.change(func() {
		if len(c.queue) == 0 {
			err = c.final
			return
		}
		f = c.queue[0]
		c.taken, c.queue = f, slices.Delete(c.queue, 0, 1)
		c.ready.Store(len(c.queue) > 0 || c.final != nil)
	})
	return f, err
}

// MayAdopt reports false for a cursor that has yielded or met a bad batch, and so has to wait its turn in Ask.
func (c *Cursor) MayAdopt() bool { return c.yields == 0 && c.bad.err == nil }

// Adopt stands for Ask and Take, with a fetch that the caller has kept. Finish releases it.
func (c *Cursor) Adopt(f *Fetch) {
	c.change(func() {
		c.taken = f
		c.charge(f.Size())
	})
}

// Finish stops the Decoder and gives back the fetch that was taken, if any.
func (c *Cursor) Finish() {
	if c.Decoder.Stop(); c.taken == nil {
		return
	}
	c.change(func() {
		c.discard(c.taken)
		c.taken, c.yields = nil, 0
		c.setBehind(c.behind && (c.want.follows || c.want.asked))
	})
}

// InTheWay reports whether a partition waits for a kind of memory that this cursor holds or has asked for.
// What the Decoder has asked for may be given to it at any time, which it learns only in its next call.
func (c *Cursor) InTheWay() bool {
	return (c.taken != nil && c.f.short.Load()) || (c.Decoder.contents.claim.open && c.f.decoding.short.Load())
}

// Yield gives up all that the cursor holds. It fetches again, from that point if it follows,
// once memory is plentiful, and in any case after some seconds.
func (c *Cursor) Yield(from ReadPoint) {
	c.Decoder.Stop()
	c.change(func() {
		c.restart(from, c.want.follows)
		c.yields++
		c.want.roomWait = min(roomEvery<<min(c.yields, 8), longestYield)
	})
}

// Refetch gives up all that the cursor holds, because the batch at that point is a BadBatch, and says so.
// It is fetched again after a pause that grows with each try, and is the cursor's Trouble until Passed.
func (c *Cursor) Refetch(from ReadPoint, fault error) {
	c.Decoder.Stop()
	c.change(func() {
		c.restart(from, c.want.follows)
		w, bad, now := c.want, &c.bad, time.Now()
		if bad.err == nil {
			*bad = badBatch{since: now, warnedAt: bad.warnedAt}
		}
		pause := min(firstBadPause<<min(bad.tries, 8), longestBadPause)
		bad.err, bad.offset, bad.retryAt = fault, from.Offset, now.Add(pause)
		if bad.tries++; bad.tries > 1 {
			// If the damage is a follower's, the leader's copy may be whole.
			c.f.rackOffAt = now
		}
		if w.pause = pause; !w.follows {
			// Other offsets may be asked for meanwhile.
			w.pause = firstBadPause
			time.AfterFunc(pause, c.wake)
		}
		if now.Sub(bad.warnedAt) > remindEvery {
			bad.warnedAt = now
			c.log.Error("a record batch cannot be read: this partition waits at it and fetches it again, and nothing is skipped",
				"offset", from.Offset, "error", fault)
		}
	})
}

// Passed says that reading no longer waits at the bad batch, or at the offset for which Ask failed.
func (c *Cursor) Passed() {
	c.change(func() {
		if c.bad.err = nil; !c.want.follows && !c.want.asked {
			c.trouble.clear()
		}
	})
}

// Reset gives up all that the cursor holds or has asked for.
func (c *Cursor) Reset() {
	c.Decoder.Stop()
	c.change(func() { c.restart(ReadPoint{}, false) })
}

// Close gives up all that the cursor holds, for good.
func (c *Cursor) Close() {
	c.Decoder.Stop()
	c.change(func() {
		c.restart(ReadPoint{}, false)
		c.want.drop()
		c.bad.err = nil
		c.trouble.clear()
	})
}

// Trouble may be called from any goroutine.
func (c *Cursor) Trouble() Trouble {
	short := c.Decoder.contents.claim.waitingSince()
	c.f.mu.Lock()
	defer c.f.mu.Unlock()
	t, w := c.trouble, c.want
	if t.Err == nil && c.bad.err != nil {
		t.Err, t.Since = c.bad.err, c.bad.since
	}
	// A session's answers leave out the partitions that have no news.
	if w.place == polled && w.on.poll.answered.After(w.listedAt) && w.on.poll.answered.After(t.Answered) {
		t.Answered = w.on.poll.answered
	}
	switch {
	case c.held > 0 || (w.place != listed && w.place != polled):
	case !c.behind:
		short = w.on.poll.shortSince
	case w.on.backlogsShort:
		short = w.listedAt
	}
	if t.WaitingForMemory = !short.IsZero(); t.Err == nil {
		t.Since = short
	}
	return t
}

func (c *Cursor) restart(from ReadPoint, follows bool) {
	if c.want != nil {
		c.want.drop()
	}
	for _, f := range append(c.queue, c.taken) {
		c.discard(f)
	}
	c.queue, c.taken, c.sizes.next = nil, nil, 0
	c.ready.Store(c.final != nil)
	c.setBehind(c.behind && follows)
	c.want = &want{
		source: source{locator: c.f.locator, topic: c.topic, partition: c.partition},
		cursor: c, next: from, follows: follows,
	}
}

func (c *Cursor) discard(f *Fetch) {
	if f != nil {
		c.charge(-f.Size())
		f.Release()
	}
}

func (c *Cursor) charge(bytes int64) {
	c.held += bytes
	c.f.held.Add(bytes)
}

func (c *Cursor) setBehind(behind bool) {
	switch {
	case behind && !c.behind:
		c.f.behind++
	case !behind && c.behind:
		c.f.behind--
	}
	c.behind = behind
}

// fetchBytes shares the memory among the partitions that have a backlog. Idle ones do not count.
func (c *Cursor) fetchBytes() int {
	share := c.f.promptLimit() / int64(2*max(c.f.behind, 1))
	if c.sparing {
		share /= 3
	}
	return min(max(int(share), leastFetchBytes), c.f.largestFetch())
}

// hasRoom reports whether a cursor that follows should fetch more.
func (c *Cursor) hasRoom() bool {
	f, queued := c.f, c.held
	if c.taken != nil {
		queued -= c.taken.Size()
	}
	switch {
	case c.held == 0:
		return true
	case c.yields > 0:
		return false
	case c.held < alwaysAheadBytes:
		return true
	}
	return queued < int64(c.fetchBytes()/2) && f.held.Load()+f.reserved < f.aheadLimit()
}

func (c *Cursor) failForGood(err error) {
	c.final = err
	c.ready.Store(true)
	c.wake()
}

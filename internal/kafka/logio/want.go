package logio

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	firstPause   = 25 * time.Millisecond
	longestPause = time.Second
	// A leader election is over sooner than this, and is not worth a log line.
	quietFor    = 2 * time.Second
	remindEvery = 30 * time.Second
	// An empty answer to Ask comes from a broker that has not caught up.
	emptyPause = 100 * time.Millisecond
	// A cursor that has yielded looks this often whether there is room again.
	roomEvery = 250 * time.Millisecond
)

// place is where a want is. It is in one place at a time.
type place int

const (
	// parked: nothing is asked for, or the cursor holds enough.
	parked place = iota
	// away: a goroutine of its own pauses, or finds the leader.
	away
	// listed: it waits for a line.
	listed
	requested
	polled
)

// want is a cursor's reading from one point on. A cursor that starts again drops its want and makes
// another, so that no answer on its way is taken for the new one.
type want struct {
	source
	cursor *Cursor
	next   ReadPoint
	// follows means that it fetches on by itself. Otherwise asked is set until it has had one answer.
	follows, asked bool
	dropped        bool
	cancel         context.CancelFunc

	place place
	// on is the broker at which it is listed, requested or polled, and listedAt since when.
	on       *broker
	listedAt time.Time
	failures int
	// Before its next request it waits for pause, and then up to roomWait for memory to be plentiful.
	pause, roomWait time.Duration
}

func (w *want) key() partitionKey { return partitionKey{w.topic.Name, w.partition} }

func (w *want) drop() {
	if w.place == polled {
		w.on.poll.leave(w)
	}
	if w.dropped = true; w.cancel != nil {
		w.cancel()
	}
}

// schedule finds the next place for a want that has none.
func (w *want) schedule() { w.scheduleSince(time.Now()) }

// scheduleSince lists it in front of those that came after that time.
func (w *want) scheduleSince(since time.Time) {
	c, now := w.cursor, time.Now()
	w.place = parked
	if (w.follows && !c.hasRoom()) || (!w.follows && !w.asked) {
		return
	}
	if !w.located || w.pause > 0 || w.roomWait > 0 {
		w.goAway(nil)
		return
	}
	w.leaveFollower(now)
	b := c.f.broker(w.broker)
	queue := &b.joining
	if c.behind {
		if queue = &b.prompt; w.wait(now) > 0 {
			queue = &b.slow
		}
	}
	at := len(*queue)
	for at > 0 && (*queue)[at-1].listedAt.After(since) {
		at--
	}
	w.place, w.on, w.listedAt = listed, b, since
	*queue = slices.Insert(*queue, at, w)
}

// answered takes the answer, and reports whether it changed anything.
func (w *want) answered(x *exchange, a *answer) bool {
	c, f := w.cursor, w.newFetch(w.next, x.asked)
	c.trouble.answered(a.FetchResponseTopicPartition, f.Arrived)
	c.count(len(a.RecordBatches))
	accepted, err := w.accept(f, a.FetchResponseTopicPartition)
	switch {
	case err != nil:
		w.fail(err)
		return true
	case !accepted:
	case f.moved() && !f.AtEnd && f.transactional && f.aborted == nil && a.last && x.request.MaxBytes < math.MaxInt32:
		// The embedded broker leaves out the list of aborted transactions where it reaches a request's limit.
		// A request for a backlog has no such limit.
		c.setBehind(true)
	case f.moved():
		c.sizes.learn(f)
		f.memory, a.memory = a.memory, nil
		w.deliver(f)
	case f.AtEnd && w.follows:
		w.succeeded()
		c.setBehind(false)
		w.schedule()
		return x.backlog
	case f.AtEnd:
		w.deliver(f)
	case !x.backlog:
		c.setBehind(true)
	case a.crowded:
		// Its next batch is over its limit, or the broker reads only one partition from tiered storage at a time.
		if c.sizes.next = f.nextBatch; c.sizes.next == 0 && w.patience == 0 {
			c.sizes.usual = max(c.sizes.usual, min(2*c.sizes.limit(c.fetchBytes()), c.f.largestFetch()))
		}
		w.scheduleSince(w.listedAt)
		return true
	case x.request.wait() == 0:
		w.bePatient(f.Arrived)
	default:
		w.bePatient(f.Arrived)
		w.fail(whyEmpty(f))
		return true
	}
	w.schedule()
	return true
}

// unanswered is for a want that the response leaves out.
func (w *want) unanswered(x *exchange) {
	if x.backlog {
		w.fail(errNoRecords)
	} else {
		w.schedule()
	}
}

func (w *want) deliver(f *Fetch) {
	c := w.cursor
	if !f.Failed {
		w.succeeded()
	}
	if w.next, w.asked = f.Next, false; !w.follows && !f.Failed && f.Next.Offset <= f.From {
		w.pause = emptyPause
	}
	if w.follows && !f.Removed && !f.Truncated {
		c.setBehind(!f.AtEnd)
	}
	c.queue = append(c.queue, f)
	c.charge(f.Size())
	c.ready.Store(true)
	c.wake()
}

func (w *want) succeeded() {
	c := w.cursor
	w.failures = 0
	c.trouble.clear()
	if c.warned {
		c.warned, c.f.warnedAt = false, time.Time{}
		c.log.Info("Kafka answers again", "doing", "reading events")
	}
}

func (w *want) fail(cause error) {
	if w.onFollower() && w.failures > 0 {
		w.cursor.f.rackOffAt = time.Now()
	}
	if w.failures > 0 {
		w.pause = min(firstPause<<min(w.failures, 6), longestPause)
	}
	w.failures++
	w.goAway(cause)
}

// goAway deals with the cause, if there is one, and then finds the leader. Until the want
// is back, only the goroutine that this starts touches its source.
func (w *want) goAway(cause error) {
	f := w.cursor.f
	if w.place = away; f.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(f.ctx)
	from, pause, roomWait := w.next, w.pause, w.roomWait
	w.cancel, w.pause, w.roomWait = cancel, 0, 0
	f.tasks.Go(func() {
		defer cancel()
		for ; roomWait > 0; roomWait -= roomEvery {
			if kafkaconn.Sleep(ctx, roomEvery) != nil || f.roomy() {
				break
			}
		}
		found, err := w.recover(ctx, from, cause, pause)

		f.mu.Lock()
		defer f.mu.Unlock()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			w.cursor.failForGood(err)
			return
		case found != nil:
			w.deliver(found)
		case cause != nil && !w.follows:
			// The fault may lie with this offset, so the caller gets the chance to ask for another.
			failed := w.newFetch(from, time.Now())
			failed.Failed = true
			w.deliver(failed)
		}
		if w.id != [16]byte{} {
			f.names[w.id] = w.topic.Name
		}
		w.schedule()
		f.dispatch()
	})
}

// recover returns once the partition can be fetched again, or with an error that waiting cannot cure.
// It returns a fetch if the log no longer has the point.
func (w *want) recover(ctx context.Context, from ReadPoint, cause error, pause time.Duration) (found *Fetch, err error) {
	outOfRange := errors.Is(cause, kerr.OffsetOutOfRange)
	try := func(ctx context.Context) (err error) {
		if !w.located {
			if found, err = w.locate(ctx, from); found != nil || err != nil {
				return err
			}
		}
		if outOfRange {
			// If the offset turns out to be in the log, the next fetch decides.
			found, err = w.explainOutOfRange(ctx, from)
			outOfRange = !errors.Is(err, kerr.OffsetOutOfRange)
		}
		return err
	}
	if outOfRange {
		cause = nil
	}
	// The fetcher logs for all partitions, so that a broker that is down is not reported a thousand times.
	err = kafkaconn.Retry(ctx, slog.New(slog.DiscardHandler), "reading events", func() error {
		err := cause
		if cause = nil; err == nil {
			if err := kafkaconn.Sleep(ctx, pause); err != nil {
				return err
			}
			asking, cancel := context.WithTimeout(ctx, kafkaconn.AskTimeout)
			defer cancel()
			pause, err = 0, try(asking)
		}
		if err != nil {
			w.lose()
			err = w.at(from.Offset, err)
			w.report(err)
		}
		return err
	})
	return found, err
}

func (w *want) report(err error) {
	c, now := w.cursor, time.Now()
	c.f.mu.Lock()
	defer c.f.mu.Unlock()
	if w.dropped {
		return
	}
	if c.trouble.fail(err); now.Sub(c.trouble.Since) > quietFor && now.Sub(c.f.warnedAt) > remindEvery {
		c.warned, c.f.warnedAt = true, now
		c.log.Warn("waiting for Kafka", "doing", "reading events", "error", err)
	}
}

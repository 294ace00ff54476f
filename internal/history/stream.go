package history

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/shape"
)

// What a stream takes at a time from the log, and from the tail. The second is all that a blocked reader holds.
const (
	catchUpEvents, catchUpBytes = 4096, 4 << 20
	liveBytes                   = 32 << 10
)

// Stream serves one goroutine.
//
// It joins the tail at once, and reads by itself only what lies between its position and where it joined. So many
// streams that come back together each read a fixed part of the log, however long they wait for each other.
type Stream struct {
	feed  *feed
	query Query
	// gap is what must be read before the tail's events. Its low is the stream's position.
	gap span
	// follower is nil if the query has an end.
	follower *follower
}

// batch bounds what one call of next visits.
type batch struct {
	limit, maxBytes int
	// share is nil for a stream, and keeps says that the visitor holds on to the bodies.
	share *memoryShare
	keeps bool
}

// A shaper's buffer may be as large as an event, so idle streams have none.
var shapers = sync.Pool{New: func() any { return new(shape.Shaper) }}

func (f *feed) open(q Query, from span) (*Stream, error) {
	s := &Stream{feed: f, query: q}
	return s, s.startAt(from)
}

func (s *Stream) startAt(from span) (err error) {
	s.gap = span{extent: extent{layout: from.layout}, low: slices.Clone(from.low), high: slices.Clone(from.high), exact: from.exact, mark: from.mark}
	if s.query.Until == "" {
		s.follower, err = s.feed.follow(from.extent, s.query.Wanted, s.gap.high)
	}
	return err
}

// Next waits for events, and visits the next few, each with the cursor that goes on after it. It returns nil without any
// once quiet has passed, and io.EOF after the event of Until. An event's body is valid only during its visit.
func (s *Stream) Next(ctx context.Context, quiet time.Duration, visit func(e Event, cursor string) error) error {
	return s.next(ctx, time.Now().Add(quiet), batch{limit: catchUpEvents, maxBytes: catchUpBytes}, func(e Event) error {
		return visit(e, s.Cursor())
	})
}

// Cursor goes on after all that Next has visited. It also moves past events that are not selected.
func (s *Stream) Cursor() string { return s.gap.cursor(s.gap.low, s.gap.mark) }

// Close gives up all that the stream holds.
func (s *Stream) Close() {
	if s.follower != nil {
		s.follower.leave()
		s.follower = nil
	}
}

func (s *Stream) next(ctx context.Context, until time.Time, b batch, visit func(Event) error) error {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for {
		var visited int
		var err error
		switch {
		case s.hasGap():
			// Whether the stream is over must not depend on the time that is left.
			if visited, err = s.catchUp(ctx, b, visit); err == nil && visited == 0 && s.query.Until != "" && !s.hasGap() {
				return io.EOF
			}
		case s.query.Until != "":
			return io.EOF
		case s.follower == nil:
			err = s.rejoin(ctx)
		default:
			select {
			case <-s.follower.wake:
			case <-timer.C:
			case <-ctx.Done():
				return ctx.Err()
			}
			visited, err = s.takeLive(b, visit)
		}
		if err != nil || visited > 0 || !time.Now().Before(until) {
			return err
		}
	}
}

// behind reports whether more may be there to read at once.
func (s *Stream) behind() bool { return s.hasGap() || s.follower == nil || s.follower.behind() }

func (s *Stream) catchUp(ctx context.Context, b batch, visit func(Event) error) (int, error) {
	if b.share == nil {
		b.share = s.feed.shares.memoryFor(s.query.Owner)
		defer b.share.release()
	}
	q := s.query
	q.Limit, q.MaxBytes = b.limit, b.maxBytes
	found, err := s.feed.catchUp(ctx, q, s.gap, b.share, time.Now().Add(s.feed.readFor))
	if err != nil {
		return 0, err
	}
	for _, c := range found.events {
		s.gap.low[c.slot] = c.Offset + 1
		if err := visit(c.Event); err != nil {
			return 0, err
		}
	}
	if s.gap.low, s.gap.exact = found.reached, true; !b.keeps {
		defer found.recycle()
	}
	return len(found.events), nil
}

// takeLive visits what waits at the tail. If the tail has dropped events, it leaves a gap in their place.
func (s *Stream) takeLive(b batch, visit func(Event) error) (visited int, err error) {
	s.gap.exact = true
	most := liveBytes
	if b.keeps {
		most = b.maxBytes
	}
	events, state := s.follower.take(s.gap.low, b.limit, most, s.gap.high)
	shaper := shapers.Get().(*shape.Shaper)
	defer shapers.Put(shaper)
	size := 0
	for i, c := range events {
		e := c.Event
		e.Body = s.feed.shaped(shaper, s.query.Shape, e.Body)
		if size += len(e.Body); b.keeps {
			if i > 0 && (size > b.maxBytes || !b.share.grow(size)) {
				// The rest is read from the log, like all that the tail drops.
				s.Close()
				copy(s.gap.high, s.gap.low)
				return i, nil
			}
			if s.query.Shape != nil {
				e.Body = bytes.Clone(e.Body)
			}
		}
		s.gap.low[c.slot] = c.Offset + 1
		if err := visit(e); err != nil {
			return 0, err
		}
	}
	switch state {
	case drained, ended:
		for slot, offset := range s.gap.high {
			s.gap.low[slot] = max(s.gap.low[slot], offset)
		}
		if state == ended {
			err = s.follower.tail.failure
			s.Close()
		}
	case waiting, overflowed:
	}
	return len(events), err
}

// rejoin follows the end of a tail, after which the log may have other partitions, or may lack the position.
func (s *Stream) rejoin(ctx context.Context) error {
	from, err := s.feed.begin(ctx, Query{Cursor: s.Cursor()}, false)
	if err != nil {
		return err
	}
	return s.startAt(from)
}

func (s *Stream) hasGap() bool { return s.gap.records() > 0 }

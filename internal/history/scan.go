package history

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/shape"
)

const (
	// The tracks of a round take turns at this many records, so that none reads far beyond the page's end.
	stepRecords = 32
	// A scan has a CPU for this long at a time.
	turnLength = 2 * time.Millisecond
	// A round has this many turns even if it is late, so that a long wait for its fetches is not in vain.
	leastTurns = 50
	// A scan may overrun by this much to read a little of every partition, without which it cannot merge them.
	firstRoundsGrace = time.Second
	// usualEventBytes sizes the first fetches.
	usualEventBytes = 1 << 10
)

// result is what a scan found.
type result struct {
	events  []*candidate
	reached position
	more    bool
	// own means that no other result has the events.
	own bool
	// reachedTime is about how far all partitions have been read. It is zero at the end, and where that is not known.
	reachedTime time.Time
}

// recycle is for a caller who has let nobody keep a body.
func (r result) recycle() {
	for i := 0; r.own && i < len(r.events); i++ {
		r.events[i].recycle()
	}
}

func (r result) first() *candidate {
	if len(r.events) == 0 {
		return nil
	}
	return r.events[0]
}

// scanner reads a span for one page. It reads the partitions that are furthest behind in time, a few in each round,
// until no event can come that belongs before the page's last.
type scanner struct {
	feed  *feed
	span  span
	owner *owner
	// visit is given each record, and must have its track see it.
	visit  func(*track, *event.Record)
	picker *picker
	// lacks is set in a search for an id that can be told from the records' bytes.
	lacks  func([]byte) bool
	shape  *shape.Shape
	shaper shape.Shaper
	tracks []track
	best   best
	until  time.Time
	paced  bool
}

// scan stops at about that time, but not before it has got somewhere. The events are charged to share.
func (f *feed) scan(ctx context.Context, q Query, part span, share *memoryShare, until time.Time) (result, error) {
	s := f.newScanner(q, part, share, until)
	s.picker, s.visit = newPicker(q, f.store.Decoder), s.offer
	// A wrapped record's id may be made of its offset.
	if !f.store.Decoder.Wrap {
		s.lacks = lacksID(q.Wanted.ID)
	}
	return s.run(ctx, q.Owner)
}

// newScanner returns one that lacks its visit.
func (f *feed) newScanner(q Query, part span, share *memoryShare, until time.Time) *scanner {
	s := &scanner{feed: f, span: part, paced: q.Paced, shape: q.Shape, until: until}
	s.best = best{limit: q.Limit, maxBytes: q.MaxBytes, share: share, dropped: func(c *candidate) { s.tracks[c.slot].leave(c.Offset); c.recycle() }}
	fetchBytes := min(max(q.Limit*usualEventBytes/len(part.slots), leastFetchBytes), mostFetchBytes)
	for slot := range part.slots {
		s.tracks = append(s.tracks, newTrack(slot, part.low[slot], part.high[slot], q.NewestFirst, fetchBytes))
	}
	return s
}

func (s *scanner) run(ctx context.Context, owner string) (result, error) {
	s.owner = s.feed.shares.join(owner)
	defer s.feed.shares.leave(s.owner)
	for first := true; ; first = false {
		round := s.nextRound(first)
		if len(round) == 0 {
			return s.result(), nil
		}
		if err := s.readRound(ctx, round); err != nil {
			return result{}, err
		}
	}
}

// wants reports whether the track may still have an event for the page.
func (s *scanner) wants(t *track) bool {
	return t.inWindow() || !t.done() && !t.cut && !s.best.closedAt(t.frontier())
}

func (s *scanner) nextRound(first bool) (round []*track) {
	late := time.Since(s.until)
	unstarted := 0
	// Where there is no time for all partitions, the next call begins with others.
	for i, from := 0, rand.IntN(len(s.tracks)); i < len(s.tracks); i++ {
		t := &s.tracks[(from+i)%len(s.tracks)]
		// Only a first window is always finished. It is short, and a later one may hold any number of bytes.
		if s.wants(t) && (first || late < 0 || !t.started && (t.inWindow() || late < firstRoundsGrace)) {
			if round = append(round, t); !t.started {
				unstarted++
			}
		}
	}
	slices.SortStableFunc(round, func(a, b *track) int { return cmp.Compare(a.clock, b.clock) })
	return round[:min(max(unstarted, (len(round)+1)/2), fetchesPerOwner)]
}

func (s *scanner) readRound(ctx context.Context, round []*track) error {
	release, err := s.feed.shares.holdFetches(ctx, s.owner, int64(len(round)))
	if err != nil {
		return err
	}
	defer release()
	reads, err := s.feed.fetchAll(ctx, s.span.layout, round)
	defer func() {
		for _, r := range reads {
			r.close()
		}
	}()
	if err != nil {
		return err
	}
	var open []*read
	for _, r := range reads {
		r.track.fetched(r.fetch.Next.Offset-r.fetch.From, r.fetch.Bytes)
		if r.fetch.Truncated || r.fetch.Removed && s.span.exact && !r.track.backward {
			return s.feed.gone(ctx, s.span.layout, "")
		}
		if t := r.track; s.lacks != nil && t.backward && !t.inWindow() && r.bookmarks == nil {
			// The window takes in all of its first batch, or the next one would fetch that again.
			r.fetch.Rewind(t.low)
			t.window, t.next, r.from = r.fetch.From, r.fetch.From, r.fetch.From
			r.decoder.Start(r.fetch)
		}
		r.decoder.Lacks = s.lacks
		open = append(open, r)
	}
	for turns := 0; len(open) > 0 && err == nil; turns++ {
		err = s.feed.shares.inTurn(ctx, s.owner, s.paced, func() (err error) {
			open, err = s.readForTurn(open, turns >= leastTurns && time.Now().After(s.until))
			return err
		})
	}
	for _, r := range reads {
		if t := r.track; err == nil && !t.backward && !r.fetch.Removed && t.reached() < r.fetch.Next.Offset {
			s.feed.leftovers.keep(s.span.slots[t.slot], r.fetch, r.bookmarks)
		} else {
			r.close()
			r.fetch.Release()
		}
	}
	return err
}

// readForTurn returns the reads that are left. If late, it ends each one that can be ended.
func (s *scanner) readForTurn(open []*read, late bool) ([]*read, error) {
	for began := time.Now(); len(open) > 0 && time.Since(began) < turnLength; {
		r := slices.MinFunc(open, func(a, b *read) int { return a.track.frontier().compare(b.track.frontier()) })
		ended, err := s.step(r)
		if err != nil {
			return nil, err
		}
		if t := r.track; ended || !s.wants(t) || late && !t.backward && r.moved() {
			r.close()
			open = slices.DeleteFunc(open, func(other *read) bool { return other == r })
		}
	}
	return open, nil
}

// step reads a few records, and reports whether the track has no more use for the fetch.
func (s *scanner) step(r *read) (ended bool, err error) {
	records, next, err := r.take(stepRecords)
	if err != nil {
		return false, err
	}
	t := r.track
	for i := 0; i < len(records) && records[i].Offset < t.high; i++ {
		if s.visit(t, &records[i]); t.cut && !t.backward {
			next = records[i].Offset + 1
			break
		}
	}
	if r.fetch.Removed && t.backward {
		t.low = max(t.low, min(next, t.high))
		t.window = max(t.window, t.low)
	}
	return t.advance(next) || r.done(), nil
}

func (s *scanner) offer(t *track, r *event.Record) {
	p := s.span.slots[t.slot]
	envelope, a, selected := s.picker.pick(p.topic, r)
	switch rank := t.see(r, selected); {
	case !selected:
	case s.best.closedAt(rank):
		t.leave(r.Offset)
	default:
		c := newCandidate(s.feed.shaped(&s.shaper, s.shape, envelope))
		c.Event, c.slot, c.rank = newEvent(p, r, a, c.Body), t.slot, rank
		s.best.offer(c)
	}
}

// result leaves for the next page the events that an unread one may come before.
func (s *scanner) result() result {
	frontier := rank{time: math.MaxInt64}
	for i := range s.tracks {
		if t := &s.tracks[i]; t.started && !t.done() && t.frontier().before(frontier) {
			frontier = t.frontier()
		}
	}
	// The next page reads a window again that this one has not finished.
	s.best.kept = slices.DeleteFunc(s.best.kept, func(c *candidate) bool {
		t := &s.tracks[c.slot]
		return t.inWindow() && c.Offset < t.high
	})
	r := result{events: s.best.upTo(frontier), own: true, reached: make(position, len(s.tracks))}
	if frontier.time != math.MaxInt64 && frontier.time != math.MinInt64 {
		r.reachedTime = time.UnixMilli(max(frontier.time, -frontier.time)).UTC()
	}
	for i := range s.tracks {
		t := &s.tracks[i]
		r.reached[i], r.more = t.reached(), r.more || t.cut || !t.done()
	}
	return r
}

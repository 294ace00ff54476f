package history

import (
	"bytes"
	"context"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/shape"
)

const (
	// With more than this many catching up at once, they read together.
	leastCrowd = 8
	// Only gaps of like size go together, so that a long one keeps no short one waiting. Each class is four times the last.
	leastCrowdGap, crowdClasses = 64, 9
	// One reading gathers this much for all. A member who selects more than its part gains little from the others.
	crowdBytes, memberBytes = 24 << 20, 1 << 20
	// crowdOwner is a name that no owner has.
	crowdOwner = "\x00"
)

// crowd reads the recent log once for the streams and polls that come back together, as when another processor has died.
type crowd struct {
	waiting atomic.Int32
	// Each call answers with the position that it has reached, or with nil.
	classes [crowdClasses]*joint.Calls[*member, position]
}

// member belongs to the crowd's reading until that has answered.
type member struct {
	selection Selection
	part      span
	events    []*candidate
	bytes     int
	// left means that it must read by itself.
	left bool
}

// catchUp is scan for a caller who reads forwards to the log's end.
func (f *feed) catchUp(ctx context.Context, q Query, part span, share *memoryShare, until time.Time) (result, error) {
	crowded := f.crowd.waiting.Add(1) > leastCrowd
	defer f.crowd.waiting.Add(-1)
	class := (bits.Len64(uint64(part.records()/leastCrowdGap))+1)/2 - 1
	if !crowded || class < 0 || class >= crowdClasses {
		return f.scan(ctx, q, part, share, until)
	}
	m := &member{selection: q.Wanted, part: span{extent: part.extent, low: slices.Clone(part.low), high: slices.Clone(part.high)}}
	reached, err := f.crowd.classes[class].Ask(ctx, m)
	if err != nil {
		return result{}, err
	}
	if reached != nil && !m.left {
		if r := f.resultOf(m, reached, q, share); !slices.Equal(r.reached, part.low) {
			return r, nil
		}
	}
	// This also finds what failed, which may be no matter of this member's.
	return f.scan(ctx, q, part, share, until)
}

// gathering is one reading for a crowd.
type gathering struct {
	matching
	members []*member
	bytes   int
}

func (f *feed) readForCrowd(ctx context.Context, members []*member) position {
	first, index := members[0].part, filter.NewIndex()
	all := span{extent: first.extent, low: slices.Clone(first.low), high: slices.Clone(first.high), exact: true}
	for i, m := range members {
		if m.left = !m.part.equal(all.layout); m.left {
			continue
		}
		index.Put(int64(i), m.selection.selector())
		for slot := range all.slots {
			all.low[slot], all.high[slot] = min(all.low[slot], m.part.low[slot]), max(all.high[slot], m.part.high[slot])
		}
	}
	g := &gathering{members: members, matching: matching{decoder: f.store.Decoder, matcher: filter.NewMatcher(index)}}
	s := f.newScanner(Query{Limit: catchUpEvents, Paced: true}, all, nil, time.Now().Add(f.readFor))
	s.visit = func(t *track, r *event.Record) {
		if t.see(r, false); g.bytes > crowdBytes {
			t.leave(r.Offset)
			return
		}
		g.offer(all.slots[t.slot], t.slot, r)
	}
	found, _ := s.run(ctx, crowdOwner) // after an error nothing is reached
	return found.reached
}

func (g *gathering) offer(p place, slot int, r *event.Record) {
	ids, envelope, a := g.match(p, r)
	var c *candidate
	for _, id := range ids {
		m := g.members[id]
		if m.left || r.Offset < m.part.low[slot] || r.Offset >= m.part.high[slot] || !m.selection.admits(&a) {
			continue
		}
		if c == nil {
			c = &candidate{Event: newEvent(p, r, a, bytes.Clone(envelope)), slot: slot}
			g.bytes += c.size()
		}
		if m.events, m.bytes = append(m.events, c), m.bytes+c.size(); m.bytes > memberBytes {
			m.events, m.left = nil, true
		}
	}
}

// resultOf makes a page of what was gathered for the member.
func (f *feed) resultOf(m *member, reached position, q Query, share *memoryShare) result {
	r := result{reached: make(position, len(reached))}
	for slot, low := range m.part.low {
		r.reached[slot] = max(low, min(reached[slot], m.part.high[slot]))
	}
	events := make([]candidate, len(m.events))
	for i, c := range m.events {
		events[i] = *c
	}
	mergeByTime(events)
	var shaper shape.Shaper
	bodies, size, full := 0, 0, false
	for _, c := range events {
		if !full && q.Shape != nil {
			c.Body = bytes.Clone(f.shaped(&shaper, q.Shape, c.Body))
		}
		bodies, size = bodies+len(c.Body), size+c.size()
		if full = full || len(r.events) > 0 && (len(r.events) == q.Limit || bodies > q.MaxBytes || !share.grow(size)); full {
			r.reached[c.slot] = min(r.reached[c.slot], c.Offset)
		} else {
			r.events = append(r.events, &c)
		}
	}
	r.more = span{low: r.reached, high: m.part.high}.records() > 0
	return r
}

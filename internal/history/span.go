package history

import (
	"context"
	"errors"
	"slices"
	"time"
)

// span is the part of the log that a query reads: from low up to, but without, high.
type span struct {
	extent
	low, high position
	// exact means that the caller is owed all from low on, so that retention there is an error.
	exact bool
	// mark is the event of the id that ends the reading, if there is one.
	mark *mark
}

// resolve turns a query's cursor, times and ids into offsets. With inTimeOrder, the caller has been given the events
// before Since in the order of their times.
func (f *feed) resolve(ctx context.Context, q Query, inTimeOrder bool, searchUntil time.Time) (span, error) {
	var held cursor
	if q.Cursor != "" {
		var err error
		if held, err = parseCursor(q.Cursor); err != nil {
			return span{}, err
		}
	}
	x, err := f.surveyFor(ctx, held)
	if err != nil {
		return span{}, err
	}
	s := span{extent: x, low: x.start, high: x.end}
	resumesLow, resumesHigh := q.Cursor != "" && !q.NewestFirst, q.Cursor != "" && q.NewestFirst
	switch {
	case resumesLow:
		s.low, err = f.resume(ctx, x, held, true)
		s.exact = true
	case q.From.Now:
		s.low, s.exact = x.end, true
	case !q.From.Time.IsZero():
		s.low, err = f.positionAt(ctx, x, q.From.Time.UnixMilli())
	}
	if err == nil && resumesHigh {
		s.high, err = f.resume(ctx, x, held, false)
	}
	look := search{feed: f, extent: x, query: q, mark: held.mark, until: searchUntil}
	if !q.From.Time.IsZero() {
		look.near = s.low
	}
	if err == nil && q.Since != "" && !resumesLow {
		var at *mark
		if s.low, at, err = look.after(ctx, q.Since, inTimeOrder); q.NewestFirst {
			s.mark = at
		}
		s.exact, look.near = true, s.low
	}
	if err == nil && q.Until != "" && !resumesHigh {
		var at *mark
		if s.high, at, err = look.after(ctx, q.Until, true); !q.NewestFirst {
			s.mark = at
		}
	}
	return s, err
}

// surveyFor looks again if the cursor has a topic that another processor may have added a moment ago.
func (f *feed) surveyFor(ctx context.Context, held cursor) (extent, error) {
	x, err := f.survey(ctx)
	if err != nil || held.unknownTopics(x.layout) == 0 || !f.store.Checkpoints.Loaded() {
		return x, err
	}
	if err := f.store.SyncCheckpoints(ctx); err != nil {
		return extent{}, err
	}
	return f.survey(ctx)
}

// resume returns the cursor's position. What lies beyond the log's end was lost in a truncation.
func (f *feed) resume(ctx context.Context, x extent, held cursor, forwards bool) (position, error) {
	at, err := held.position(x)
	if errors.Is(err, errTopicReplaced) {
		return nil, f.gone(ctx, x.layout, "")
	}
	for slot, offset := range at {
		if offset > x.end[slot] || forwards && offset < x.start[slot] {
			return nil, f.gone(ctx, x.layout, "")
		}
	}
	return at, err
}

// only returns the span of one record.
func (x extent) only(m mark) span {
	s := span{extent: x, low: slices.Clone(x.end), high: slices.Clone(x.end)}
	if m.slot < len(x.slots) && x.start[m.slot] <= m.offset && m.offset < x.end[m.slot] {
		s.low[m.slot], s.high[m.slot] = m.offset, m.offset+1
	}
	return s
}

func (s span) records() (n int64) {
	for slot, low := range s.low {
		n += max(s.high[slot]-low, 0)
	}
	return n
}

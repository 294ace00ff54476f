package history

import (
	"context"
	"time"
)

// search finds events by their ids. There is no index, so it reads the log.
type search struct {
	feed *feed
	extent
	query Query
	// near and mark are hints, and may be nil.
	near  position
	mark  *mark
	until time.Time
}

// after returns the position that follows the event of that id, in the order that pages have. Without inTimeOrder it
// lies before all other partitions' events of the same millisecond, which the caller may not have had.
func (s search) after(ctx context.Context, id string, inTimeOrder bool) (position, *mark, error) {
	found, err := s.find(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	stamp := found.Time.UnixMilli()
	at, err := s.feed.positionAt(ctx, s.extent, stamp)
	if err != nil {
		return nil, nil, err
	}
	if inTimeOrder && found.slot > 0 {
		later, err := s.feed.positionAt(ctx, s.extent, stamp+1)
		if err != nil {
			return nil, nil, err
		}
		copy(at, later[:found.slot])
	}
	at[found.slot] = found.Offset + 1
	return at, &mark{found.slot, found.Offset}, nil
}

// find reads newest first. With a hint, it first reads onwards from there for half of its time.
func (s search) find(ctx context.Context, id string) (*candidate, error) {
	if s.mark != nil {
		if r, err := s.look(ctx, id, s.only(*s.mark), false, s.until); err != nil || len(r.events) > 0 {
			return r.first(), err
		}
	}
	unread := []span{{extent: s.extent, low: s.start, high: s.end}}
	if s.near != nil {
		r, err := s.look(ctx, id, span{extent: s.extent, low: s.near, high: s.end}, false, time.Now().Add(time.Until(s.until)/2))
		if err != nil || len(r.events) > 0 {
			return r.first(), err
		}
		unread = []span{{extent: s.extent, low: r.reached, high: s.end}, {extent: s.extent, low: s.start, high: s.near}}
	}
	for _, part := range unread {
		switch r, err := s.look(ctx, id, part, true, s.until); {
		case err != nil || len(r.events) > 0:
			return r.first(), err
		case r.more:
			return nil, ErrSearchTimeout
		}
	}
	return nil, s.feed.gone(ctx, s.layout, id)
}

func (s search) look(ctx context.Context, id string, part span, newestFirst bool, until time.Time) (result, error) {
	q := Query{Owner: s.query.Owner, Paced: s.query.Paced, Wanted: s.query.Granted, NewestFirst: newestFirst, Limit: 1}
	q.Wanted.ID = id
	return s.feed.scan(ctx, q, part, nil, until)
}

package manage

import (
	"cmp"
	"context"
	"slices"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// triedAtOnce is how many selectors share one index, and so one reading of the event.
const triedAtOnce = 1024

// selecting returns the caller's subscriptions whose newest record selects the event.
func (t *tracer) selecting(ctx context.Context) (ids []string, err error) {
	if t.found.Body == nil {
		return nil, nil
	}
	var untried []string
	note := func(e table.Entry) { untried = append(untried, e.ID) }
	switch {
	case !t.grants.admin:
		t.store.Table.EachOwnedBy(t.grants.owner, note)
	case t.store.Validator == nil:
		t.store.Table.Each(note)
	default:
		// A processor's index answers for all but those that are paused or the like.
		t.store.Table.Part(t.event.Topic == t.names.Notices).Read(func(v table.View) {
			epochs, _ := v.NewMatcher().Match(t.found.Body) // the search has validated it
			for _, epoch := range epochs {
				ids = append(ids, v.Route(epoch).ID)
			}
			for route := range v.Routes() {
				if !route.Mode.Indexed() {
					untried = append(untried, route.ID)
				}
			}
		})
	}
	for some := range slices.Chunk(untried, triedAtOnce) {
		selecting, err := t.selectingAmong(ctx, some)
		if err != nil {
			return nil, err
		}
		ids = append(ids, selecting...)
	}
	return ids, nil
}

func (t *tracer) selectingAmong(ctx context.Context, untried []string) (ids []string, err error) {
	index := filter.NewIndex()
	for i, id := range untried {
		s, granted := t.recipient(id)
		if !granted {
			continue
		}
		if err := cmp.Or(ctx.Err(), t.pace(ctx, len(s.Record.Value))); err != nil {
			return nil, err
		}
		if whole := s.Record.Whole(); whole != nil {
			if selector, _, err := t.selectorOf(whole); err == nil {
				index.Put(int64(i), selector)
			}
		}
	}
	matched, _ := filter.NewMatcher(index).Match(t.found.Body) // the search has validated it
	for _, i := range matched {
		ids = append(ids, untried[i])
	}
	return ids, nil
}

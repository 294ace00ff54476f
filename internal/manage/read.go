package manage

import (
	"cmp"
	"context"

	"github.com/eep-stream/eep-stream/internal/text/suggest"
	"github.com/eep-stream/eep-stream/state"
)

// ListQuery selects subscriptions. A zero field selects all.
type ListQuery struct {
	Status state.Phase
	Owner  string
	// With a Limit, the page begins after the id After.
	After string
	Limit int
}

// List returns the caller's subscriptions in the order of their ids, and whether the page left some out.
func (c Caller) List(ctx context.Context, q ListQuery) (views []View, more bool, err error) {
	found, err := c.findAll(ctx, func(s stored) bool {
		// No cursor can point past a record with an empty key, so pages leave that out.
		return (q.Limit == 0 || s.ID > q.After) && (q.Status == "" || s.current().Status == q.Status) && (q.Owner == "" || s.owner() == q.Owner)
	})
	if err != nil {
		return nil, false, err
	}
	if more = q.Limit > 0 && len(found) > q.Limit; more {
		found = found[:q.Limit]
	}
	views = make([]View, 0, len(found))
	bytes := 0
	for _, s := range found {
		if q.Limit > 0 && bytes >= pacedPageBytes && c.grants.limits.paced() {
			return views, true, nil
		}
		if err := c.pace(ctx, len(s.Record.Value)); err != nil {
			return nil, false, err
		}
		views, bytes = append(views, s.view()), bytes+len(s.Record.Value)
	}
	return views, more, nil
}

// Nearest returns the caller's subscription that a mistyped id most likely stands for, or "".
func (c Caller) Nearest(ctx context.Context, id string) string {
	all, _ := c.findAll(ctx, func(stored) bool { return true }) // without them there is just no suggestion
	ids := make([]string, len(all))
	for i, s := range all {
		ids[i] = s.ID
	}
	return suggest.Nearest(id, ids)
}

// Show returns a subscription with its lag.
func (c Caller) Show(ctx context.Context, id string) (View, error) {
	s, err := c.find(ctx, id)
	if err != nil {
		return View{}, err
	}
	if err := c.pace(ctx, len(s.Record.Value)); err != nil {
		return View{}, err
	}
	return c.viewWithLag(ctx, s)
}

// Secret returns a subscription's delivery secret, or "" if its record has none.
func (c Caller) Secret(ctx context.Context, id string) (string, error) {
	if err := c.requireAdmin(); err != nil {
		return "", err
	}
	s, err := c.find(ctx, id)
	if err != nil {
		return "", err
	}
	return s.fields().text(fieldSecret), cmp.Or(s.requireWebhook(), s.requireOpened())
}

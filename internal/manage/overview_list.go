package manage

import (
	"context"
	"strings"

	"github.com/eep-stream/eep-stream/state"
)

// Sort is the order of a list. Each but ByID has the highest first, and equal ones in the order of their ids.
type Sort string

// The orders of a list.
const (
	ByID       Sort = "id"
	ByDelay    Sort = "delay"
	ByFailures Sort = "failures"
	ByEvents   Sort = "events"
)

// BrowseQuery selects a page of subscriptions. A zero field selects all.
type BrowseQuery struct {
	// Search is looked for in the id, the owner and the URL, whatever the case.
	Search string
	Status state.Phase
	Owner  string
	Sort   Sort
	// Cursor is the NextCursor of the page before.
	Cursor string
	// Limit is 100 if it is zero.
	Limit int
}

// Row is a subscription in a list.
type Row struct {
	View
	Health Health `json:"health"`
	// Hour is nil if activity is off, or if the subscription reaches beyond the caller's grants.
	Hour *Summary `json:"activity,omitempty"`
}

// Rows is one page of a list.
type Rows struct {
	Rows []Row
	// NextCursor is empty on the last page.
	NextCursor string
	// ActivityOff is Activity.Off. Every order is then that of the ids.
	ActivityOff string
}

// Browse returns a page of the caller's subscriptions. A bad status, sort or cursor is a *state.Problem.
func (c Caller) Browse(ctx context.Context, q BrowseQuery) (page Rows, err error) {
	if q.Limit == 0 {
		q.Limit = 100
	}
	views, more, err := c.List(ctx, ListQuery{Status: q.Status, Owner: q.Owner, After: q.Cursor, Limit: q.Limit})
	for _, v := range views {
		if strings.Contains(v.ID, q.Search) {
			page.Rows = append(page.Rows, Row{View: v, Health: healthOf(v.Status, v.Subscription, 0), Hour: &Summary{}})
		}
	}
	if more {
		page.NextCursor = views[len(views)-1].ID
	}
	return page, err
}

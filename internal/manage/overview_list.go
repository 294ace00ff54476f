package manage

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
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
// Figures move between two pages, so in their orders a subscription may be repeated or missed.
func (c Caller) Browse(ctx context.Context, q BrowseQuery) (page Rows, err error) {
	l, err := newListing(q)
	if err != nil {
		return page, err
	}
	if err := c.store.SyncTable(ctx); err != nil {
		return page, err
	}
	l.measurer = c.measure(ctx)
	page.ActivityOff = l.Off
	var last place
	bytes := 0
	for s, at := range l.inOrder() {
		if len(page.Rows) == cmp.Or(q.Limit, defaultRows) || bytes >= pacedPageBytes && c.grants.limits.paced() {
			page.NextCursor = last.cursor(l.Sort)
			break
		}
		if err := c.pace(ctx, len(s.Record.Value)); err != nil {
			return Rows{}, err
		}
		page.Rows, last, bytes = append(page.Rows, l.row(s)), at, bytes+len(s.Record.Value)
	}
	return page, nil
}

const defaultRows = 100

func (m measurer) row(s stored) Row {
	r := Row{View: s.view(), Hour: m.summary(s)}
	r.Health = healthOf(r.Status, r.Subscription, cmp.Or(r.Hour, &Summary{}).Delay())
	return r
}

// place is where a subscription stands in a list.
type place struct {
	value int64
	id    string
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(other.value, p.value), strings.Compare(p.id, other.id))
}

// cursor keeps for ByID the form that the first release gave out.
func (p place) cursor(sort Sort) string {
	text := p.id
	if sort != ByID {
		text = fmt.Sprintf("%s/%d/%s", sort, p.value, p.id)
	}
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

func parsePlace(cursor string, sort Sort) (_ place, valid bool) {
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	if cursor == "" {
		return place{value: math.MaxInt64}, true
	} else if sort == ByID {
		return place{id: string(text)}, err == nil
	}
	rest, sameSort := strings.CutPrefix(string(text), string(sort)+"/")
	digits, id, hasID := strings.Cut(rest, "/")
	value, numberErr := strconv.ParseInt(digits, 10, 64)
	return place{value, id}, err == nil && sameSort && hasID && numberErr == nil && value >= 0
}

func newListing(q BrowseQuery) (listing, error) {
	refuse := func(detail string) (listing, error) {
		return listing{}, &state.Problem{Status: http.StatusBadRequest, Detail: detail}
	}
	q.Sort, q.Search = cmp.Or(q.Sort, ByID), strings.ToLower(strings.TrimSpace(q.Search))
	after, valid := parsePlace(q.Cursor, q.Sort)
	switch {
	case !slices.Contains([]Sort{ByID, ByDelay, ByFailures, ByEvents}, q.Sort):
		return refuse("sort must be id, delay, failures or events")
	case !slices.Contains([]state.Phase{"", state.PendingVerification, state.Active, state.Paused, state.Rejected, state.Expired}, q.Status):
		return refuse("status must be pending_verification, active, paused, rejected or expired")
	case q.Limit < 0:
		return refuse("limit must be 1 or more")
	case !valid && q.Sort == ByID:
		return refuse("cursor must be the next_cursor of the page before")
	case !valid:
		return refuse("cursor must be the next_cursor of the page before, in the same sort")
	}
	return listing{BrowseQuery: q, after: after}, nil
}

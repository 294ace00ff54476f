package table

import (
	"iter"
	"maps"
	"time"

	"github.com/eep-stream/eep-stream/filter"
)

// A table that has not been seen at the ends of its topics for this long may lack a filter that
// selects the next event.
const freshFor = 1500 * time.Millisecond

// View is the table under its read lock. It is valid only inside Read.
type View struct {
	t *Table
	// A view of a Part hides the routes of the other part.
	partial, notices bool
}

// Part is the table as a partition sees it: with the routes either to events or to notices.
type Part struct{ view View }

// Part returns the routes to notices, or else those to events.
func (t *Table) Part(notices bool) Part { return Part{View{t: t, partial: true, notices: notices}} }

// Read calls read under the table's read lock. read must not block.
func (p Part) Read(read func(View)) {
	p.view.t.mu.RLock()
	defer p.view.t.mu.RUnlock()
	read(p.view)
}

// shown returns nil for a route that the view hides.
func (v View) shown(r *Route) *Route {
	if r != nil && v.partial && r.Notices() != v.notices {
		return nil
	}
	return r
}

// Read is Part.Read with all routes, and the index of events.
func (t *Table) Read(read func(View)) { Part{View{t: t}}.Read(read) }

// Fresh reports whether events that arrived from Kafka at that time may be routed by this table: it has
// seen both topics at their ends since then, or at most 1.5 s before.
func (v View) Fresh(arrived time.Time) bool {
	subscriptions, statuses := v.Stale(arrived)
	return !subscriptions && !statuses
}

// Stale says which of the two topics keep the table from being Fresh.
func (v View) Stale(arrived time.Time) (subscriptions, statuses bool) {
	return arrived.Sub(v.t.subscriptions.seenAtEnd) > freshFor, arrived.Sub(v.t.statuses.seenAtEnd) > freshFor
}

// SeenAtEnd returns when each topic was last seen at its end, or the zero time if it is still being loaded.
func (v View) SeenAtEnd() (subscriptions, statuses time.Time) {
	return v.t.subscriptions.seenAtEnd, v.t.statuses.seenAtEnd
}

// StatusEnd is the offset of the status topic below which the table knows of every epoch. It knows of no later one.
func (v View) StatusEnd() int64 { return v.t.epochsEnd }

// Route returns nil for an epoch that has ended.
func (v View) Route(epoch int64) *Route { return v.shown(v.t.routes[epoch]) }

// Routes yields every route, in no order.
func (v View) Routes() iter.Seq[*Route] {
	return func(yield func(*Route) bool) {
		for _, r := range v.t.routes {
			if v.shown(r) != nil && !yield(r) {
				return
			}
		}
	}
}

// Indexed counts the routes that are in the index.
func (v View) Indexed() int { return v.t.indexOf(v.notices).Len() }

// NewMatcher returns a matcher of epochs, which may be used inside any Read.
func (v View) NewMatcher() *filter.Matcher { return filter.NewMatcher(v.t.indexOf(v.notices)) }

// Entry returns nil for an unknown key. Unlike Get, it also knows keys that were lately deleted.
func (v View) Entry(id string) *Entry {
	if r := v.t.rows[id]; r != nil {
		return r.entry()
	}
	return nil
}

// IDs yields the key of every entry, in no order.
func (v View) IDs() iter.Seq[string] { return maps.Keys(v.t.rows) }

// Change says that an entry changed, and what its route was before and after. Either may be nil, and
// they may be the same.
type Change struct {
	ID            string
	Before, After *Route
	next          *Change
}

// Feed is one reader's place among the changes. The collector frees those that every feed has passed.
type Feed struct{ last *Change }

// NewFeed returns a feed of the changes after this view.
func (v View) NewFeed() *Feed { return &Feed{last: v.t.last} }

// Changes yields in order what the feed has not seen yet.
func (v View) Changes(f *Feed) iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for f.last.next != nil {
			f.last = f.last.next
			change := f.last
			if before, after := v.shown(change.Before), v.shown(change.After); before != change.Before || after != change.After {
				change = &Change{ID: change.ID, Before: before, After: after}
			}
			if !yield(change) {
				return
			}
		}
	}
}

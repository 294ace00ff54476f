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
type View struct{ t *Table }

// Read calls read under the table's read lock. read must not block.
func (t *Table) Read(read func(View)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	read(View{t})
}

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
func (v View) Route(epoch int64) *Route { return v.t.routes[epoch] }

// Routes yields every route, in no order.
func (v View) Routes() iter.Seq[*Route] { return maps.Values(v.t.routes) }

// Indexed counts the routes that are in the index.
func (v View) Indexed() int { return v.t.index.Len() }

// NewMatcher returns a matcher of epochs, which may be used inside any Read.
func (v View) NewMatcher() *filter.Matcher { return filter.NewMatcher(v.t.index) }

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
			if !yield(f.last) {
				return
			}
		}
	}
}

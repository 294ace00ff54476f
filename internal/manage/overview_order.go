package manage

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// listing finds the subscriptions of a BrowseQuery. Its Search is in lower case.
type listing struct {
	BrowseQuery
	measurer
	after place
}

// inOrder yields them from after on. No cursor can point past a record with an empty key, so that is left out.
func (l listing) inOrder() iter.Seq2[stored, place] {
	switch g := l.caller.grants; {
	case !g.admin:
		return l.sorted(l.caller.ownedBy(g.owner))
	case l.Owner != "" && l.caller.store.Table.HoldingsOf(l.Owner).Subscriptions <= mostSorted:
		return l.sorted(l.caller.ownedBy(l.Owner))
	}
	return l.indexed
}

// Sorting more subscriptions than this takes longer than finding them in the indexes.
const mostSorted = 2000

// ownedBy yields, in no order, those of the owner's subscriptions that the caller sees.
func (c Caller) ownedBy(owner string) iter.Seq[stored] {
	return func(yield func(stored) bool) {
		more := true
		c.store.Table.EachOwnedBy(owner, func(e table.Entry) {
			if s := (stored{e}); more && e.Record != nil && c.grants.sees(s) {
				more = yield(s)
			}
		})
	}
}

// sorted costs what the candidates are, and goes by the figures that the caller may see.
func (l listing) sorted(candidates iter.Seq[stored]) iter.Seq2[stored, place] {
	type placed struct {
		stored
		at place
	}
	var found []placed
	for s := range candidates {
		if !l.selects(s) {
			continue
		}
		if at := (place{l.value(s), s.ID}); at.compare(l.after) > 0 {
			found = append(found, placed{s, at})
		}
	}
	slices.SortFunc(found, func(a, b placed) int { return a.at.compare(b.at) })
	return func(yield func(stored, place) bool) {
		for _, p := range found {
			if !yield(p.stored, p.at) {
				return
			}
		}
	}
}

func (l listing) value(s stored) int64 {
	if l.Sort == ByID {
		return 0
	}
	sum := cmp.Or(l.summary(s), &Summary{})
	return [...]int64{activity.Delay: sum.DelayMS, activity.Failures: sum.Failures, activity.Events: sum.Events}[measures[l.Sort]]
}

var measures = map[Sort]activity.Measure{ByDelay: activity.Delay, ByFailures: activity.Failures, ByEvents: activity.Events}

// indexed is sorted for an admin, at the cost of a page: first the ranking, and then all others in the order of their ids.
func (l listing) indexed(yield func(stored, place) bool) {
	subscriptions := l.caller.store.Table
	offer := func(b table.Brief, value int64) (more bool) {
		if !l.maySelect(b) {
			return true
		}
		s, err := l.caller.get(b.ID)
		return err != nil || !l.selects(s) || yield(s, place{value, b.ID})
	}
	by, ranked := measures[l.Sort]
	ranked = ranked && l.Off == ""
	after := l.after
	if after.value > 0 && ranked {
		for s, value := range l.Ranking.After(by, after.value, after.id) {
			if b, exists := subscriptions.Brief(s.ID); exists && b.Life == s.Life && !offer(b, value) {
				return
			}
		}
	}
	if after.value > 0 {
		after.id = ""
	}
	for b := range subscriptions.After(after.id) {
		if ranked && l.maySelect(b) && l.Ranking.Value(activity.Subscription{ID: b.ID, Life: b.Life}, by) > 0 {
			continue
		}
		if !offer(b, 0) {
			return
		}
	}
}

func (l listing) selects(s stored) bool {
	b := table.Brief{ID: s.ID, Owner: s.owner(), Phase: s.current().Status}
	if s.Record.Subscription != nil {
		b.URL = s.Record.Subscription.DeliveryURL
	}
	return s.ID != "" && l.maySelect(b)
}

// maySelect passes any status of a subscription whose phase is not known.
func (l listing) maySelect(b table.Brief) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), l.Search) }
	return (l.Status == "" || b.Phase == "" || b.Phase == l.Status) && (l.Owner == "" || b.Owner == l.Owner) &&
		(l.Search == "" || has(b.ID) || has(b.Owner) || has(b.URL))
}

package table

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/eep-stream/eep-stream/state"
)

// order keeps the rows sorted by id, in runs that are short enough for an insertion to be cheap. No run is empty.
// Only a table that keeps values fills it.
type order struct{ runs [][]*row }

const longestRun = 512

// find returns where the id is or belongs. There must be a run.
func (o *order) find(id string) (run, at int, found bool) {
	run = sort.Search(len(o.runs)-1, func(i int) bool { return o.runs[i+1][0].id > id })
	at, found = slices.BinarySearchFunc(o.runs[run], id, func(r *row, id string) int { return strings.Compare(r.id, id) })
	return run, at, found
}

func (o *order) insert(r *row) {
	if len(o.runs) == 0 {
		o.runs = [][]*row{{r}}
		return
	}
	run, at, _ := o.find(r.id)
	rows := slices.Insert(o.runs[run], at, r)
	if o.runs[run] = rows; len(rows) == longestRun {
		o.runs[run] = slices.Clone(rows[:longestRun/2])
		o.runs = slices.Insert(o.runs, run+1, slices.Clone(rows[longestRun/2:]))
	}
}

func (o *order) remove(id string) {
	if len(o.runs) == 0 {
		return
	}
	if run, at, found := o.find(id); found {
		if o.runs[run] = slices.Delete(o.runs[run], at, at+1); len(o.runs[run]) == 0 {
			o.runs = slices.Delete(o.runs, run, run+1)
		}
	}
}

// after returns the next rows after the id, and none at the end.
func (o *order) after(id string) []*row {
	if len(o.runs) == 0 {
		return nil
	}
	run, at, found := o.find(id)
	if found {
		at++
	}
	if at == len(o.runs[run]) && run+1 < len(o.runs) {
		return o.runs[run+1]
	}
	return o.runs[run][at:]
}

// Brief is what can be told of a subscription without the cost of making its Entry.
type Brief struct {
	ID, Owner, URL string
	// Phase is empty while the newest record is not answered.
	Phase state.Phase
	Life  int64
}

// Brief is for an entry that has a Record, in a table that keeps values.
func (t *Table) Brief(id string) (Brief, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.brief(t.rows[id])
}

func (t *Table) brief(r *row) (Brief, bool) {
	switch {
	case r == nil || r.open != nil && r.open.Record == nil:
		return Brief{}, false
	case r.open == nil:
		b := Brief{ID: r.id, Owner: r.record.text(ownerText), URL: r.record.text(urlText), Life: r.route.Life}
		if r.route.Revision == r.record.offset {
			b.Phase = r.status.Status.Status
		}
		return b, true
	}
	b := Brief{ID: r.id, Life: r.open.Life()}
	if s := r.open.Record.Subscription; s != nil {
		b.Owner, b.URL = s.Owner, s.DeliveryURL
	} else if l := t.owners.listings[r.id]; l != nil {
		b.Owner = l.owner
	}
	if r.open.Answered() {
		b.Phase = r.open.Status.Status.Status
	}
	return b, true
}

// After yields the subscriptions after the id, in order. The table must keep values, and is not locked while the caller runs.
func (t *Table) After(id string) iter.Seq[Brief] {
	return func(yield func(Brief) bool) {
		var step []Brief
		for after, more := id, true; more; {
			step = step[:0]
			t.mu.RLock()
			rows := t.order.after(after)
			for _, r := range rows {
				if b, exists := t.brief(r); exists {
					step = append(step, b)
				}
				after = r.id
			}
			t.mu.RUnlock()
			more = len(rows) > 0
			for _, b := range step {
				if !yield(b) {
					return
				}
			}
		}
	}
}

// Len counts the subscriptions of a table that keeps values.
func (t *Table) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.owners.listings)
}

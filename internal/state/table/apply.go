package table

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
)

// A deletion is remembered for longer than any status can be in flight. Otherwise a late status
// would make the same id, written again, look like an update of the deleted subscription.
const rememberDeletionsFor = time.Hour

// Past this many, the subscriptions of a bulk import get no lanes until they are answered, and then share one read of the log.
const mostProvisional = 1024

type deletion struct {
	id string
	at time.Time
}

// Answer is one record of the status topic. Its Status is nil for a tombstone.
type Answer struct {
	ID     string
	Status *statusrecord.Record
}

// ApplyRecords applies the next records of the subscriptions topic, and keeps none of their bytes.
func (t *Table) ApplyRecords(records []event.Record, now time.Time) {
	ids, parsed := make([]string, len(records)), make([]*Record, len(records))
	t.mu.RLock()
	superseded := make([]bool, len(records))
	for i := range records {
		e := t.entries[string(records[i].Key)]
		superseded[i] = e != nil && e.Status != nil && records[i].Offset < e.Status.Revision
	}
	t.mu.RUnlock()
	// Parsing is the slow part, and is kept outside the lock that the readers of events wait for.
	for i := range records {
		if !superseded[i] {
			ids[i] = string(records[i].Key)
			parsed[i] = t.readRecord(ids[i], &records[i])
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for i, r := range parsed {
		if r != nil {
			t.applyRecord(t.entry(ids[i]), r, now)
		}
	}
	t.announce()
}

func (t *Table) applyRecord(e *Entry, r *Record, now time.Time) {
	e.Record = r
	if r.Deleted {
		e.Record, e.Unanswered = nil, nil
		// While loading, the statuses come first, so a tombstone found there answers this deletion.
		e.cleared = e.cleared && t.subscriptions.seenAtEnd.IsZero()
		t.deleted = append(t.deleted, deletion{e.ID, now})
	}
	if t.validator != nil && (e.Status == nil || r.Offset > e.Status.Revision) {
		e.Unanswered = append(e.Unanswered, r)
	}
	t.reroute(e)
}

// SubscriptionsApplied records that every offset below end has been applied, and that this was
// the topic's end at seenAtEnd, unless that is zero.
func (t *Table) SubscriptionsApplied(end int64, seenAtEnd time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance(&t.subscriptions, end, seenAtEnd)
	t.forgetDeletions(seenAtEnd)
}

// ApplyAnswers applies, as one step, every status up to end, which was the topic's end at seenAtEnd.
// Stopping short of the end could miss an epoch whose first status compaction has replaced with a
// later one, and a checkpoint would then claim to have served it.
func (t *Table) ApplyAnswers(answers []Answer, end int64, seenAtEnd time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range answers {
		e := t.entry(a.ID)
		if e.Status != nil {
			t.phases[e.Status.Status.Status]--
		}
		e.Status, e.cleared = a.Status, a.Status == nil
		if a.Status == nil {
			t.deleted = append(t.deleted, deletion{e.ID, seenAtEnd})
		} else {
			t.phases[a.Status.Status.Status]++
			e.Unanswered = after(e.Unanswered, a.Status.Revision)
		}
		t.reroute(e)
	}
	t.advance(&t.statuses, end, seenAtEnd)
}

func after(records []*Record, revision int64) []*Record {
	first := slices.IndexFunc(records, func(r *Record) bool { return r.Offset > revision })
	if first < 0 {
		return nil
	}
	return slices.Clone(records[first:])
}

func (t *Table) entry(id string) *Entry {
	e := t.entries[id]
	if e == nil {
		e = &Entry{ID: id}
		t.entries[id] = e
	}
	return e
}

// reroute brings the routes and the index in step with the entry, and tells the feeds.
func (t *Table) reroute(e *Entry) {
	if t.validator == nil {
		return
	}
	before, after := e.route, routeOf(e)
	if before != nil && before.Provisional() {
		t.provisional--
	}
	if after == nil && t.provisional < mostProvisional {
		if after = provisionalRoute(e); after != nil {
			t.provisional++
		}
	}
	e.route = after
	stillIndexed := before != nil && after != nil && before.Epoch == after.Epoch && before.SelectsLike(after)
	if before != nil {
		delete(t.routes, before.Epoch)
		if before.Mode.Indexed() && !stillIndexed {
			t.index.Delete(before.Epoch)
		}
	}
	if after != nil {
		t.routes[after.Epoch] = after
		if after.Mode.Indexed() && !stillIndexed {
			t.index.Put(after.Epoch, after.record.selector)
		}
	}
	t.last.next = &Change{ID: e.ID, Before: before, After: after}
	t.last = t.last.next
}

func (t *Table) advance(p *progress, end int64, seenAtEnd time.Time) {
	moved := end != p.end || (p.seenAtEnd.IsZero() && !seenAtEnd.IsZero())
	p.end = end
	if !seenAtEnd.IsZero() {
		p.seenAtEnd = seenAtEnd
	}
	if moved {
		t.announce()
	}
}

func (t *Table) announce() {
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *Table) forgetDeletions(now time.Time) {
	for len(t.deleted) > 0 && now.Sub(t.deleted[0].at) > rememberDeletionsFor {
		id := t.deleted[0].id
		t.deleted = t.deleted[1:]
		if e := t.entries[id]; e != nil && e.Record == nil && !e.TombstoneOwed() {
			delete(t.entries, id)
		}
	}
}

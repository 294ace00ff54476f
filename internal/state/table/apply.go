package table

import (
	"cmp"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
)

// A deletion is remembered for longer than any status can be in flight. Otherwise a late status
// would make the same id, written again, look like an update of the deleted subscription.
const rememberDeletionsFor = time.Hour

// Past this many, the subscriptions of a bulk import get no lanes until they are answered, and then share one read of the log.
const mostProvisional = 1024

const (
	// The lock is released after this much work, which takes some tens of milliseconds. One key is one unit, and
	// indexing its filter one more for each bytesPerWork of its record. Shorter steps make a busy processor's table
	// stale: to get the lock back, the writer waits until every partition has had a turn on a CPU.
	stepWork, bytesPerWork = 8192, 512
	// A feed that sleeps keeps the changes after it in memory, so it is woken after this many of any kind.
	mostQuietChanges = 1024
)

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
	if len(records) == 0 {
		return
	}
	ids, parsed := make([]string, len(records)), make([]*Record, len(records))
	t.mu.RLock()
	superseded := make([]bool, len(records))
	for i := range records {
		if r := t.rows[string(records[i].Key)]; r != nil {
			ids[i], superseded[i] = r.id, r.answersLater(records[i].Offset)
		} else {
			ids[i] = string(records[i].Key)
		}
	}
	t.mu.RUnlock()
	listings := make([]*listing, len(records))
	// Parsing is the slow part, and is kept outside the lock that the readers of events wait for.
	for i := range records {
		if !superseded[i] {
			parsed[i], listings[i] = t.readRecord(ids[i], &records[i])
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for i, record := range parsed {
		if t.unparsed[ids[i]] <= records[i].Offset {
			delete(t.unparsed, ids[i])
		}
		if record != nil {
			t.change(t.row(ids[i]), func(e *Entry) { t.applyRecord(e, record, now) })
			t.owners.replace(ids[i], listings[i])
		}
		t.endStep()
	}
	if len(t.unparsed) == 0 {
		t.unparsed = nil // a map gives no memory back
	}
	t.announce()
}

// NoteRecords takes only the keys of records that ApplyRecords will be given later, which is far quicker. A record
// matters to its own key alone, so the table can be fresh meanwhile: that subscription stops and keeps its position.
func (t *Table) NoteRecords(records []event.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range records {
		if t.unparsed == nil {
			t.unparsed = make(map[string]int64)
		}
		if r, offset := t.rows[string(records[i].Key)], records[i].Offset; r == nil {
			t.unparsed[string(records[i].Key)] = offset
		} else {
			t.unparsed[r.id] = offset
			t.stop(r, offset)
		}
		t.endStep()
	}
	t.announce()
}

// stop takes a row whose record at the offset is noted out of the index.
func (t *Table) stop(r *row, offset int64) {
	switch before := r.route; {
	case before == nil || !before.Mode.Indexed():
	case r.open != nil:
		t.reroute(r.open)
		r.route = r.open.route
	default:
		// This is what routeOf would give, without the cost of unpacking the row.
		r.route = newRoute(*before.Start)
		r.route.ID, r.route.Epoch, r.route.Revision, r.route.Mode, r.route.Gaps = r.id, before.Epoch, offset, Stopped, before.Gaps
		r.route.Life = before.Life
		t.replaceRoute(before, r.route)
		t.tellFeeds(r.id, before, r.route)
	}
}

// endStep counts one item of work, and lets the readers of events in when there has been enough.
func (t *Table) endStep() {
	if t.work++; t.work >= t.stepWork {
		t.work = 0
		t.mu.Unlock()
		t.mu.Lock()
	}
}

func (t *Table) applyRecord(e *Entry, r *Record, now time.Time) {
	if old := e.Record; old != nil && old.packed != nil && r.packed != nil && old.packed.digest == r.packed.digest {
		r.packed.selector = old.packed.selector // the index keeps that copy
	}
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
}

// SubscriptionsApplied records that every offset below end has been applied, and that this was
// the topic's end at seenAtEnd, unless that is zero.
func (t *Table) SubscriptionsApplied(end int64, seenAtEnd time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance(&t.subscriptions, end, seenAtEnd)
	t.forgetDeletions(seenAtEnd)
}

// SubscriptionsNoted records that every record that the topic had at seenAtEnd has been noted or applied.
func (t *Table) SubscriptionsNoted(seenAtEnd time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance(&t.subscriptions, t.subscriptions.end, seenAtEnd)
}

// ApplyAnswers applies every status up to end, which was the topic's end at seenAtEnd. Stopping short of
// the end could miss an epoch whose first status compaction has replaced with a later one, and a
// checkpoint would then claim to have served it. For the same reason, many statuses are applied in the
// order of their epochs, not of their offsets: StatusEnd is then true after each step.
func (t *Table) ApplyAnswers(answers []Answer, end int64, seenAtEnd time.Time) {
	t.mu.RLock()
	inUse := !t.statuses.seenAtEnd.IsZero()
	t.mu.RUnlock()
	if inUse && len(answers) > 1 {
		answers = lastByEpoch(answers)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, a := range answers {
		if inUse {
			t.epochsEnd = max(t.epochsEnd, min(a.epoch(), end))
			t.endStep()
		}
		t.change(t.row(a.ID), func(e *Entry) { t.applyAnswer(e, a.Status, seenAtEnd) })
	}
	t.epochsEnd = end
	t.advance(&t.statuses, end, seenAtEnd)
}

// lastByEpoch returns each key's last answer, in the order of their epochs.
func lastByEpoch(answers []Answer) []Answer {
	last, seen := make([]Answer, 0, len(answers)), make(map[string]bool, len(answers))
	for _, a := range slices.Backward(answers) {
		if !seen[a.ID] {
			seen[a.ID], last = true, append(last, a)
		}
	}
	slices.Reverse(last)
	slices.SortStableFunc(last, func(a, b Answer) int { return cmp.Compare(a.epoch(), b.epoch()) })
	return last
}

// epoch is -1 for an answer without one.
func (a Answer) epoch() int64 {
	if epoch, ok := a.Status.Epoch(); ok {
		return epoch
	}
	return -1
}

func (t *Table) applyAnswer(e *Entry, status *statusrecord.Record, now time.Time) {
	if e.Status != nil {
		t.phases[e.Status.Status.Status]--
	}
	e.Status, e.cleared = status, status == nil
	if status == nil {
		t.deleted = append(t.deleted, deletion{e.ID, now})
		return
	}
	t.phases[status.Status.Status]++
	e.Unanswered = after(e.Unanswered, status.Revision)
}

func after(records []*Record, revision int64) []*Record {
	first := slices.IndexFunc(records, func(r *Record) bool { return r.Offset > revision })
	if first < 0 {
		return nil
	}
	return slices.Clone(records[first:])
}

func (t *Table) row(id string) *row {
	r := t.rows[id]
	if r == nil {
		r = &row{id: id, open: &Entry{ID: id}}
		t.rows[id] = r
		if t.keepValues {
			t.order.insert(r)
		}
	}
	return r
}

// change lets edit change a row's entry, and brings all else in step with it.
func (t *Table) change(r *row, edit func(*Entry)) {
	e := r.entry()
	edit(e)
	if t.validator != nil {
		t.reroute(e)
	}
	t.noteTrouble(e)
	t.store(r, e)
}

// reroute brings the routes and the index in step with the entry, and tells the feeds.
func (t *Table) reroute(e *Entry) {
	unparsed := t.unparsed[e.ID]
	before, after := e.route, routeOf(e, unparsed)
	if before != nil && before.Provisional() {
		t.provisional--
	}
	if after == nil && unparsed == 0 && t.provisional < mostProvisional {
		if after = provisionalRoute(e); after != nil {
			t.provisional++
		}
	}
	if before == after || before.sameAs(after) {
		after = before
	} else {
		e.route = after
		t.replaceRoute(before, after)
	}
	t.tellFeeds(e.ID, before, after)
}

func (t *Table) tellFeeds(id string, before, after *Route) {
	t.quietChanges++
	t.routeMoved = t.routeMoved || before != after
	t.last.next = &Change{ID: id, Before: before, After: after}
	t.last = t.last.next
}

func (t *Table) replaceRoute(before, after *Route) {
	stillIndexed := before != nil && after != nil && before.Epoch == after.Epoch && before.SelectsLike(after)
	if before != nil {
		delete(t.routes, before.Epoch)
		if before.Mode.Indexed() && !stillIndexed {
			t.indexOf(before.Notices()).Delete(before.Epoch)
			t.work += int(before.record.size) / bytesPerWork
		}
	}
	if after != nil {
		t.routes[after.Epoch] = after
		if after.Mode.Indexed() && !stillIndexed {
			t.indexOf(after.Notices()).Put(after.Epoch, after.Selector())
			t.work += int(after.record.size) / bytesPerWork
		}
	}
}

func (t *Table) indexOf(notices bool) *filter.Index {
	if notices {
		return t.notices
	}
	return t.events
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
	t.changed.raise()
	if t.routeMoved || t.quietChanges >= mostQuietChanges {
		t.routeMoved, t.quietChanges = false, 0
		t.routesChanged.raise()
	}
}

func (t *Table) forgetDeletions(now time.Time) {
	for len(t.deleted) > 0 && now.Sub(t.deleted[0].at) > rememberDeletionsFor {
		id := t.deleted[0].id
		t.deleted = t.deleted[1:]
		if r := t.rows[id]; r != nil && !r.exists() && !r.open.TombstoneOwed() {
			delete(t.rows, id)
			t.order.remove(id)
		}
	}
}

// Package table joins the subscriptions topic with the status topic, and keeps the index of all
// filters in step with them.
package table

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// Entry is what the table knows of one key. What it points to never changes.
type Entry struct {
	ID string
	// Record is the newest record, or nil if that is a tombstone or there is none.
	Record *Record
	// Status is nil until the key has been answered.
	Status *statusrecord.Record
	// Unanswered lists in order the records after the one that Status answers, from the last tombstone on.
	Unanswered []*Record

	route *Route
	// cleared means that the status topic has a tombstone for the latest deletion.
	cleared bool
}

// Answered reports whether the key has a record, and Status answers it and any noted record that has stopped the route.
func (e Entry) Answered() bool {
	return e.Record != nil && e.Status != nil && e.Status.Revision >= e.Record.Offset &&
		(e.route == nil || e.Status.Revision >= e.route.Revision)
}

// Route is nil until the subscription has a start, and in a table without a validator.
func (e Entry) Route() *Route { return e.route }

// TombstoneOwed reports whether the subscription is gone and the status topic does not say so yet.
func (e Entry) TombstoneOwed() bool { return e.Record == nil && (e.Status != nil || !e.cleared) }

// Table is safe for concurrent use.
type Table struct {
	validator  *Validator
	keepValues bool
	sealKeys   seal.Keys

	sharedSettings sharer[settingsKind, state.Subscription]
	sharedStatuses sharer[statusKind, statusrecord.Record]

	changed, routesChanged signal

	mu     sync.RWMutex
	rows   map[string]*row
	routes map[int64]*Route
	owners owners
	order  order
	// troubled has the ids of the entries that are Troubled, and held those with a HeldSince, if the table keeps values.
	troubled map[string]struct{}
	held     map[string]Held
	// Notices have an index of their own, so that no event can pass for one.
	events, notices *filter.Index
	phases          map[state.Phase]int
	last            *Change
	// unparsed has the offset of each key's newest record that is noted but not applied yet.
	unparsed    map[string]int64
	deleted     []deletion
	provisional int
	// work is what has been done since a step last ended, which it does at stepWork.
	work, stepWork int
	// quietChanges counts the changes since routesChanged was raised, and routeMoved says that one was to a route.
	quietChanges int
	routeMoved   bool

	subscriptions, statuses progress
	// epochsEnd is statuses.end, except between the steps of ApplyAnswers.
	epochsEnd int64
}

// progress is how far one topic has been applied.
type progress struct {
	end int64
	// seenAtEnd is zero until the topic has been loaded.
	seenAtEnd time.Time
}

// New returns an empty table. Without a validator it has no routes and no index, and keeps each record's value.
func New(validator *Validator) *Table {
	return &Table{
		validator:  validator,
		keepValues: validator == nil,
		rows:       make(map[string]*row),
		troubled:   make(map[string]struct{}),
		held:       make(map[string]Held),
		routes:     make(map[int64]*Route),
		events:     filter.NewIndex(),
		notices:    filter.NewIndex(),
		phases:     make(map[state.Phase]int),
		last:       new(Change),
		stepWork:   stepWork,
	}
}

// KeepValues makes the table keep each record's value, which operations on subscriptions need and
// delivery does not. It must be called before the first record is applied.
func (t *Table) KeepValues() { t.keepValues = true }

// OpenWith gives the table the keys for sealed records. It must be called before the first record is applied.
func (t *Table) OpenWith(keys seal.Keys) { t.sealKeys = keys }

// Get returns the entry of a key that has a record or a status.
func (t *Table) Get(id string) (Entry, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if r := t.rows[id]; r != nil && r.exists() {
		return *r.entry(), true
	}
	return Entry{}, false
}

// Each visits, in no order, every key that has a record or a status. A key that is written meanwhile
// may be visited before or after the change, or, if it is new, not at all.
func (t *Table) Each(visit func(Entry)) {
	// The lock is released between steps, as a writer that waits for it keeps the readers of events waiting too.
	const stepRows = 256
	var step []Entry
	visitStep := func() {
		t.mu.RUnlock()
		for _, e := range step {
			visit(e)
		}
		step = step[:0]
	}
	t.mu.RLock()
	passed := 0
	for _, r := range t.rows {
		if r.exists() {
			step = append(step, *r.entry())
		}
		if passed++; passed%stepRows == 0 {
			visitStep()
			t.mu.RLock()
		}
	}
	visitStep()
}

// Phases counts the subscriptions by their status.
func (t *Table) Phases() map[state.Phase]int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.phases)
}

// Changed returns a channel that is closed at the next change.
func (t *Table) Changed() <-chan struct{} { return t.changed.next() }

// RoutesChanged is Changed for those who have a Feed and follow only routes. It leaves them asleep through a status that
// only counts failures, a record that gives no route, and a topic's end moving on.
func (t *Table) RoutesChanged() <-chan struct{} { return t.routesChanged.next() }

// Await returns once the table is loaded and has applied every offset below the two ends.
func (t *Table) Await(ctx context.Context, subscriptionsEnd, statusEnd int64) error {
	for {
		t.mu.RLock()
		reached := t.subscriptions.reached(subscriptionsEnd) && t.statuses.reached(statusEnd)
		changed := t.changed.next()
		t.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p progress) reached(end int64) bool { return !p.seenAtEnd.IsZero() && p.end >= end }

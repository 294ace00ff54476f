package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

// These are the processor's times, shortened to fit the faults of a run.
const (
	reviewEvery = 200 * time.Millisecond
	namedAfter  = 600 * time.Millisecond
	// This allows for a table that lags by less than it takes to count as stale.
	stallAfter = 2600 * time.Millisecond
)

// watch is what the subscribers of one owner can tell of their own progress.
type watch struct {
	reviewedAt time.Time
	waiting    map[*life]waiting
}

type waiting struct {
	offset   int64
	revision int64
	// unnamedSince is when it began or last had a name.
	unnamedSince time.Time
}

// moved notes a 2xx, which may have been for events that the subscriber had before.
func (x *watch) moved(l *life) { delete(x.waiting, l) }

// checkStalls holds invariant 8: whatever keeps an event waiting has a name, and the name is true.
func (o *owner) checkStalls() {
	w, x := o.w, &o.watch
	if o.zombie() || w.now.Sub(x.reviewedAt) < reviewEvery {
		return
	}
	named := make(map[string]partition.Wait)
	o.machine.Waits(w.now, namedAfter, func(wait partition.Wait) { named[wait.Subscription] = wait })
	var fresh bool
	o.node.table.Read(func(v table.View) { fresh = v.Fresh(w.now) })

	before, end := x.waiting, w.kafka.end(o.partition)
	x.reviewedAt, x.waiting = w.now, make(map[*life]waiting)
	for l := range w.account.current {
		n := len(l.statuses)
		// The status of a dormant subscription says so itself.
		if n == 0 || !holds(l.statuses[n-1]) {
			continue
		}
		handedOver := func(offset int64) bool {
			return l.exhausted[o.partition][offset] || w.account.refused[o.partition][offset] || offset < w.kafka.start[o.partition]
		}
		now := waiting{offset: w.account.firstOwed(l, o.partition, end, handedOver), revision: l.statuses[n-1].Revision, unnamedSince: w.now}
		if now.offset == end {
			continue
		}
		if was, known := before[l]; known && was.offset == now.offset && was.revision == now.revision {
			now.unnamedSince = was.unnamedSince
		}
		wait, has := named[l.id]
		switch {
		case has:
			o.checkReason(l, wait)
			now.unnamedSince = w.now
		case !fresh || o.machine.HeadWait() != "":
			// The processor names these for the whole partition.
			w.seen["stall "+string(cmp.Or(o.machine.HeadWait(), stall.TableBehind))]++
			now.unnamedSince = w.now
		case w.now.Sub(now.unnamedSince) > stallAfter:
			w.fail("%s has waited over %s for %d-%d, and nothing says why", l.id, stallAfter, o.partition, now.offset)
		}
		x.waiting[l] = now
	}
}

func (o *owner) checkReason(l *life, wait partition.Wait) {
	w, s := o.w, o.node.settings
	w.seen["stall "+string(wait.Reason)]++
	open := slices.ContainsFunc(o.requests, func(r *request) bool { return r.Token == wait.Token })
	refused := l.id == privateID && !s.allowsPrivate
	entry, _ := o.node.table.Get(l.id)
	isTrue, failed := true, w.users.byID[l.id].failed
	switch wait.Reason {
	case stall.SettingsDiffer:
		// A registrar may have had other settings than the present one.
		isTrue = refused || !w.calm && failed
	case stall.Unanswered:
		isTrue = !entry.Answered() || failed || !holds(answer{Record: entry.Status})
	case stall.EndpointSlow:
		isTrue = open
	case stall.EndpointFailing:
		isTrue = failed
	case stall.RateLimit:
		isTrue = entry.Route().Rate > 0
	case stall.RetryAfter:
		isTrue = w.now.Before(o.node.pacedOf(l.id).heldUntil[entry.Route().Revision])
	case stall.DeadLetters:
		isTrue = w.now.Before(w.lettersDownUntil.Add(time.Second))
	case stall.Handover:
		isTrue = !o.leavesBy.IsZero()
	case stall.StartLookup:
		isTrue = len(o.lookups) > 0
	}
	if !isTrue {
		w.fail("%s is said to wait on partition %d for %+v, which is not so", l.id, o.partition, wait)
	}
}

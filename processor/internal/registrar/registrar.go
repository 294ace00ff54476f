// Package registrar decides what the status and notices topics should say. It has no goroutine, clock or I/O.
//
// It keeps nothing that it could not get again from the table and the checkpoints, so a successor
// can take over at any moment.
package registrar

import (
	"cmp"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// While the table's writer waits for a reader, so do the partitions. A key that changes between two steps
	// is looked at again in the next round.
	keysPerStep = 256
	// The answer to an update shares its transaction with these, and may have to wait for the one before.
	sweptWritesPerRound = 4 * keysPerStep
)

// Settings are the operator's.
type Settings struct {
	// EventsTopic is the one that was served first.
	EventsTopic  string
	VerifyIntent bool
	PauseAfter   int
	NoticesTopic string
	NoticeAfter  time.Duration
}

// Write is a record for the status topic. Status is nil for a tombstone.
type Write struct {
	ID     string
	Status *statusrecord.Record
}

// Challenge asks for an endpoint's intent to be verified. It replaces any earlier one for its ID;
// with no Record, it only cancels that one.
type Challenge struct {
	ID     string
	Record *table.Record
	// Topic is the value of hub.topic.
	Topic string
}

// Plan is one round's work. The table must show its writes before the next round is planned; if
// they may have failed, the Registrar must be replaced.
type Plan struct {
	Writes []Write
	// Notices must be written in one transaction with Writes. There are none without those.
	Notices    []Notice
	Challenges []Challenge
}

// Registrar is not safe for concurrent use.
type Registrar struct {
	settings Settings
	table    *table.Table
	feed     *table.Feed

	// due lists in order the keys to look at again, and fresh those that have no status yet. They
	// come second, so that a bulk import holds up no update or pause.
	due, fresh []string
	isDue      map[string]bool
	// unswept lists the keys to look at though they have not changed. After an upgrade each needs a write.
	unswept []string

	reports    reports
	challenges map[string]*challenge
	leases     leases
	added      []statusrecord.TopicSize

	noticesOn bool
	// recalled has what Recall has found, for each status that has forgotten it.
	recalled map[string]recollection
}

type challenge struct {
	Challenge
	answered bool
	refusal  error
	// cause is why a try failed, as the status has shown it since causeAt.
	cause   string
	causeAt time.Time
}

// New returns a registrar that will look at every key. The table must have been read to its end
// after any predecessor was fenced, and every checkpoint must be Observed before the first Plan.
func New(settings Settings, t *table.Table) *Registrar {
	r := &Registrar{
		settings: settings, table: t, isDue: make(map[string]bool), reports: newReports(),
		challenges: make(map[string]*challenge), leases: leases{byID: make(map[string]*lease)},
	}
	t.Read(func(v table.View) {
		r.feed = v.NewFeed()
		r.unswept = slices.Sorted(v.IDs())
		for _, id := range r.unswept {
			if e := v.Entry(id); !e.Answered() || e.Status.Status.Status == state.PendingVerification {
				r.enqueue(id, e)
			}
		}
	})
	return r
}

func (r *Registrar) enqueue(id string, e *table.Entry) {
	if e != nil && e.Status == nil && !r.isDue[id] {
		r.isDue[id] = true
		r.fresh = append(r.fresh, id)
	}
	r.revisit(id)
}

func (r *Registrar) revisit(id string) {
	if !r.isDue[id] {
		r.isDue[id] = true
		r.due = append(r.due, id)
	}
}

// Verified takes the end of a challenge: refusal is nil if the endpoint passed.
func (r *Registrar) Verified(c Challenge, refusal error) {
	if open := r.challenges[c.ID]; open != nil && open.Challenge == c {
		open.answered, open.refusal = true, refusal
		r.revisit(c.ID)
	}
}

// Retrying takes the cause of a failed try of a challenge that goes on.
func (r *Registrar) Retrying(c Challenge, cause string, now time.Time) {
	// A cause may hold a port or a time, and so differ on every try.
	const newCauseEvery = 30 * time.Second
	open := r.challenges[c.ID]
	if open != nil && open.Challenge == c && open.cause != cause && (open.cause == "" || now.Sub(open.causeAt) >= newCauseEvery) {
		open.cause, open.causeAt = cause, now
		r.revisit(c.ID)
	}
}

// SetAddedTopics says how many partitions each added topic has now, for the starts of the next Plan.
// The list must not be changed afterwards.
func (r *Registrar) SetAddedTopics(sizes []statusrecord.TopicSize) { r.added = sizes }

// Pending reports whether Plan has keys to look at.
func (r *Registrar) Pending(now time.Time) bool {
	r.table.Read(r.follow)
	r.endLeases(now)
	return len(r.due)+len(r.fresh)+len(r.unswept) > 0
}

// NextExpiry is when a lease may next end or a notice fall due, or the zero time.
func (r *Registrar) NextExpiry() time.Time { return r.leases.next() }

// Plan looks at up to most changed keys that have a status, mostFresh that have none, and most that have not changed.
// partitions is how many the first events topic has now.
func (r *Registrar) Plan(now time.Time, partitions int32, most, mostFresh int) Plan {
	var plan Plan
	r.endLeases(now)
	r.table.Read(r.follow)
	r.sweep(&plan, now, partitions, most)
	for ids := range slices.Chunk(slices.Concat(take(&r.due, most), take(&r.fresh, mostFresh)), keysPerStep) {
		r.table.Read(func(v table.View) {
			for _, id := range ids {
				delete(r.isDue, id)
				r.planFor(&plan, id, v.Entry(id), now, partitions)
			}
		})
	}
	return plan
}

// sweep comes first in a plan, while isDue still names the keys that must not be written twice.
func (r *Registrar) sweep(plan *Plan, now time.Time, partitions int32, most int) {
	for ; most > 0 && len(r.unswept) > 0 && len(plan.Writes) < sweptWritesPerRound; most -= keysPerStep {
		r.table.Read(func(v table.View) {
			for _, id := range take(&r.unswept, min(most, keysPerStep)) {
				if !r.isDue[id] {
					r.planFor(plan, id, v.Entry(id), now, partitions)
				}
			}
		})
	}
}

func take(queue *[]string, most int) []string {
	taken := (*queue)[:min(max(most, 0), len(*queue))]
	if *queue = (*queue)[len(taken):]; len(*queue) == 0 {
		*queue = nil
	}
	return taken
}

func (r *Registrar) follow(v table.View) {
	for change := range v.Changes(r.feed) {
		r.enqueue(change.ID, v.Entry(change.ID))
	}
}

func (r *Registrar) planFor(plan *Plan, id string, e *table.Entry, now time.Time, partitions int32) {
	var (
		status *statusrecord.Record
		// wake is when the key must be looked at again though nothing changes.
		wake time.Time
	)
	switch {
	case e == nil:
	case e.Record != nil:
		status = r.answer(e, now, partitions)
		var notices []Notice
		notices, wake = r.tell(status, e, now)
		if !sameStatus(status, e.Status) {
			plan.Writes, plan.Notices = append(plan.Writes, Write{id, status}), append(plan.Notices, notices...)
		}
	case e.TombstoneOwed():
		plan.Writes = append(plan.Writes, Write{ID: id})
	}

	if status == nil || !status.Tracking.Told.Forgotten {
		delete(r.recalled, id)
	}
	if len(r.recalled) == 0 {
		r.recalled = nil // a map gives no memory back
	}

	if status != nil && status.ExpiresAt.After(now) {
		wake = sooner(wake, status.ExpiresAt)
	}
	if wake.IsZero() {
		r.leases.forget(id)
	} else {
		r.leases.watch(id, wake)
	}

	open := r.challenges[id]
	switch {
	case status != nil && status.Status.Status == state.PendingVerification && e.Record.Valid():
		if c := r.challengeFor(e); open == nil || open.Challenge != c {
			r.challenges[id] = &challenge{Challenge: c}
			plan.Challenges = append(plan.Challenges, c)
		}
	case open != nil:
		delete(r.challenges, id)
		plan.Challenges = append(plan.Challenges, Challenge{ID: id})
	}
}

func (r *Registrar) challengeFor(e *table.Entry) Challenge {
	return Challenge{ID: e.ID, Record: e.Record, Topic: cmp.Or(e.Record.Subscription.SourceDID, r.settings.EventsTopic)}
}

func (r *Registrar) endLeases(now time.Time) {
	for _, id := range r.leases.takeEnded(now) {
		r.revisit(id)
	}
}

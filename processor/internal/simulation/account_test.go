package simulation

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
	"github.com/eep-stream/eep-stream/state"
)

const updateWithin = 2 * time.Second

// life is a subscription from one creation or seek to the next, as its user sees it.
type life struct {
	id       string
	revision int64
	began    time.Time
	earliest bool
	// deletions counts those of its id before it.
	deletions int
	versions  []version
	epoch     int64
	statuses  []answer

	// floor is the first offset that may be owed.
	floor [partitions]int64
	// notBefore is the first offset that may be sent, unless an operator resets the offsets.
	notBefore [partitions]int64
	// settled holds what was acknowledged, durably dead-lettered, or shown as a gap.
	settled [partitions]map[int64]bool
	// exhausted holds what was handed to the dead letters, durably or not.
	exhausted [partitions]map[int64]bool
}

type version struct {
	revision int64
	at       time.Time
	colours  int
	form     *form
	record   state.Subscription
	// active means that a status has accepted it. Any other must leave no trace.
	active bool
}

type answer struct {
	offset int64
	*statusrecord.Record
}

// owes reports whether every filter that may have been applied to the event selects it.
func (l *life) owes(p int32, r *logged) bool {
	if r.kind != good || r.Offset < l.floor[p] {
		return false
	}
	for i, v := range l.versions {
		replacedInTime := i+1 < len(l.versions) && l.versions[i+1].at.Add(updateWithin).Before(r.Time)
		if v.active && !replacedInTime && v.colours&(1<<r.colour) == 0 {
			return false
		}
	}
	return true
}

// account is what the users are owed, worked out from what they did and saw alone.
type account struct {
	w *world
	// lives has the current life of each subscription that exists.
	lives      map[string]*life
	byRevision map[int64]*life
	byEpoch    map[int64]*life
	versions   map[int64]version
	seekIDs    map[string]string
	answered   map[string]int64
	deletions  map[string]int
	// refused holds the records that a node took for invalid, and badLetters those whose letter is durable.
	refused, badLetters [partitions]map[int64]bool
	histories           [partitions]map[int64]*history
	// heaviestSaved is the weight of the largest batch that a checkpoint has had.
	heaviestSaved int64
}

func (a *account) init(w *world) {
	*a = account{
		w: w, lives: map[string]*life{}, byRevision: map[int64]*life{}, byEpoch: map[int64]*life{},
		versions: map[int64]version{}, seekIDs: map[string]string{}, answered: map[string]int64{}, deletions: map[string]int{},
	}
	for p := range int32(partitions) {
		a.refused[p], a.badLetters[p] = map[int64]bool{}, map[int64]bool{}
		a.breakHistory(p)
	}
}

// current visits the lives in a fixed order.
func (a *account) current(yield func(*life) bool) {
	for _, s := range a.w.users.subscribers {
		if l := a.lives[s.record.ID]; l != nil && !yield(l) {
			return
		}
	}
}

func (a *account) deleted(id string) {
	delete(a.lives, id)
	delete(a.seekIDs, id)
	a.deletions[id]++
	for _, n := range a.w.nodes {
		n.pacedOf(id).last = time.Time{}
	}
}

func (a *account) written(s *subscriber, revision int64) {
	r := s.record
	l, place := a.lives[r.ID], r.StartFrom
	if r.Seek != nil && r.Seek.ID != a.seekIDs[r.ID] {
		l, place, a.seekIDs[r.ID] = nil, r.Seek.To, r.Seek.ID
	}
	if l == nil {
		l = &life{id: r.ID, revision: revision, began: a.w.now, earliest: place == state.Earliest, epoch: -1, deletions: a.deletions[r.ID]}
		for p := range int32(partitions) {
			l.settled[p], l.exhausted[p] = map[int64]bool{}, map[int64]bool{}
			if !l.earliest {
				l.floor[p] = a.w.kafka.end(p)
			}
		}
		a.lives[r.ID], a.byRevision[revision] = l, l
	}
	a.versions[revision] = version{revision: revision, at: a.w.now, colours: s.colours, form: s.form, record: r}
	l.versions = append(l.versions, a.versions[revision])
}

func (a *account) answer(id string, offset int64, value []byte) {
	w := a.w
	if value == nil {
		w.note("tombstone", "%d %s", offset, id)
		return
	}
	status, err := statusrecord.Decode(offset, value)
	if err != nil {
		w.fail("%v", err)
	}
	w.note(string(status.Status.Status)+" "+string(status.Reason), "%d %s", offset, value)
	if status.Revision < a.answered[id] {
		w.fail("the status of %s went back from revision %d to %d", id, a.answered[id], status.Revision)
	}
	if id == pickyID && (status.FailureCount > 0 || status.LastError != "") {
		w.fail("%s only ever refuses content, but has the status %s", id, value)
	}
	a.answered[id] = status.Revision
	epoch, has := status.Epoch()
	if !has {
		return
	}
	l := a.byRevision[status.Tracking.Start.Revision]
	if l == nil || l.id != id || (l.epoch >= 0 && l.epoch != epoch) {
		w.fail("%s got a new start from record %d, which neither created nor sought", id, status.Tracking.Start.Revision)
	}
	if now := a.lives[id]; now != nil && now != l && status.Revision >= now.revision {
		w.fail("%s kept its old position though record %d gave it a new one", id, now.revision)
	}
	l.epoch, a.byEpoch[epoch], l.statuses = epoch, l, append(l.statuses, answer{offset, status})
	for i, v := range l.versions {
		l.versions[i].active = v.active || (v.revision == status.Revision && status.Status.Status == state.Active)
	}
	for _, gap := range status.Gaps {
		w.seen["gap"]++
		p := numberOf(gap.Topic, gap.Partition)
		if gap.LastOffset >= w.kafka.start[p] {
			w.fail("%s shows gap %+v, but the log starts at %d", id, gap, w.kafka.start[p])
		}
		for offset := gap.FirstOffset; offset <= gap.LastOffset; offset++ {
			l.settled[p][offset] = true
		}
	}
}

// topicAdded gives the subscriptions that have been answered none of the topic's history.
func (a *account) topicAdded() {
	const p = firstTopicPartitions
	for _, l := range a.byEpoch {
		l.floor[p] = a.w.kafka.end(p)
		l.notBefore[p] = l.floor[p]
	}
}

// lookedUp excuses what retention took before a start could be turned into an offset.
func (a *account) lookedUp(p int32, lookup partition.Lookup) {
	for l := range a.current {
		lead := l.began.Sub(time.UnixMilli(int64(lookup)))
		if l.earliest == (lookup == partition.Earliest) && (l.earliest || (lead >= 0 && lead <= time.Second)) {
			l.floor[p] = max(l.floor[p], a.w.kafka.start[p])
		}
	}
}

func (a *account) reset(p int32, offset int64) {
	a.breakHistory(p)
	a.w.tracer.resets[p] = append(a.w.tracer.resets[p], offset)
	for _, l := range a.byEpoch {
		l.notBefore[p] = 0
	}
	for l := range a.current {
		if n := len(l.statuses); n > 0 && holds(l.statuses[n-1]) {
			l.floor[p] = max(l.floor[p], offset)
		}
	}
}

func holds(s answer) bool {
	return s.Status.Status == state.Active || s.Status.Status == state.PendingVerification
}

// livesOf yields every life of the id, as a letter does not say which it is for.
func (a *account) livesOf(id string) (lives []*life) {
	for _, l := range a.byRevision {
		if l.id == id && l.epoch >= 0 {
			lives = append(lives, l)
		}
	}
	return lives
}

func (a *account) lettered(o *owner, letter outbound.DeadLetter) {
	p, r := o.partition, letter.Record
	switch kind := a.w.kafka.events[p][r.Offset].kind; {
	case letter.Subscription != "":
		if letter.Code == outbound.CodeTemplateTooLarge {
			a.checkTooLarge(o, letter)
		} else {
			a.w.note("exhausted", "%s %d-%d", letter.Subscription, p, r.Offset)
			a.checkLetter(p, letter)
		}
		for _, l := range a.livesOf(letter.Subscription) {
			l.exhausted[p][r.Offset] = true
		}
		return
	case kind == good && len(r.Value) > o.node.settings.maxEventBytes:
		a.w.note("too large", "%d-%d", p, r.Offset)
	case kind != bad:
		a.w.fail("record %d-%d is good, but went to the dead letters: %s", p, r.Offset, letter.Reason)
	}
	a.refused[p][r.Offset] = true
}

func (a *account) deadLettered(letter outbound.DeadLetter) {
	r := letter.Record
	p := numberOf(r.Topic, r.Partition)
	a.w.tracer.deadLettered(p, letter)
	if letter.Subscription == "" {
		a.badLetters[p][r.Offset] = true
	}
	for _, l := range a.livesOf(letter.Subscription) {
		if l.exhausted[p][r.Offset] {
			l.settled[p][r.Offset] = true
		}
	}
}

// firstOwed returns the lowest offset below end that is still owed and not excused, or end.
func (a *account) firstOwed(l *life, p int32, end int64, excused func(offset int64) bool) int64 {
	events := a.w.kafka.events[p]
	done := func(offset int64) bool {
		return l.settled[p][offset] || !l.owes(p, &events[offset]) || a.badLetters[p][offset]
	}
	// What has been settled stays so, and need not be looked at again.
	for l.floor[p] < end && done(l.floor[p]) {
		l.floor[p]++
	}
	for offset := l.floor[p]; offset < end; offset++ {
		if !done(offset) && (excused == nil || !excused(offset)) {
			return offset
		}
	}
	return end
}

package trace

import (
	"math"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// UpdateWithin is how long after its successor was written a record may still be applied to events that arrive.
const UpdateWithin = 2 * time.Second

// findSenders returns the records that may have been applied to the event: a subscription that is behind meets it with the
// filter that it has by then. complete is false if an earlier one, which is no longer kept, may have been too.
func (q *inquiry) findSenders() (records []Record, complete bool) {
	inForce := q.Event.Time.Add(-UpdateWithin)
	for i, r := range q.Records {
		replaced := i+1 < len(q.Records) && q.Records[i+1].Time.Before(inForce) && !q.Event.Misdated
		if !replaced && q.mayHaveSent(r) {
			records = append(records, r)
		}
	}
	return records, q.fromCreation() || q.Records[0].Time.Before(inForce) && !q.Event.Misdated
}

// mayHaveSent is false for a record that was not active at any time since the event.
func (q *inquiry) mayHaveSent(r Record) bool {
	if r.Subscription == nil || r.Subscription.Paused || len(q.Statuses) == 0 {
		return false
	}
	inForce := q.Event.Time.Add(-UpdateWithin)
	before := func(s Status) bool { return !s.Time.IsZero() && s.Time.Before(inForce) && !q.Event.Misdated }
	if first := q.Statuses[0]; first.Revision >= r.Offset && !before(first) {
		return true
	}
	for i, s := range q.Statuses {
		if s.Revision == r.Offset && s.Status.Status == state.Active && (i+1 == len(q.Statuses) || !before(q.Statuses[i+1])) {
			return true
		}
	}
	return false
}

func anySelects(records []Record) bool {
	return slices.ContainsFunc(records, func(r Record) bool { return r.Selects })
}

// firstAnswer returns the offset of the first status that answers the record or a later one, if that is surely kept.
// A checkpoint with no higher StatusEnd was made before anything was sent by the record.
func (q *inquiry) firstAnswer(revision int64) (offset int64, known bool) {
	i, found := q.answers[revision]
	if !found {
		i = slices.IndexFunc(q.Statuses, func(s Status) bool { return s.Revision >= revision })
		q.answers[revision] = i
	}
	if i <= 0 {
		return 0, false
	}
	return q.Statuses[i].Offset, true
}

// beforePassing leaves out the records that came after the subscription had got past the event for good.
func (q *inquiry) beforePassing(records []Record) []Record {
	if len(records) == 0 {
		return nil
	}
	lastRead, readAgain := q.lastRereading(records[0])
	var passed *Sighting
	for i, s := range slices.Backward(q.Sightings) {
		if s.Offset >= 0 && s.Offset <= q.Event.Offset || !s.Unbroken {
			break
		}
		if s.Offset > q.Event.Offset && (!readAgain || s.Epoch == q.epoch || s.Epoch >= lastRead) {
			passed = &q.Sightings[i]
		}
	}
	overtaken := !q.Overtaken.IsZero() && !readAgain && q.now.Resets == 0 && len(q.Attempts) == 0 && !q.seenOwedAfter(q.Overtaken)
	for i, r := range records {
		answered, known := q.firstAnswer(r.Offset)
		if i > 0 && (known && passed != nil && passed.StatusEnd <= answered || overtaken && r.Time.After(q.Overtaken.Add(UpdateWithin))) {
			return records[:i]
		}
	}
	return records
}

// lastRereading returns the epoch of the last seek since the record that went to before the event, or a later one.
// Each has the event read again, by whatever record is then in force, and a further seek does not undo that.
func (q *inquiry) lastRereading(since Record) (epoch int64, sought bool) {
	if q.coverage() != no && q.start.Revision > since.Offset {
		return math.MaxInt64, true
	}
	for _, start := range slices.Backward(startsIn(q.Records)) {
		if start.Revision <= since.Offset || start.Revision >= q.start.Revision || q.covers(start) == no {
			continue
		}
		if answered, known := q.firstAnswer(start.Revision); known {
			return answered, true
		}
		return math.MaxInt64, true
	}
	return 0, false
}

func (q *inquiry) seenOwedAfter(t time.Time) bool {
	return slices.ContainsFunc(q.Sightings, func(s Sighting) bool {
		placed := s.Offset >= 0 || s.Epoch == q.epoch && !q.startsAfter()
		return s.Time.After(t.Add(UpdateWithin)) && placed && s.Offset <= q.Event.Offset
	})
}

// notStuck leaves out the records that were replaced while the subscription stood still before the event.
func (q *inquiry) notStuck(records []Record) []Record {
	for i, r := range slices.Backward(records) {
		if answered, known := q.firstAnswer(r.Offset); i > 0 && known && q.stuckUntil(answered) {
			return records[i:]
		}
	}
	if answered, known := q.firstAnswer(q.newestValid().Offset); q.pending() && known && q.stuckUntil(answered) {
		return slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.Offset < q.newestValid().Offset })
	}
	return records
}

// stuckUntil reports whether the last checkpoint before that status had the subscription before the event, dormant or
// with no attempt due, and none had it further. One that was moving may have got there before the next checkpoint.
func (q *inquiry) stuckUntil(statusOffset int64) bool {
	var last *Sighting
	for i, s := range q.Sightings {
		if s.StatusEnd > statusOffset {
			continue
		}
		if s.Offset > q.Event.Offset {
			return false
		}
		last = &q.Sightings[i]
	}
	if last == nil || !last.Unbroken || last.Offset < 0 {
		return false
	}
	i := slices.IndexFunc(q.Statuses, func(s Status) bool { return s.Offset >= statusOffset })
	if i < 0 || q.Statuses[i].Offset != statusOffset {
		return false
	}
	// A record that came after the checkpoint resumes, and retries at once.
	for _, s := range q.Statuses[:i] {
		if s.Offset >= last.StatusEnd && s.Status.Status == state.Active && (last.Dormant || s.Revision != last.Revision) {
			return false
		}
	}
	// A processor whose table trails may still retry by the old record.
	still := last.Dormant || last.Trouble != nil && last.Batch != nil && last.Batch.Due.After(q.Statuses[i].Time.Add(UpdateWithin))
	return still && q.onlyChance(*last)
}

// onlyChance reports whether the event can have been sent only from the position that the sighting follows, and only in
// order. Otherwise a position before the event does not show that it was never acknowledged.
func (q *inquiry) onlyChance(s Sighting) bool {
	i := slices.IndexFunc(q.Statuses, func(status Status) bool { epoch, has := status.Epoch(); return has && epoch == s.Epoch })
	if i < 0 || !q.complete {
		return false
	}
	began := q.Statuses[i].Tracking.Start.Revision
	other := slices.ContainsFunc(q.senders, func(r Record) bool {
		answered, known := q.firstAnswer(r.Offset)
		return r.Selects && (r.Offset < began || r.Subscription.MaxInFlightPerPartition > 1 && (!known || answered < s.StatusEnd))
	})
	return !other && (s.Resets == 0 || q.seenSinceEvent())
}

// seenSinceEvent reports whether all checkpoints since the event are kept.
func (q *inquiry) seenSinceEvent() bool {
	return slices.ContainsFunc(q.Sightings, func(s Sighting) bool { return s.Unbroken && s.Time.Before(q.Event.Time) })
}

func (q *inquiry) owedAtSeek() bool { return q.epoch >= 0 && q.stuckUntil(q.epoch) }

// skippingReset returns the checkpoint with which an operator's reset moved the subscription past the event.
func (q *inquiry) skippingReset() (reset Sighting, skipped bool) {
	for i, s := range q.Sightings {
		if s.Offset <= q.Event.Offset {
			continue
		}
		if i == 0 {
			break
		}
		before := q.Sightings[i-1]
		owed := before.Unbroken && before.Epoch == q.epoch && before.Offset >= 0
		// It may be a stale writer's from after the reset, whose own checkpoint compaction has removed. The owner replaces such a one at once.
		doubtful := (i == 1 || !q.Sightings[i-2].Unbroken) && s.Time.Sub(before.Time) < UpdateWithin
		return s, owed && !doubtful && s.Epoch == q.epoch && s.Resets > before.Resets && q.onlyChance(before)
	}
	return reset, false
}

// resetUnaccounted reports whether a reset may be what moved the subscription past the event.
func (q *inquiry) resetUnaccounted() bool {
	return q.now.Resets > 0 && !slices.ContainsFunc(q.Sightings, func(s Sighting) bool {
		owed := s.Epoch == q.epoch && s.Offset >= 0 && s.Offset <= q.Event.Offset
		earlier := s.StatusEnd <= q.epoch || s.Time.Before(q.Event.Time.Add(-UpdateWithin)) && !q.Event.Misdated
		return s.Resets == q.now.Resets && (owed || earlier)
	})
}

package manage

import (
	"context"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/trace"
	"github.com/eep-stream/eep-stream/state"
)

// mostRecalled bounds the records of one key that a trace holds.
const mostRecalled = 4096

// readHistory adds what the state topics still have of the subscription, back to shortly before the event.
func (t *tracer) readHistory(ctx context.Context, s *traced) error {
	if t.historyUntil.IsZero() {
		t.historyUntil = time.Now().Add(2 * t.readFor)
	}
	if time.Now().After(t.historyUntil) {
		return nil
	}
	deletedAt, err := t.readRecords(ctx, s)
	if s.recreated = deletedAt >= 0; err == nil {
		err = t.readStatuses(ctx, s, deletedAt)
	}
	if err != nil || t.latest == nil {
		return err
	}
	return t.readCheckpoints(ctx, s)
}

// recalled is what was made of a record of a state topic.
type recalled[T any] struct {
	item T
	// last means that no earlier record is needed.
	last bool
}

// recall reads a state topic backwards from the offset before end, or from its end, and returns oldest first what take has
// made of the records. It leaves out none after the first. whole is the offset from which compaction has removed nothing.
func recall[T any](ctx context.Context, t *tracer, topic string, end int64, take func(*event.Record) (recalled[T], bool)) (items []T, whole int64, err error) {
	start, err := logio.Offset(ctx, t.store.Client(), topic, 0, logio.LogStart)
	if err == nil && end < 0 {
		end, err = logio.Offset(ctx, t.store.Client(), topic, 0, logio.CommittedEnd)
	}
	if err != nil {
		return nil, 0, kafkaconn.Explain(err, "reading topic "+topic)
	}
	for window, to := int64(firstWindow), end; to > start && len(items) < mostRecalled && time.Now().Before(t.historyUntil); window = min(4*window, largestWindow) {
		var found []T
		from := max(start, to-window)
		next, enough := from, false
		reached, err := t.readPart(ctx, topic, 0, from, to, t.historyUntil, func(r *event.Record) {
			if r.Offset != next {
				whole = max(whole, r.Offset)
			}
			next = r.Offset + 1
			if one, taken := take(r); taken {
				if one.last {
					found, enough = found[:0], true
				}
				found = append(found, one.item)
				found = found[max(len(found)-mostRecalled, 0):]
			}
		})
		if err != nil || !reached {
			return items, whole, err
		}
		if next != to {
			whole = max(whole, to)
		}
		if items, to = append(found, items...), from; enough {
			break
		}
	}
	return items, whole, nil
}

// before reports whether what was written then was in force before the event came.
func (t *tracer) before(written time.Time) bool {
	return !t.event.Misdated && written.Before(t.event.Time.Add(-trace.UpdateWithin))
}

// readRecords returns the offset of the id's last deletion, if it came across one, or else -1.
func (t *tracer) readRecords(ctx context.Context, s *traced) (deletedAt int64, err error) {
	e, deletedAt := &s.evidence, -1
	// Until the newest record is answered, only a deletion tells that the status is of an earlier subscription.
	answered := func(offset int64) bool { return s.Status == nil || offset <= s.Status.Revision }
	if t.before(s.Record.Time) && answered(s.Record.Offset) {
		return deletedAt, nil
	}
	records, _, err := recall(ctx, t, t.names.Subscriptions, s.Record.Offset, func(r *event.Record) (recalled[trace.Record], bool) {
		if string(r.Key) != s.ID {
			return recalled[trace.Record]{}, false
		}
		if len(r.Value) == 0 {
			deletedAt = max(deletedAt, r.Offset)
			return recalled[trace.Record]{trace.Record{Offset: r.Offset}, true}, true
		}
		// All that selects is in the clear, so a seal need not be opened.
		parsed, _ := state.ParseSubscription(s.ID, r.Value)
		_ = t.pace(ctx, len(r.Value)) // the scan's own pacing reports an error
		return recalled[trace.Record]{t.try(r.Offset, r.Time, parsed), t.before(r.Time) && answered(r.Offset)}, true
	})
	e.Records = append(slices.DeleteFunc(records, func(r trace.Record) bool { return r.Offset <= deletedAt }), e.Records...)
	return deletedAt, err
}

func (t *tracer) readStatuses(ctx context.Context, s *traced, deletedAt int64) error {
	e := &s.evidence
	statuses, _, err := recall(ctx, t, t.names.Status, -1, func(r *event.Record) (recalled[trace.Status], bool) {
		if string(r.Key) != s.ID {
			return recalled[trace.Status]{}, false
		}
		status, err := statusrecord.Decode(r.Offset, r.Value)
		if len(r.Value) == 0 || err == nil && (status.Revision <= deletedAt || s.Answered() && createdEarlier(status, s.Status)) {
			return recalled[trace.Status]{last: true}, true
		}
		// One that answers a record which came during this call would be newer than the rest of the evidence.
		return recalled[trace.Status]{trace.Status{Offset: r.Offset, Time: r.Time, Record: status}, t.before(r.Time)}, err == nil && status.Revision <= s.Record.Offset
	})
	if len(statuses) > 0 {
		e.Statuses = slices.DeleteFunc(statuses, func(s trace.Status) bool { return s.Record == nil })
	}
	return err
}

func createdEarlier(status, than *statusrecord.Record) bool {
	return !status.CreatedAt.IsZero() && status.CreatedAt.Before(than.CreatedAt)
}

func (t *tracer) readCheckpoints(ctx context.Context, s *traced) error {
	type sighting struct {
		trace.Sighting
		offset int64
	}
	e := &s.evidence
	found, whole, err := recall(ctx, t, t.names.Checkpoints, t.latestAt+1, func(r *event.Record) (recalled[sighting], bool) {
		if !t.latest.SharesPlaceWith(r.Key) {
			return recalled[sighting]{}, false
		}
		c, err := checkpoint.DecodeEpoch(r.Value, -1)
		if err != nil {
			return recalled[sighting]{}, false
		}
		epoch, known := trace.EpochAt(e.Statuses, c.StatusEnd)
		if !known {
			epoch = -1
		} else if c, err = checkpoint.DecodeEpoch(r.Value, epoch); err != nil {
			return recalled[sighting]{}, false
		}
		return recalled[sighting]{sighting{trace.Sight(c, epoch, r.Time, false), r.Offset}, t.before(r.Time)}, true
	})
	if len(found) > 0 {
		e.Sightings = nil
	}
	for _, one := range found {
		// A stale writer's checkpoint from before a reset does not count.
		if n := len(e.Sightings); n == 0 || one.Resets >= e.Sightings[n-1].Resets {
			one.Unbroken = one.offset >= whole
			e.Sightings = append(e.Sightings, one.Sighting)
		}
	}
	return err
}

package manage

import (
	"context"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// readUnanswered fills in Unanswered, which a command's table does not keep. The first of them may set the start.
func (c Caller) readUnanswered(ctx context.Context, all []stored) error {
	waiting, end := map[string]*stored{}, int64(0)
	for i, s := range all {
		if !s.Answered() {
			waiting[s.ID], all[i].Unanswered, end = &all[i], nil, max(end, s.Record.Offset)
		}
	}
	return logio.NewScanner(c.store.Client(), c.names.Subscriptions, 0, c.log).Scan(ctx, 0, end, func(r *event.Record) error {
		s := waiting[string(r.Key)]
		if s == nil || r.Offset >= s.Record.Offset || s.Status != nil && r.Offset <= s.Status.Revision {
			return nil
		}
		record := &table.Record{Offset: r.Offset, Time: r.Time, Deleted: len(r.Value) == 0}
		record.Subscription, _ = state.ParseSubscription(s.ID, r.Value) // a malformed one starts nothing
		s.Unanswered = append(s.Unanswered, record)
		return nil
	})
}

// pendingStarts returns what the creation and seeks that no status shows yet ask for. The status is nil if there is
// none, or it is that of a deleted subscription with the same id.
func (s stored) pendingStarts() (starts []statusrecord.Start, status *statusrecord.Record) {
	status = s.Status
	// The newest record may be answered and rejected. Its seek is obeyed once it is accepted.
	for _, record := range append(slices.Clip(s.Unanswered), s.Record) {
		switch parsed := record.Subscription; {
		case record.Deleted:
			starts, status = nil, nil
		case parsed == nil:
		case parsed.Seek != nil && !status.Obeyed(parsed.Seek.ID):
			starts = append(starts, startAt(parsed.Seek.To, record.Time))
		case status == nil || status.Tracking.Start == nil:
			starts = append(starts, startAt(parsed.StartFrom, record.Time))
		}
	}
	return starts, status
}

func startAt(place string, written time.Time) statusrecord.Start {
	if place == state.Earliest {
		return statusrecord.Start{Kind: statusrecord.StartEarliest}
	}
	if at, err := time.Parse(time.RFC3339, place); err == nil && at.Before(written) {
		return statusrecord.Start{Kind: statusrecord.StartAtTime, At: at}
	}
	return statusrecord.Start{Kind: statusrecord.StartNow, At: written}
}

// savedStart is where a reading without a cursor begins, as no cursor holds in another cluster. It is zero for "earliest".
func (s stored) savedStart() time.Time {
	starts, status := s.pendingStarts()
	if status != nil && status.Tracking.Start != nil {
		starts = append(starts, *status.Tracking.Start)
	}
	return slices.MinFunc(starts, func(a, b statusrecord.Start) int { return a.At.Compare(b.At) }).At
}

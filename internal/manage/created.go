package manage

import (
	"context"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
)

// createdAt returns when the subscription was created or, if compaction has removed that record, a later time.
func (c Caller) createdAt(ctx context.Context, s stored) (time.Time, error) {
	if created, known := s.recordedCreation(); known {
		return created, nil
	}
	return c.firstWrittenAt(ctx, s)
}

func (s stored) recordedCreation() (_ time.Time, known bool) {
	// Until the newest record is answered, the status may be that of an earlier subscription.
	if s.Answered() {
		switch t := s.Status.Tracking; {
		case !s.Status.CreatedAt.IsZero():
			return s.Status.CreatedAt, true
		case t.Start == nil || len(t.Seeks) > 0:
		case t.Start.Kind == statusrecord.StartNow:
			return t.Start.At, true
		case t.Start.Revision == s.Record.Offset:
			return s.Record.Time, true
		}
	}
	return time.Time{}, false
}

// firstWrittenAt reads the subscriptions topic for the id's first record after its last deletion.
func (c Caller) firstWrittenAt(ctx context.Context, s stored) (time.Time, error) {
	start, err := logio.Offset(ctx, c.store.Client(), c.names.Subscriptions, 0, logio.LogStart)
	if err != nil {
		return time.Time{}, kafkaconn.Explain(err, "reading topic "+c.names.Subscriptions)
	}
	first, found, read := s.Record.Time, false, 0
	err = logio.NewScanner(c.store.Client(), c.names.Subscriptions, 0, c.log).Scan(ctx, start, s.Record.Offset, func(record *event.Record) error {
		switch read += len(record.Value); {
		case string(record.Key) != s.ID:
		case len(record.Value) == 0:
			first, found = s.Record.Time, false
		case !found:
			first, found = record.Time, true
		}
		return nil
	})
	if err != nil {
		return first, err
	}
	return first, c.pace(ctx, read/scanDiscount)
}

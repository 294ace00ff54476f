package manage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deadletter"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

// Letter is a dead letter with its own place and time in the dead-letters topic.
type Letter struct {
	deadletter.Stored
	Partition int32
	Offset    int64
	Time      time.Time
	// Resolved means that a redrive or a redelivery has delivered the event since.
	Resolved bool
}

func (l Letter) delivery() request.Delivery {
	r := l.Record
	return request.DeliveryOf(l.Subscription, r.Topic, r.Partition, r.Offset, r.Time)
}

// parseLetter returns a letter that aliases the record.
func (s *Service) parseLetter(r *event.Record) (Letter, error) {
	parsed, err := deadletter.Parse(r)
	l := Letter{Stored: parsed, Partition: r.Partition, Offset: r.Offset, Time: r.Time}
	l.Resolved = err == nil && l.Subscription != "" && s.store.IsResolved(l.delivery(), l.Time)
	return l, err
}

// syncResolved makes parseLetter know of every delivery that was reported before the call.
func (s *Service) syncResolved(ctx context.Context) error {
	if err := s.loadCheckpoints(ctx, "reading which dead letters are resolved"); err != nil {
		return err
	}
	return s.store.SyncCheckpoints(ctx)
}

// LetterFilter selects dead letters. A zero field selects all.
type LetterFilter struct {
	Subscription, Code string
	Since              time.Time
	// FromOffset and Offsets are offsets of the dead-letters topic.
	FromOffset int64
	Offsets    []int64
	Unresolved bool
}

func (f LetterFilter) selects(l Letter) bool {
	return (f.Subscription == "" || l.Subscription == f.Subscription) && (f.Code == "" || l.Code == f.Code) &&
		(!f.Unresolved || !l.Resolved) && !l.Time.Before(f.Since) && (len(f.Offsets) == 0 || slices.Contains(f.Offsets, l.Offset))
}

// EachLetter visits, partition by partition and oldest first, the selected dead letters that were
// there when it was called. A letter is valid only during its visit.
func (c Caller) EachLetter(ctx context.Context, f LetterFilter, visit func(Letter) error) error {
	if err := c.requireAdmin(); err != nil {
		return err
	}
	parts, err := c.letterParts(ctx, f)
	if err != nil {
		return err
	}
	if err := c.syncResolved(ctx); err != nil {
		// Someone who may read only the dead letters can still list them.
		if f.Unresolved || !errors.Is(err, kerr.TopicAuthorizationFailed) && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		c.log.Warn("no letter is shown as resolved", "error", err)
	}
	for _, part := range parts {
		scanner := logio.NewScanner(c.store.Client(), c.names.DeadLetters, part.partition, c.log)
		err := scanner.Scan(ctx, part.from, part.to, func(r *event.Record) error {
			l, err := c.parseLetter(r)
			if err != nil {
				c.log.Warn("ignoring a foreign record", "error", err)
			} else if f.selects(l) {
				return visit(l)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

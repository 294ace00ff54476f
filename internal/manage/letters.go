package manage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deadletter"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// Letter is a dead letter with its own place and time in the dead-letters topic.
type Letter struct {
	deadletter.Stored
	Partition int32
	Offset    int64
	Time      time.Time
}

// deliveryDigest stands for one event and one subscription, in little memory: a redrive keeps one for each letter.
type deliveryDigest [16]byte

func (l Letter) delivery() deliveryDigest {
	// The time tells a recreated topic's offsets from the old one's.
	r := l.Record
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d %d", l.Subscription, r.Topic, r.Partition, r.Offset, r.Time.UnixMilli()))
	return deliveryDigest(sum[:len(deliveryDigest{})])
}

// LetterFilter selects dead letters. A zero field selects all.
type LetterFilter struct {
	Subscription, Code string
	Since              time.Time
	// FromOffset and Offsets are offsets of the dead-letters topic.
	FromOffset int64
	Offsets    []int64
}

func (f LetterFilter) selects(l Letter) bool {
	return (f.Subscription == "" || l.Subscription == f.Subscription) && (f.Code == "" || l.Code == f.Code) &&
		!l.Time.Before(f.Since) && (len(f.Offsets) == 0 || slices.Contains(f.Offsets, l.Offset))
}

// EachLetter visits, partition by partition and oldest first, the selected dead letters that were
// there when it was called. A letter is valid only during its visit.
func (c Caller) EachLetter(ctx context.Context, f LetterFilter, visit func(Letter) error) error {
	if err := c.requireAdmin(); err != nil {
		return err
	}
	cl, topic := c.store.Client(), c.names.DeadLetters
	ends, err := logio.Ends(ctx, cl, topic)
	if err != nil {
		return kafkaconn.Explain(err, "reading the dead letters")
	}
	for _, partition := range logio.Partitions(len(ends)) {
		from, to := f.FromOffset, ends[partition]
		if len(f.Offsets) > 0 {
			from, to = max(from, slices.Min(f.Offsets)), min(to-1, slices.Max(f.Offsets))+1
		}
		if !f.Since.IsZero() {
			first, err := logio.Offset(ctx, cl, topic, partition, logio.FirstAt(f.Since.UnixMilli()))
			if err != nil {
				return kafkaconn.Explain(err, "reading the dead letters")
			}
			if from = max(from, first); first < 0 {
				continue
			}
		}
		err := logio.NewScanner(cl, topic, partition, c.log).Scan(ctx, from, to, func(r *event.Record) error {
			parsed, err := deadletter.Parse(r)
			if err != nil {
				c.log.Warn("ignoring a foreign record", "error", err)
			} else if l := (Letter{Stored: parsed, Partition: r.Partition, Offset: r.Offset, Time: r.Time}); f.selects(l) {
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

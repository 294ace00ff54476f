package manage

import (
	"context"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Lag says how far a subscription was from the end of the events topic at its last checkpoints.
// It counts records, whether or not the subscription selects them.
type Lag struct {
	Records    int64          `json:"lag"`
	Partitions []PartitionLag `json:"partitions"`
}

// PartitionLag has no Position and no Records until the subscription has started on the partition.
type PartitionLag struct {
	Partition int32  `json:"partition"`
	Position  *int64 `json:"position"`
	End       int64  `json:"end"`
	Records   *int64 `json:"lag"`
}

func (c Caller) viewWithLag(ctx context.Context, s stored) (View, error) {
	const doing = "reading the positions"
	if err := c.loadCheckpoints(ctx, doing); err != nil {
		return View{}, err
	}
	topic := c.names.Events
	if identity := c.store.Checkpoints.Identity(); identity != nil {
		// The positions are offsets of the processors' topic, whatever a command's --events-topic says.
		topic = identity.EventsTopic
	}
	ends, err := logio.Ends(ctx, c.store.Client(), topic)
	if err != nil {
		return View{}, kafkaconn.Explain(err, doing)
	}
	view := s.view()
	view.Lag = &Lag{Partitions: make([]PartitionLag, len(ends))}
	epoch, started := s.Status.Epoch()
	for _, partition := range logio.Partitions(len(ends)) {
		latest, err := c.store.Checkpoints.Latest(checkpoint.Place{Partition: partition})
		if err != nil {
			return View{}, kafkaconn.Explain(err, doing)
		}
		lag := PartitionLag{Partition: partition, End: ends[partition]}
		if latest != nil && started {
			if position := latest.Find(epoch).Offset; position != checkpoint.Unstarted {
				lag.Position, lag.Records = &position, new(max(lag.End-position, 0))
				view.Records += *lag.Records
			}
		}
		view.Partitions[partition] = lag
	}
	return view, nil
}

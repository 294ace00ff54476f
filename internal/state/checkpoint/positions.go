package checkpoint

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
)

// Position is where one subscription stood on a partition at its last checkpoint.
type Position struct {
	Partition int32
	// Offset is the first one still owed, or Unstarted.
	Offset int64
	// End is the partition's end now.
	End int64
}

// Positions returns the subscription's position on each partition.
func (s *Store) Positions(ctx context.Context, cl *kgo.Client, names topics.Names, status *statusrecord.Record) ([]Position, error) {
	return positions(ctx, cl, names.Events, status, s.Latest)
}

// Positions returns the subscription's position on each partition.
func (f *Follower) Positions(ctx context.Context, cl *kgo.Client, names topics.Names, status *statusrecord.Record) ([]Position, error) {
	if err := f.Await(ctx, 0); err != nil {
		return nil, err
	}
	return positions(ctx, cl, names.Events, status, f.Latest)
}

func positions(
	ctx context.Context, cl *kgo.Client, topic string, status *statusrecord.Record, latest func(int32) (*Checkpoint, error),
) ([]Position, error) {
	ends, err := logio.Ends(ctx, cl, topic, true)
	if err != nil {
		return nil, err
	}
	epoch, started := status.Epoch()
	all := make([]Position, len(ends))
	for _, partition := range logio.Partitions(len(ends)) {
		all[partition] = Position{Partition: partition, Offset: Unstarted, End: ends[partition]}
		c, err := latest(partition)
		if err != nil {
			return nil, err
		}
		if c != nil && started {
			all[partition].Offset = c.Find(epoch).Offset
		}
	}
	return all, nil
}

package registry

import "github.com/eep-stream/eep-stream/internal/state/checkpoint"

// Lag says how far a subscription stood from the end of the events topic at its last checkpoints.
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

// LagOf adds up the positions.
func LagOf(positions []checkpoint.Position) *Lag {
	lag := &Lag{Partitions: make([]PartitionLag, len(positions))}
	for i, p := range positions {
		lag.Partitions[i] = PartitionLag{Partition: p.Partition, End: p.End}
		if p.Offset != checkpoint.Unstarted {
			behind := max(p.End-p.Offset, 0)
			lag.Partitions[i].Position, lag.Partitions[i].Records = &p.Offset, &behind
			lag.Records += behind
		}
	}
	return lag
}

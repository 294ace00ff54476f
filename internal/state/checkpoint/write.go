package checkpoint

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxBytes is the largest record that the checkpoints topic takes.
const MaxBytes = 16 << 20

// Write produces the record and returns its offset. Unlike ProduceSync it returns as soon as ctx
// ends, though the record may then still be written.
func Write(ctx context.Context, cl *kgo.Client, record *kgo.Record) (int64, error) {
	topic, written := record.Topic, make(chan error, 1)
	cl.Produce(ctx, record, func(_ *kgo.Record, err error) { written <- err })
	var err error
	select {
	case err = <-written:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return 0, fmt.Errorf("writing to topic %s: %w", topic, err)
	}
	return record.Offset, nil
}

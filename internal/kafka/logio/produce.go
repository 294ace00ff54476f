package logio

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Produce returns once the records are acknowledged, one has failed, or ctx ends. franz-go's ProduceSync
// notices the end only after its back-off, which is seconds later while Kafka is away.
// After an error the records may have been written, and must not be touched.
func Produce(ctx context.Context, cl *kgo.Client, records ...*kgo.Record) error {
	results := make(chan error, len(records))
	for _, r := range records {
		cl.Produce(ctx, r, func(_ *kgo.Record, err error) { results <- err })
	}
	for range records {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

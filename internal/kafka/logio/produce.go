package logio

import (
	"context"
	"fmt"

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

// Write is Produce for one record. It returns the record's offset, and names the topic in its error.
func Write(ctx context.Context, cl *kgo.Client, record *kgo.Record) (int64, error) {
	topic := record.Topic
	if err := Produce(ctx, cl, record); err != nil {
		return 0, fmt.Errorf("writing to topic %s: %w", topic, err)
	}
	return record.Offset, nil
}

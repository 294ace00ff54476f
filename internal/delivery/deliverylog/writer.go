package deliverylog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	maxBufferedBytes   = 8 << 20
	maxBufferedRecords = 32 << 10
	linger             = 100 * time.Millisecond
)

// Writer never holds up a delivery: what Kafka does not take in time is dropped. It is safe for
// concurrent use, and a nil *Writer logs nothing.
type Writer struct {
	client       *kgo.Client
	failuresOnly bool
	produced     func(*kgo.Record, error)
}

// NewWriter does not wait for Kafka. dropped, if not nil, is called for each record that is lost.
func NewWriter(opts []kgo.Opt, topic string, failuresOnly bool, dropped func()) (*Writer, error) {
	client, err := kafkaconn.NewClient(append(slices.Clip(opts),
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(linger),
		kgo.MaxBufferedBytes(maxBufferedBytes),
		kgo.MaxBufferedRecords(maxBufferedRecords),
		// The topic's compression.type can compress, at the broker's cost instead of the deliveries'.
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	)...)
	if err != nil {
		return nil, fmt.Errorf("making the Kafka client for %s: %w", topic, err)
	}
	return &Writer{client: client, failuresOnly: failuresOnly, produced: func(_ *kgo.Record, err error) {
		if err != nil && dropped != nil {
			dropped()
		}
	}}, nil
}

// Begin copies what the log needs of b, so that an open request need not keep its events.
func (w *Writer) Begin(b outbound.Batch) Entry {
	if w == nil {
		return Entry{}
	}
	return newEntry(b)
}

// Finish logs the attempt that e began, and uses e up. last marks the attempt that ends its schedule.
func (w *Writer) Finish(e Entry, attempt int, last bool, r outbound.Result) {
	if w == nil || w.failuresOnly && r.Delivered() {
		return
	}
	w.client.TryProduce(context.Background(), &kgo.Record{Key: e.key, Value: e.complete(attempt, last, r)}, w.produced)
}

// Close writes what is buffered until ctx ends, and drops the rest.
func (w *Writer) Close(ctx context.Context) {
	if w == nil {
		return
	}
	_ = w.client.Flush(ctx) // each record that stays behind is reported as dropped
	w.client.Close()
}

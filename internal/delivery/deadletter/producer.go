package deadletter

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// firstGroupBytes fits the megabyte that a topic takes by default.
	firstGroupBytes = 512 << 10
	firstRetryWait  = 100 * time.Millisecond
	maxRetryWait    = 5 * time.Second
	complainEvery   = 10 * time.Second
)

// producer writes records in groups that the topic accepts. It learns the topic's limit from refusals,
// which needs no right to describe the topic, and cuts nothing that fits once compressed.
type producer struct {
	client *kgo.Client
	topic  string
	log    *slog.Logger

	groupBytes int
	// cutBytes is the length that the last record to be cut was cut to, or 0.
	cutBytes   int
	complained time.Time
	// lastError is nil after a write that succeeded. Any goroutine may read it.
	lastError atomic.Pointer[error]
}

func newProducer(client *kgo.Client, topic string, log *slog.Logger) *producer {
	if log == nil {
		log = slog.Default()
	}
	return &producer{client: client, topic: topic, log: log, groupBytes: firstGroupBytes}
}

// writeAll returns nil when all records are durable, and an error only if waiting cannot help.
func (p *producer) writeAll(ctx context.Context, records []*kgo.Record) error {
	for wait := firstRetryWait; len(records) > 0; {
		count := p.groupLength(records)
		failed, err := p.write(ctx, records[:count])
		records = records[count-len(failed):]
		copy(records, failed)
		switch {
		case ctx.Err() != nil:
			return ErrClosed
		case err == nil:
			wait = firstRetryWait
			p.lastError.Store(nil)
		case kafkaconn.Permanent(err):
			return kafkaconn.Explain(err, "writing to topic "+p.topic)
		case tooLarge(err) && count > 1:
			p.groupBytes /= 2
		case tooLarge(err) && originalSize(records[0]) > 0:
			records[0] = p.shorten(records[0])
		default:
			p.complain(err)
			select {
			case <-ctx.Done():
				return ErrClosed
			case <-time.After(wait):
			}
			wait = min(2*wait, maxRetryWait)
		}
	}
	return nil
}

func (p *producer) groupLength(records []*kgo.Record) int {
	size := 0
	for i, r := range records {
		if size += originalSize(r) + letterOverhead; size > p.groupBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

// write returns the records that failed, in order, and one of their errors.
func (p *producer) write(ctx context.Context, group []*kgo.Record) (failed []*kgo.Record, err error) {
	results, done := make([]error, len(group)), make(chan struct{}, len(group))
	for i, r := range group {
		// The client fills in the record that it is given, so each try has its own.
		p.client.Produce(ctx, &kgo.Record{Key: r.Key, Value: r.Value, Headers: r.Headers}, func(_ *kgo.Record, err error) {
			results[i] = err
			done <- struct{}{}
		})
	}
	// While Kafka is away the client tries again by itself, in silence.
	slow := time.NewTicker(complainEvery)
	defer slow.Stop()
	for pending := len(group); pending > 0; {
		select {
		case <-done:
			pending--
		case <-slow.C:
			p.complain(p.whySilent(ctx))
		}
	}
	for i, result := range results {
		if result != nil {
			failed, err = append(failed, group[i]), result
		}
	}
	return failed, err
}

func (p *producer) whySilent(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := p.client.Ping(ctx); err != nil {
		return err
	}
	return errors.New("no acknowledgement yet: check that the topic's partitions have leaders and enough replicas in sync")
}

func (p *producer) shorten(r *kgo.Record) *kgo.Record {
	if size := originalSize(r); p.cutBytes == 0 || p.cutBytes >= size {
		p.cutBytes = size / 4 * 3
	}
	return cut(r, p.cutBytes)
}

func (p *producer) complain(err error) {
	p.lastError.Store(&err)
	if time.Since(p.complained) < complainEvery/2 {
		return
	}
	p.complained = time.Now()
	p.log.Warn("dead letters are waiting, and no offset is committed past them",
		"topic", p.topic, "error", kafkaconn.Explain(err, "writing to "+p.topic))
}

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// decoysPerPartition is one whole batch, so that the relay, which delivers decoys, still ends on a full batch.
const decoysPerPartition = standardBatch

// traffic is a run of numbered events, assigned to the partitions in turn.
type traffic struct {
	corpus     *corpus
	first      int
	partitions int
	tenants    []int32 // of each event
}

// planTraffic gives every tenant the same share of every partition, in random order.
// Each partition starts with that many decoys.
func planTraffic(c *corpus, first, events, partitions, tenants, decoys int) *traffic {
	column := make([]int32, decoys+events/partitions)
	for i := range decoys {
		column[i] = int32(-1 - i%decoyKinds)
	}
	selected := column[decoys:]
	for i := range selected {
		selected[i] = int32(i % tenants)
	}
	t := &traffic{corpus: c, first: first, partitions: partitions, tenants: make([]int32, partitions*len(column))}
	random := rand.New(rand.NewPCG(2, 2))
	for partition := range partitions {
		random.Shuffle(len(selected), func(i, j int) { selected[i], selected[j] = selected[j], selected[i] })
		for i, tenant := range column {
			t.tenants[i*partitions+partition] = tenant
		}
	}
	return t
}

// spreadTraffic gives every tenant the same share of the events, which may be too few for each to be on every partition.
func spreadTraffic(c *corpus, first, events, partitions, tenants int) *traffic {
	t := &traffic{corpus: c, first: first, partitions: partitions, tenants: make([]int32, events)}
	for i := range t.tenants {
		t.tenants[i] = int32(i % tenants)
	}
	rand.New(rand.NewPCG(2, 2)).Shuffle(events, func(i, j int) { t.tenants[i], t.tenants[j] = t.tenants[j], t.tenants[i] })
	return t
}

// producer writes to one events topic, and knows how large it has made the log.
type producer struct {
	client   *kgo.Client
	logBytes atomic.Int64
}

func newProducer(broker *testbed.Broker, topic string, t trial) (*producer, error) {
	p := &producer{}
	codec, linger := kgo.NoCompression(), 10*time.Millisecond
	if t.zstd {
		codec = kgo.ZstdCompression()
	}
	if t.timed {
		linger = 0
	}
	// franz-go's own limit on a batch, unless an event is larger.
	batchBytes := int32(max(1_000_012, t.largeBytes+1024))
	var err error
	p.client, err = broker.Client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(linger), kgo.WithHooks(p),
		kgo.MaxBufferedRecords(50_000), kgo.MaxBufferedBytes(32<<20), kgo.ProducerBatchMaxBytes(batchBytes))
	return p, err
}

// OnProduceBatchWritten is franz-go's hook.
func (p *producer) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	const batchHeaderBytes = 61
	p.logBytes.Add(int64(batchHeaderBytes + batch.CompressedBytes))
}

// produce writes the ledger's traffic, at a rate a second or with 0 at full speed, and returns once Kafka has it.
func (p *producer) produce(ctx context.Context, l *ledger, rate int) error {
	return p.produceUntil(ctx, l, rate, nil)
}

// produceUntil is produce, but ends the traffic early when enough is closed.
func (p *producer) produceUntil(ctx context.Context, l *ledger, rate int, enough <-chan struct{}) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	written := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
	started := time.Now()
	for i, tenant := range l.tenants {
		if rate > 0 {
			time.Sleep(time.Until(started.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		}
		if ctx.Err() != nil || closed(enough) {
			l.endAt(i)
			break
		}
		record := &kgo.Record{Partition: int32(i % l.partitions), Value: l.corpus.event(l.first+i, tenant)}
		l.stamp(i)
		p.client.Produce(ctx, record, written)
	}
	if err := p.client.Flush(ctx); err != nil || ctx.Err() != nil {
		return fmt.Errorf("producing events: %w", context.Cause(ctx))
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/identity"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// askFor bounds one try at a question to Kafka, so that a silent broker is reported.
const askFor = 10 * time.Second

// start checks the topics and loads the state. It hands to serve what must go on running.
func (p *Processor) start(ctx context.Context, serve func(func(context.Context) error)) error {
	err := kafkaconn.Retry(ctx, p.log, "checking the topics", func() (err error) {
		if err := kafkaconn.Diagnose(ctx, p.opts); err != nil {
			return err
		}
		if err := topics.Ensure(ctx, p.client, p.names, p.cfg.CreateTopics, p.log); err != nil {
			return err
		}
		p.found, err = identity.Find(ctx, p.client, p.names, p.cfg.Group)
		return err
	})
	if err != nil {
		return err
	}

	serve(func(ctx context.Context) error { return p.checkpoints.Run(ctx, p.opts, p.names.Checkpoints, p.log) })
	err = kafkaconn.Retry(ctx, p.log, "reading the stored positions", func() (err error) {
		p.identity, err = p.found.Claim(ctx, p.client, p.checkpoints, p.log)
		return err
	})
	if err != nil {
		return err
	}

	if err := p.mendCheckpoints(ctx); err != nil {
		return err
	}

	p.samples.partitions.Store(int32(p.found.Partitions))
	serve(p.sampleEnds)
	serve(p.watchTopics)
	serve(func(ctx context.Context) error { return table.Follow(ctx, p.table, p.opts, p.names, p.log) })
	return p.table.Await(ctx, 0, 0)
}

// mendCheckpoints takes back what checkpoints say of statuses that Kafka has lost, before a
// registrar gives those offsets, and so those epochs, to other subscriptions.
func (p *Processor) mendCheckpoints(ctx context.Context) (err error) {
	partitions, _ := p.checkpoints.ChangedSince(0)
	stored := make([]*checkpoint.Checkpoint, len(partitions))
	for i, partition := range partitions {
		if stored[i], err = p.checkpoints.Latest(partition); err != nil {
			return fmt.Errorf("topic %s: %w", p.names.Checkpoints, err)
		}
	}
	// Listed after the checkpoints were read, so a lower end is a loss and not a race.
	if p.statusEndAtStart, err = p.offset(ctx, p.names.Status, 0, logio.LogEnd); err != nil {
		return err
	}
	for _, c := range stored {
		if c == nil || c.StatusEnd <= p.statusEndAtStart {
			continue
		}
		p.log.Error("Kafka lost the last statuses; the subscriptions they created start again at their own start",
			"topic", p.names.Status, "partition", c.Partition, "first_offset", p.statusEndAtStart, "last_offset", c.StatusEnd-1)
		c.ForgetFrom(p.statusEndAtStart)
		err := p.ask(ctx, "mending a checkpoint", func(ctx context.Context) error {
			_, err := logio.Write(ctx, p.client, &kgo.Record{Topic: p.names.Checkpoints, Key: c.Key(), Value: c.Encode()})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ask tries a question to Kafka until it is answered.
func (p *Processor) ask(ctx context.Context, doing string, try func(context.Context) error) error {
	return kafkaconn.Retry(ctx, p.log, doing, func() error {
		ctx, cancel := context.WithTimeout(ctx, askFor)
		defer cancel()
		return try(ctx)
	})
}

func (p *Processor) offset(ctx context.Context, topic string, partition int32, q logio.Query) (offset int64, err error) {
	err = p.ask(ctx, "listing offsets", func(ctx context.Context) error {
		offset, err = logio.Offset(ctx, p.client, topic, partition, q)
		return err
	})
	return offset, err
}

// awaitCheckpoints returns once every checkpoint written so far has been read.
func (p *Processor) awaitCheckpoints(ctx context.Context) error {
	end, err := p.offset(ctx, p.names.Checkpoints, 0, logio.LogEnd)
	if err != nil {
		return err
	}
	return p.checkpoints.Await(ctx, end)
}

// awaitTable returns once the table has the statuses up to that end of their topic, and after
// them every subscription record.
func (p *Processor) awaitTable(ctx context.Context, statusEnd logio.Query) error {
	statuses, err := p.offset(ctx, p.names.Status, 0, statusEnd)
	if err != nil {
		return err
	}
	subscriptions, err := p.offset(ctx, p.names.Subscriptions, 0, logio.CommittedEnd)
	if err != nil {
		return err
	}
	return p.table.Await(ctx, subscriptions, statuses)
}

// watchTopics notices new partitions and stale writers, and stops the processor when its positions lose their meaning.
func (p *Processor) watchTopics(ctx context.Context) error {
	const watchEvery = 2 * time.Second
	for {
		if err := kafkaconn.Sleep(ctx, watchEvery); err != nil {
			return err
		}
		if _, err := p.countPartitions(ctx); err != nil {
			return err
		}
		for _, w := range p.group.owned() {
			w.committer.noticeStaleWriter()
		}
		if now := p.checkpoints.Identity(); now.Serial != p.identity.Serial {
			return fmt.Errorf("`eep-stream topics adopt` was run on topic %s while this processor ran: start it again", p.names.Checkpoints)
		}
	}
}

// countPartitions asks how many partitions the events topic has now.
func (p *Processor) countPartitions(ctx context.Context) (count int32, err error) {
	err = p.ask(ctx, "looking up the events topic", func(ctx context.Context) error {
		described, err := logio.Describe(ctx, p.client, p.found.Events)
		count = int32(len(described.Partitions))
		return err
	})
	if err == nil {
		p.samples.partitions.Store(count)
	}
	return count, err
}

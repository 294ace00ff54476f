package processor

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// start checks the topics and loads the state. It passes to serve the tasks that must keep running.
func (p *Processor) start(ctx context.Context, serve func(func(context.Context) error)) error {
	err := kafkaconn.Retry(ctx, p.log, "checking the topics", func() (err error) {
		if err := kafkaconn.Diagnose(ctx, p.opts); err != nil {
			return err
		}
		if err := topics.Ensure(ctx, p.client, p.names, p.cfg.CreateTopics, p.log); err != nil {
			return err
		}
		p.deployment, err = p.store.FindDeployment(ctx, p.cfg.Group)
		return err
	})
	if err != nil {
		return err
	}

	serve(p.store.Wait)
	err = kafkaconn.Retry(ctx, p.log, "reading the stored positions", func() (err error) {
		p.identity, err = p.store.Claim(ctx, p.deployment)
		return err
	})
	if err != nil {
		return err
	}

	if err := p.repairCheckpoints(ctx); err != nil {
		return err
	}

	p.events = &eventsTopic{Topic: p.deployment.Events, decoder: event.Decoder{MaxBytes: p.cfg.MaxEventBytes, Wrap: p.cfg.WrapEvents}}
	p.samples.partitions.Store(int32(p.deployment.Partitions))
	serve(p.sampleEnds)
	serve(p.watchTopics)
	return p.store.SyncTable(ctx)
}

// repairCheckpoints removes what checkpoints say of statuses that Kafka has lost, before a
// registrar gives those offsets, and so those epochs, to other subscriptions.
func (p *Processor) repairCheckpoints(ctx context.Context) (err error) {
	partitions, _ := p.store.Checkpoints.ChangedSince(0)
	stored := make([]*checkpoint.Checkpoint, len(partitions))
	for i, partition := range partitions {
		if stored[i], err = p.store.Checkpoints.Latest(partition); err != nil {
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
		err := p.ask(ctx, "repairing a checkpoint", func(ctx context.Context) error {
			_, err := logio.Write(ctx, p.client, &kgo.Record{Topic: p.names.Checkpoints, Key: c.Key(), Value: c.Encode()})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Processor) ask(ctx context.Context, doing string, try func(context.Context) error) error {
	return kafkaconn.Ask(ctx, p.log, doing, try)
}

func (p *Processor) offset(ctx context.Context, topic string, partition int32, q logio.Query) (int64, error) {
	return logio.AwaitOffset(ctx, p.client, p.log, topic, partition, q)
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
		if now := p.store.Checkpoints.Identity(); now.Serial != p.identity.Serial {
			return fmt.Errorf("`eep-stream topics adopt` was run on topic %s while this processor ran: start it again", p.names.Checkpoints)
		}
	}
}

// countPartitions asks how many partitions the events topic has now.
func (p *Processor) countPartitions(ctx context.Context) (count int32, err error) {
	err = p.ask(ctx, "looking up the events topic", func(ctx context.Context) error {
		described, err := logio.Describe(ctx, p.client, p.deployment.Events)
		count = int32(len(described.Partitions))
		return err
	})
	if err == nil {
		p.samples.partitions.Store(count)
	}
	return count, err
}

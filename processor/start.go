package processor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

// start checks the topics and loads the state. It passes to serve the tasks that must keep running.
func (p *Processor) start(ctx context.Context, serve func(func(context.Context) error)) error {
	var deployment store.Deployment
	p.starting.try("checking the topics")
	err := kafkaconn.Retry(ctx, p.log, "checking the topics", func() (err error) {
		defer func() { _ = p.starting.failed(err) }()
		if err := kafkaconn.Diagnose(ctx, p.opts); err != nil {
			return err
		}
		if err := topics.Ensure(ctx, p.client, p.names, p.cfg.CreateTopics, p.log); err != nil {
			return err
		}
		deployment, err = p.store.FindDeployment(ctx, p.cfg.Group)
		return err
	})
	if err != nil {
		return err
	}

	p.starting.passed()
	p.starting.try("loading the state topics")
	serve(p.store.Wait)
	err = kafkaconn.Retry(ctx, p.log, "reading the stored positions", func() (err error) {
		p.identity, err = p.store.Claim(ctx, deployment)
		return err
	})
	if err != nil {
		return err
	}

	if err := p.repairCheckpoints(ctx); err != nil {
		return err
	}

	p.events = p.eventsTopics(deployment)
	serve(p.sampleEnds)
	serve(p.followCommittedEnds)
	serve(p.watchTopics)
	return p.store.SyncTable(ctx)
}

// repairCheckpoints removes what checkpoints say of statuses that Kafka has lost, before a
// registrar gives those offsets, and so those epochs, to other subscriptions.
func (p *Processor) repairCheckpoints(ctx context.Context) (err error) {
	places, _ := p.store.Checkpoints.ChangedSince(0)
	stored := make([]checkpoint.Stored, len(places))
	for i, place := range places {
		stored[i] = p.store.Checkpoints.At(place)
	}
	// Listed after the checkpoints were read, so a lower end is a loss and not a race.
	if p.statusEndAtStart, err = logio.AwaitOffset(ctx, p.client, p.log, p.names.Status, 0, logio.LogEnd); err != nil {
		return err
	}
	for _, s := range stored {
		// No entry has this epoch, so none is built unless the checkpoint needs repair.
		c, err := s.DecodeEpoch(-1)
		if c != nil && c.StatusEnd > p.statusEndAtStart {
			c, err = s.Decode()
		}
		if err != nil {
			return fmt.Errorf("topic %s: %w", p.names.Checkpoints, err)
		}
		if c == nil || c.StatusEnd <= p.statusEndAtStart {
			continue
		}
		p.log.Error("Kafka lost the last statuses; the subscriptions they created start again at their own start",
			"topic", p.names.Status, "first_offset", p.statusEndAtStart, "last_offset", c.StatusEnd-1,
			"events_topic", cmp.Or(c.AddedTopic, p.identity.EventsTopic), "partition", c.Partition)
		c.ForgetFrom(p.statusEndAtStart)
		err = p.ask(ctx, "repairing a checkpoint", func(ctx context.Context) error {
			_, err := p.writeCheckpoint(ctx, c, c.Encode())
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

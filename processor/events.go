package processor

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

// eventsTopic is one of the topics that the group reads, or the notices topic.
type eventsTopic struct {
	logio.Topic
	served  checkpoint.ServedTopic
	decoder event.Decoder
	notices bool
	// unreadable is why the worker of the notices topic has ended itself.
	unreadable atomic.Pointer[error]
	// partitions is how many it had when it was last looked up.
	partitions atomic.Int32
}

// topicPartition names a partition of any topic.
type topicPartition struct {
	topic     string
	partition int32
}

func (w *worker) topicPartition() topicPartition { return topicPartition{w.topic.Name, w.partition} }
func (w *worker) place() checkpoint.Place        { return w.topic.served.Place(w.partition) }

// eventsTopics returns those that this processor reads, the longest served first.
func (p *Processor) eventsTopics(d store.Deployment) (topics []*eventsTopic) {
	for _, served := range p.store.Checkpoints.Served() {
		found, listed := d.EventsTopic(served.Name)
		if !listed {
			continue
		}
		t := &eventsTopic{Topic: found.Topic, served: served, decoder: p.store.Decoder}
		t.decoder.TopicInID = served.Added != nil
		t.partitions.Store(found.Partitions)
		topics = append(topics, t)
	}
	return topics
}

// unreadTopics lists the events topics that other processors have added since this one started.
// Any goroutine may call it.
func (p *Processor) unreadTopics() (names []string) {
	for _, served := range p.store.Checkpoints.Served() {
		if !slices.Contains(p.names.AllEvents, served.Name) {
			names = append(names, served.Name)
		}
	}
	return names
}

// watchTopics notices new topics, new partitions and stale writers, and stops the processor when its
// positions lose their meaning.
func (p *Processor) watchTopics(ctx context.Context) error {
	const watchEvery = 2 * time.Second
	var told []string
	for {
		if err := kafkaconn.Sleep(ctx, watchEvery); err != nil {
			return err
		}
		// One topic that cannot be looked up does not keep the rest from being done.
		err := p.ask(ctx, "looking up the topics", func(ctx context.Context) error {
			if now := p.store.Checkpoints.Identity(); now.Serial != p.identity.Serial {
				return kafkaconn.Final(fmt.Errorf("`eep-stream topics adopt` was run on topic %s while this processor ran: start it again", p.names.Checkpoints))
			}
			for _, w := range p.group.owned() {
				w.committer.noticeStaleWriter()
			}
			if unread := p.unreadTopics(); !slices.Equal(unread, told) {
				told = unread
				p.log.Warn("other processors have added events topics, and only they read those: "+
					"restart this one with the same --events-topic, without which it will not start again", "topics", unread)
			}
			return p.checkTopics(ctx)
		})
		if err != nil {
			return err
		}
	}
}

func (p *Processor) checkTopics(ctx context.Context) error {
	found, err := p.survey(ctx)
	if err != nil {
		return err
	}
	for _, name := range append([]string{p.names.Subscriptions, p.names.Status}, p.names.AllEvents...) {
		if fault := found[name].Err; fault != nil && !kafkaconn.Permanent(err) {
			err = fault
		}
	}
	return err
}

// survey looks up the topics, and notes how many partitions ours have.
func (p *Processor) survey(ctx context.Context) (map[string]store.Topic, error) {
	found, err := p.store.Survey(ctx)
	for _, t := range p.events {
		if now := found[t.Name]; now.Partitions > 0 {
			t.partitions.Store(now.Partitions)
		}
	}
	return found, err
}

package manage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

const (
	// kafkaTimeout bounds one step of publishing against a Kafka that answered and then went silent.
	kafkaTimeout = 30 * time.Second

	// usualBatchBytes fits a topic with Kafka's default max.message.bytes.
	usualBatchBytes = 1_000_000
	// batchOverhead covers the framing and the header of a batch of one record.
	batchOverhead = 512
)

// PublishPlan is events that are known to fit the events topic.
type PublishPlan struct{ records []*kgo.Record }

// PlanPublish checks that valid envelopes can be published. A record's key is the first of the keyBy attributes that its event has.
func (c Caller) PlanPublish(ctx context.Context, envelopes [][]byte, keyBy []string) (PublishPlan, error) {
	if err := c.requireAdmin(); err != nil {
		return PublishPlan{}, err
	}
	records := make([]*kgo.Record, len(envelopes))
	for i, envelope := range envelopes {
		records[i] = &kgo.Record{Topic: c.names.Events, Key: recordKey(envelope, keyBy), Value: envelope,
			Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}}}
	}
	return PublishPlan{records}, c.checkRoom(ctx, records)
}

// Publish produces the plan's events. An error says how many were acknowledged.
func (c Caller) Publish(ctx context.Context, plan PublishPlan, published Progress) error {
	if err := c.requireAdmin(); err != nil {
		return err
	}
	largest := 0
	for _, record := range plan.records {
		largest = max(largest, recordBytes(record))
	}
	client, err := kafkaconn.NewClient(append(c.store.KafkaOptions,
		kgo.ProducerBatchMaxBytes(int32(max(usualBatchBytes, largest))),
		kgo.MaxBufferedBytes(max(32<<20, 2*largest)),
		kgo.RecordDeliveryTimeout(kafkaTimeout),
		kgo.AllowIdempotentProduceCancellation())...)
	if err != nil {
		return fmt.Errorf("setting up the Kafka client: %w", err)
	}
	defer client.Close()
	return produceAll(ctx, client, plan.records, published)
}

func recordKey(event []byte, keyBy []string) []byte {
	var attributes map[string]json.RawMessage
	_ = json.Unmarshal(event, &attributes) // it is a valid object
	for _, name := range keyBy {
		var text string
		switch value, present := attributes[name]; {
		case !present:
		case json.Unmarshal(value, &text) != nil:
			return value
		case text != "":
			return []byte(text)
		}
	}
	return nil
}

func recordBytes(record *kgo.Record) int { return len(record.Key) + len(record.Value) + batchOverhead }

// checkRoom finds out beforehand what would stop the publishing midway: a missing topic, or an event too large for it.
func (s *Service) checkRoom(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	admin, topic := kadm.NewClient(s.store.Client()), s.names.Events
	listed, err := admin.ListTopics(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("topic %s does not exist: check --topic-prefix and --events-topic, or run `eep-stream topics apply`", topic)
	}
	if err != nil {
		return kafkaconn.Explain(err, "looking up topic "+topic)
	}

	// A producer need not have the right to read the settings; then only the broker checks the size.
	described, _ := admin.DescribeTopicConfigs(ctx, topic)
	settings, _ := described.On(topic, nil)
	for _, setting := range settings.Configs {
		limit, err := strconv.Atoi(setting.MaybeValue())
		if setting.Key != "max.message.bytes" || err != nil {
			continue
		}
		for i, record := range records {
			if recordBytes(record) > limit {
				return EventError{i, fmt.Sprintf("the event's %d bytes do not fit topic %s, whose max.message.bytes is %d: raise that",
					len(record.Value), topic, limit)}
			}
		}
	}
	return nil
}

// produceAll stops at the first failure.
func produceAll(ctx context.Context, client *kgo.Client, records []*kgo.Record, published Progress) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	var acknowledged atomic.Int64
	for _, record := range records {
		if ctx.Err() != nil {
			break
		}
		client.Produce(ctx, record, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(err)
				return
			}
			acknowledged.Add(1)
			published(1)
		})
	}
	_ = client.Flush(ctx) // its only error is ctx's
	if done := int(acknowledged.Load()); done < len(records) {
		return kafkaconn.Explain(context.Cause(ctx),
			fmt.Sprintf("publishing to topic %s stopped with %d of %s acknowledged", records[0].Topic, done, plural.Count(len(records), "event")))
	}
	return nil
}

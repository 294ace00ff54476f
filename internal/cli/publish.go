package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
)

const (
	// kafkaTimeout bounds one step of a command against a Kafka that answered and then went silent.
	kafkaTimeout = 30 * time.Second

	// usualBatchBytes fits a topic with Kafka's default max.message.bytes.
	usualBatchBytes = 1_000_000
	// batchOverhead covers the framing and the header of a batch of one record.
	batchOverhead = 512
)

type publishCommand struct {
	connection *connection
	events     *eventFile
	keyBy      []string
	asJSON     bool
}

func newPublishCommand() *cobra.Command {
	var p publishCommand
	cmd := &cobra.Command{
		Use:   "publish [FILE]",
		Short: "Produce events to the events topic",
		Long: `Produce the events of FILE, or of standard input, to the events topic.

The input is JSON, a JSON array, JSON Lines or YAML. It is read to its end and checked before any event is produced.
Events with the same key go to the same partition, and so are delivered in order.`,
		Example: `  eep-stream publish events.jsonl
  echo '{"id":"1","source":"shop","type":"com.example.order.placed"}' | eep-stream publish`,
		Args: positional("[FILE]"),
		RunE: p.run,
	}
	p.connection = addConnectionFlags(cmd)
	p.events = addEventFileFlags(cmd)
	cmd.Flags().StringSliceVar(&p.keyBy, "key-by", []string{"partitionkey", "source"},
		"the record's key is the first of these `attributes` that the event has")
	addJSONFlag(cmd, &p.asJSON)
	return cmd
}

func (p *publishCommand) run(cmd *cobra.Command, args []string) error {
	if _, _, err := p.connection.settings(); err != nil { // before waiting for input
		return err
	}
	events, err := p.events.read(cmd, args)
	if err != nil {
		return fmt.Errorf("%w\nnothing was published", err)
	}
	topic := p.connection.names().Events
	records, largest := make([]*kgo.Record, len(events)), 0
	for i, event := range events {
		records[i] = &kgo.Record{Topic: topic, Key: p.key(event), Value: event.JSON,
			Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}}}
		largest = max(largest, recordBytes(records[i]))
	}

	kafka, err := p.connection.connect(cmd.Context(),
		kgo.ProducerBatchMaxBytes(int32(max(usualBatchBytes, largest))),
		kgo.MaxBufferedBytes(max(32<<20, 2*largest)),
		kgo.RecordDeliveryTimeout(kafkaTimeout),
		kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		return err
	}
	defer kafka.client.Close()
	if err := checkRoom(cmd.Context(), kafka, events, records); err != nil {
		return fmt.Errorf("%w\nnothing was published", err)
	}
	if err := produceAll(cmd, kafka.client, records); err != nil {
		return err
	}

	if p.asJSON {
		return printJSON(cmd.OutOrStdout(), struct {
			Topic     string `json:"topic"`
			Published int    `json:"published"`
		}{topic, len(records)})
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "published %s to %s\n", counted(len(records), "event"), topic)
	return err
}

func (p *publishCommand) key(event fileEvent) []byte {
	var attributes map[string]json.RawMessage
	_ = json.Unmarshal(event.JSON, &attributes) // it is a valid object
	for _, name := range p.keyBy {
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
func checkRoom(ctx context.Context, kafka cluster, events []fileEvent, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	admin, topic := kadm.NewClient(kafka.client), kafka.names.Events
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

	// A producer need not have the right to read the settings; then the broker is the judge.
	described, _ := admin.DescribeTopicConfigs(ctx, topic)
	settings, _ := described.On(topic, nil)
	for _, setting := range settings.Configs {
		limit, err := strconv.Atoi(setting.MaybeValue())
		if setting.Key != "max.message.bytes" || err != nil {
			continue
		}
		for i, record := range records {
			if recordBytes(record) > limit {
				return events[i].Errorf("", "the event's %d bytes do not fit topic %s, whose max.message.bytes is %d: raise that",
					len(record.Value), topic, limit)
			}
		}
	}
	return nil
}

// produceAll stops at the first failure.
func produceAll(cmd *cobra.Command, client *kgo.Client, records []*kgo.Record) error {
	ctx, fail := context.WithCancelCause(cmd.Context())
	defer fail(nil)
	progress := startProgress(cmd, "publishing", len(records))
	defer progress.stop()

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
			progress.add(1)
		})
	}
	_ = client.Flush(ctx) // its only error is ctx's
	if done := int(acknowledged.Load()); done < len(records) {
		return kafkaconn.Explain(context.Cause(ctx),
			fmt.Sprintf("publishing to topic %s stopped with %d of %s acknowledged", records[0].Topic, done, counted(len(records), "event")))
	}
	return nil
}

package integration

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// deployOnGzipOnly deploys on an embedded broker that answers every other codec with code.
func deployOnGzipOnly(t *testing.T, code *kerr.Error) *deployment {
	t.Helper()
	t.Parallel()
	broker, err := testbed.StartFake()
	must(t, err)
	t.Cleanup(broker.Close)
	broker.Fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Fake.KeepControl()
		const codecBits = 7
		response, refused := request.ResponseKind().(*kmsg.ProduceResponse), false
		for _, topic := range request.(*kmsg.ProduceRequest).Topics {
			answer := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for _, partition := range topic.Partitions {
				var batch kmsg.RecordBatch
				if batch.ReadFrom(partition.Records) == nil && batch.Attributes&codecBits > int16(kgo.CodecGzip) {
					refused = true
				}
				answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: partition.Partition, ErrorCode: code.Code})
			}
			response.Topics = append(response.Topics, answer)
		}
		if !refused {
			return nil, nil, false
		}
		return response, nil, true
	})
	d := deployOn(t, broker)
	d.createEvents(1)
	return d
}

// A client compresses only what gets smaller by it.
var compressible = strings.Repeat("again ", 30)

func TestAProcessorNamesARefusedCodecAndLosesNothing(t *testing.T) {
	d := deployOnGzipOnly(t, kerr.UnsupportedForMessageFormat)
	d.applyTopics()
	s := d.newSubscriber("all", fields{"start_from": "earliest"})
	s.write(nil)
	d.produce(&kgo.Record{Value: []byte(compressible)})
	events := d.produce(series("e", 3)...)

	d.requireRefusal([]string{shortSession}, "--kafka-compression")

	d.start("--kafka-compression=gzip")
	s.awaitAtLeastOnce(events)
	d.awaitRecords(d.topic("dead-letters"), 1)
	d.awaitNoLag()
}

func TestCommandsNameARefusedCodec(t *testing.T) {
	d := deployOnGzipOnly(t, kerr.UnsupportedCompressionType)
	d.applyTopics()
	subscription := d.newSubscriber("all", fields{"subscription_id": "all", "filter": where("data.note", "eq", compressible)}).fields
	for _, command := range [][]string{
		{"publish", writeFile(t, "event.json", `{"id": "1", "source": "s", "type": "t", "data": "`+compressible+`"}`)},
		{"subscriptions", "apply", "--wait=0", writeFile(t, "subscription.json", string(subscription.json()))},
	} {
		result, err := binary.Run(d.context(), "", append(command, "--brokers", d.broker.Seeds(), "--topic-prefix", d.prefix)...)
		must(t, err)
		if result.ExitCode != 1 {
			t.Errorf("%s exits with %d, want 1", command[0], result.ExitCode)
		}
		must(t, says(result.Stderr, "--kafka-compression"))
		d.cli(append(command, "--kafka-compression=none")...)
	}
}

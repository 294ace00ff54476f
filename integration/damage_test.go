package integration

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

func TestAMissingRightToDeadLettersStopsTheProcessorAndLosesNothing(t *testing.T) {
	// Only the embedded broker can take a right away for a few requests.
	t.Parallel()
	broker, err := testbed.StartFake()
	must(t, err)
	t.Cleanup(broker.Close)
	d := deployOn(t, broker)
	d.createEvents(1)
	p := d.start()
	s := d.subscribe("a", nil)
	fault := broker.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: d.topic("dead-letters"), Err: kerr.TopicAuthorizationFailed, Count: -1})

	d.produce(&kgo.Record{Value: []byte("no event")})
	d.requireFailure(p, d.topic("dead-letters"), "TOPIC_AUTHORIZATION_FAILED")

	fault.Remove()
	events := d.produce(series("e", 3)...)
	d.start()
	s.awaitAtLeastOnce(events)
	d.awaitRecords(d.topic("dead-letters"), 1)
}

func TestACheckpointThatIsAheadOfTheStatusTopicIsTakenBack(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	old := d.subscribe("old", nil)
	before := d.produce(series("before", 3)...)
	old.awaitOnce(before)
	d.stop(p)
	// A checkpoint looks like this after Kafka has lost statuses that it covers.
	ahead := &checkpoint.Checkpoint{StatusEnd: 1000, Served: 3, LeaderEpoch: -1}
	d.produceWith(d.client, &kgo.Record{Topic: d.topic("checkpoints"), Key: ahead.Key(), Value: ahead.Encode()})
	late := d.newSubscriber("late", fields{"start_from": "earliest"})
	late.write(nil)

	d.awaitLog(d.start(), "lost the last statuses")

	after := d.produce(series("after", 3)...)
	old.awaitOnce(before, after)
	late.awaitOnce(before, after)
}

func TestAnIdleOwnerWritesOverAStaleCheckpoint(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	d.subscribe("a", nil).awaitOnce(d.produce(series("e", 3)...))
	d.awaitNoLag()
	stale := &checkpoint.Checkpoint{StatusEnd: 1, LeaderEpoch: -1}
	record := &kgo.Record{Topic: d.topic("checkpoints"), Key: stale.Key(), Value: stale.Encode()}

	d.produceWith(d.client, record)

	await(t, func() error {
		last := d.follow(record.Topic).last(string(record.Key))
		if last == nil || last.Offset <= record.Offset {
			return errors.New("the stale checkpoint is still the last")
		}
		return nil
	})
}

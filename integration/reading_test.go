package integration

import (
	"bytes"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func TestARecordTooLongToHoldIsDeadLetteredAndReadingGoesOn(t *testing.T) {
	d := deployAlone(t, 1)
	d.start()
	s := d.subscribe("all", nil)
	before, after := series("before", 1), series("after", 1)
	huge := &kgo.Record{Value: append([]byte(`{"data":"`), bytes.Repeat([]byte("x"), 20<<20)...)}

	producer := d.newClient(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(50<<20))
	d.produceWith(producer, before[0], huge, after[0])

	s.awaitOnce(before, after)
	letter := d.awaitRecords(d.topic("dead-letters"), 1)[0]
	if told, size := headerOf(letter, "eep-value-cut-from"), strconv.Itoa(len(huge.Value)); told != size || !bytes.HasPrefix(huge.Value, letter.Value[:100]) {
		t.Errorf("the letter says that it was cut from %q bytes, not %s", told, size)
	}
}

func TestACorruptBatchHoldsUpOnlyItsPartitionUntilItIsWhole(t *testing.T) {
	// Only the embedded broker can be made to send a damaged batch.
	t.Parallel()
	broker, err := testbed.StartFake()
	must(t, err)
	t.Cleanup(broker.Close)
	d := deployOn(t, broker)
	d.createEvents(2)
	p := d.start()
	s := d.subscribe("all", nil)
	d.awaitNoLag()
	d.stop(p)

	events := d.produce(d.spread(series("e", 2))...)
	damaged := (&kmsg.RecordBatch{Length: 49, Magic: 2, CRC: 1}).AppendTo(nil)
	var mended atomic.Bool
	id := broker.Fake.TopicInfo(d.events).TopicID
	broker.Fake.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		broker.Fake.KeepControl()
		fetch, _ := req.(*kmsg.FetchRequest)
		first := func(p kmsg.FetchRequestTopicPartition) bool { return p.Partition == 0 }
		if mended.Load() || len(fetch.Topics) == 0 || fetch.Topics[0].TopicID != id || !slices.ContainsFunc(fetch.Topics[0].Partitions, first) {
			return nil, nil, false
		}
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark, answer.LastStableOffset, answer.RecordBatches = 1, 1, damaged
		return &kmsg.FetchResponse{
			Version: fetch.Version, Topics: []kmsg.FetchResponseTopic{{TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{answer}}},
		}, nil, true
	})

	p = d.start()
	d.awaitLog(p, "a record batch cannot be read", "partition 0 at offset 0", "checksum")
	s.awaitOnce(events[1:])
	mended.Store(true)
	s.awaitOnce(events)
}

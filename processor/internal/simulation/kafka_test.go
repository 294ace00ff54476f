package simulation

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/processor/internal/partition"
)

type recordKind int

const (
	good recordKind = iota
	bad
	empty
	marker
)

type logged struct {
	event.Record
	kind            recordKind
	colour, padding int
	poison          bool
}

// compacted is a state topic.
type compacted struct {
	records []event.Record
	end     int64
}

func (c *compacted) append(key string, value []byte, at time.Time) int64 {
	c.records = append(c.records, event.Record{Offset: c.end, Key: []byte(key), Value: value, Time: at})
	c.end++
	return c.end - 1
}

func (c *compacted) from(offset int64) []event.Record {
	at, _ := slices.BinarySearchFunc(c.records, offset, func(r event.Record, offset int64) int { return int(r.Offset - offset) })
	return c.records[at:]
}

func (c *compacted) compact(mayGo func(event.Record) bool) {
	last := make(map[string]int64)
	for _, r := range c.records {
		last[string(r.Key)] = r.Offset
	}
	c.records = slices.DeleteFunc(slices.Clone(c.records), func(r event.Record) bool { return r.Offset < last[string(r.Key)] && mayGo(r) })
}

// placeOf and numberOf translate between a partition's number here and its topic and number in Kafka.
func placeOf(p int32) (topic string, partition int32) {
	if p < firstTopicPartitions {
		return firstTopic, p
	}
	return addedTopic, p - firstTopicPartitions
}

func numberOf(topic string, partition int32) int32 {
	if topic == addedTopic {
		return firstTopicPartitions + partition
	}
	return partition
}

const firstTopic, addedTopic = "events", "more-events"

type kafka struct {
	// read has the checkpoints below readTo, as a reader that started after the last compaction would.
	read   checkpoint.Set
	readTo int64

	// added is nil until the group serves the second topic, which has events all along.
	added *checkpoint.AddedTopic

	w      *world
	events [partitions][]logged
	start  [partitions]int64

	subscriptions, statuses, checkpoints compacted
	// endsAt holds the partitions' ends when each subscription record was written.
	endsAt    [][partitions]int64
	committed [partitions]int64
	// resetTo is an operator's offset that no owner has found yet, or -1.
	resetTo       [partitions]int64
	producerEpoch int
}

func (k *kafka) init(w *world) {
	k.w = w
	for p := range partitions {
		k.resetTo[p] = -1
	}
}

func (k *kafka) serves(p int32) bool { return p < firstTopicPartitions || k.added != nil }

func (k *kafka) served() int {
	if k.added == nil {
		return firstTopicPartitions
	}
	return partitions
}

func (k *kafka) addTopic() {
	if k.added != nil {
		return
	}
	k.w.note("added topic", "")
	k.added = &checkpoint.AddedTopic{Name: addedTopic, StatusEnd: k.statuses.end, From: []int64{k.end(firstTopicPartitions)}}
	k.w.account.topicAdded()
}

func (k *kafka) end(p int32) int64 { return int64(len(k.events[p])) }

func (k *kafka) fetch(p int32, from int64) fetched.Chunk {
	chunk := fetched.Chunk{Arrived: k.w.now, From: from, Next: min(k.end(p), from+1+k.w.rand.Int64N(60))}
	for _, r := range k.events[p][from:chunk.Next] {
		if r.kind != marker {
			chunk.Records = append(chunk.Records, r.Record)
		}
	}
	return chunk
}

func (k *kafka) lookUp(p int32, l partition.Lookup) int64 {
	offset := k.start[p]
	for l != partition.Earliest && offset < k.end(p) && k.events[p][offset].Time.UnixMilli() < int64(l) {
		offset++
	}
	return offset
}

func (k *kafka) expire(p int32) {
	k.start[p] += k.w.rand.Int64N(k.end(p) - k.start[p] + 1)
	k.w.note("retention", "partition %d starts at %d", p, k.start[p])
}

func (k *kafka) compact() {
	k.w.note("compaction", "")
	always := func(event.Record) bool { return true }
	k.statuses.compact(always)
	k.checkpoints.compact(always)
	k.read, k.readTo = checkpoint.Set{}, 0
	// The topic's compaction lag is what keeps records until every running table has read them and
	// they have been answered.
	read := k.subscriptions.end
	for _, n := range k.w.nodes {
		if n.subscriptionsAt > 0 {
			read = min(read, n.subscriptionsAt)
		}
	}
	k.subscriptions.compact(func(r event.Record) bool {
		return r.Offset < read && r.Offset <= k.w.account.answered[string(r.Key)]
	})
}

func (k *kafka) checkpointOf(p int32) *checkpoint.Checkpoint {
	store := &k.read
	if err := store.Apply(k.checkpoints.from(k.readTo)); err != nil {
		k.w.fail("%v", err)
	}
	k.readTo = k.checkpoints.end
	var place checkpoint.Place
	if place.AddedTopic, place.Partition = placeOf(p); place.AddedTopic == firstTopic {
		place.AddedTopic = ""
	}
	stored := store.At(place)
	c, err := stored.Decode()
	if err != nil {
		k.w.fail("%v", err)
	}
	if c != nil {
		c.Decoding = checkpoint.DecodingOf(k.checkpoints.from(stored.Offset)[0].Headers)
	}
	return c
}

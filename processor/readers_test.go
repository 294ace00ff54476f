package processor

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// readerRig has a topic of two partitions, and the smallest budget.
type readerRig struct {
	t       *testing.T
	client  *kgo.Client
	cluster *kfake.Cluster
	fetching
}

func newReaderRig(t *testing.T, codec kgo.CompressionCodec) *readerRig {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "events"),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": "20000000"}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	p := &Processor{cfg: Config{MaxBufferBytes: 16 << 20, MaxEventBytes: 8 << 20}, opts: []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}}
	p.client, err = p.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(10<<20),
		kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.client.Close)
	r := &readerRig{t: t, client: p.client, cluster: cluster}
	if err := r.start(p); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.close)
	return r
}

// produce writes one batch of that many records of 1 MiB.
func (r *readerRig) produce(partition int32, records int) {
	for range records {
		r.client.Produce(r.t.Context(), &kgo.Record{Topic: "events", Partition: partition, Value: make([]byte, 1<<20)}, nil)
	}
	if err := r.client.Flush(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

// headOf stands for a worker, whose machine takes records below the offset limit.
type headOf struct {
	reading
	limit int64
	taken []int64
}

func (r *readerRig) head(partition int32, limit int64) *headOf {
	h := &headOf{limit: limit}
	h.cursor = r.fetcher.Load().Open(logio.CursorConfig{
		Topic: logio.Topic{Name: "events"}, Partition: partition, Log: slog.New(slog.DiscardHandler), Wake: func() {}, Count: func(int) {},
	})
	h.shown.Store(h.cursor)
	r.t.Cleanup(h.cursor.Close)
	h.cursor.Follow(logio.At(0))
	return h
}

func (h *headOf) turn(now time.Time) {
	if h.fetch == nil {
		f, _ := h.cursor.Take()
		if f == nil {
			return
		}
		h.begin(f, f.From)
	}
	h.feed(func(chunk *fetched.Chunk, _ time.Time) bool {
		from := chunk.From
		for len(chunk.Records) > 0 && chunk.From < h.limit {
			h.taken = append(h.taken, chunk.Records[0].Offset)
			chunk.SkipTo(chunk.Records[0].Offset + 1)
		}
		return chunk.From > from
	}, now)
	if h.fetch != nil && h.done() {
		h.finish()
	}
}

// until gives the heads turns at that time.
func (r *readerRig) until(what string, now time.Time, holds func() bool, heads ...*headOf) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain until %s", what)
		}
		for _, h := range heads {
			h.turn(now)
		}
	}
}

func TestAPartitionThatTakesNothingGivesUpItsMemoryAndLosesNothing(t *testing.T) {
	for memory, codec := range map[string]kgo.CompressionCodec{"fetched": kgo.NoCompression(), "decompressed": kgo.SnappyCompression()} {
		t.Run(memory, func(t *testing.T) {
			t.Parallel()
			r, now := newReaderRig(t, codec), time.Now()
			r.produce(0, 3)
			stuck := r.head(0, 1)
			r.until("one is stuck", now, func() bool { return !stuck.refusedAt.IsZero() }, stuck)

			r.produce(1, 1)
			other := r.head(1, 1)
			r.until("the other waits", now, func() bool { return other.trouble().WaitingForMemory }, stuck, other)
			if stuck.turn(now.Add(longestRefusal / 2)); stuck.fetch == nil || r.held() < 3<<20 {
				t.Fatalf("a short refusal cost it its fetch, or the %d bytes that are held leave that out", r.held())
			}

			now = now.Add(longestRefusal)
			r.until("the other has read", now, func() bool { return len(other.taken) == 1 }, stuck, other)
			stuck.limit = 3
			r.until("the first has read on", now, func() bool { return len(stuck.taken) >= 3 }, stuck, other)
			if !slices.Equal(stuck.taken, []int64{0, 1, 2}) || r.held() != 0 {
				t.Errorf("it has read %v, and %d bytes are still held", stuck.taken, r.held())
			}
		})
	}
}

func TestRecentFetchesAreFoundByOwnerUntilTheyGiveWay(t *testing.T) {
	var (
		kept recent
		a, b readers
	)
	fetch := func(from, next int64) *logio.Fetch { return &logio.Fetch{From: from, Next: logio.At(next)} }
	first, second, third := fetch(0, 5), fetch(0, 9), fetch(5, 7)
	kept.add(&a, first, first.Next.Offset)
	kept.add(&b, second, second.Next.Offset)
	kept.add(&a, third, third.Next.Offset)
	if kept.find(&a, 4).Fetch != first || kept.find(&a, 5).Fetch != third || kept.find(&a, 7).Fetch != nil || kept.find(&b, 7).Fetch != second {
		t.Error("a fetch is found for the wrong owner or offset")
	}
	if kept.trim(2 * first.Size()); kept.find(&a, 4).Fetch != nil || kept.find(&a, 5).Fetch != third {
		t.Error("the oldest did not give way alone")
	}
	if kept.forget(&a); kept.find(&a, 5).Fetch != nil || kept.bytes.Load() != second.Size() {
		t.Errorf("%d bytes are left of the other owner's one fetch", kept.bytes.Load())
	}
}

func TestAKeptFetchIsForgottenOnceItProvesCorrupt(t *testing.T) {
	r, now := newReaderRig(t, kgo.NoCompression()), time.Now()
	r.cluster.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fetch, answer := req.(*kmsg.FetchRequest), kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark, answer.LastStableOffset = 1, 1
		answer.RecordBatches = (&kmsg.RecordBatch{Length: 49, Magic: 2, CRC: 1}).AppendTo(nil)
		topic := kmsg.FetchResponseTopic{Topic: "events", TopicID: fetch.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}
		return &kmsg.FetchResponse{Version: fetch.Version, Topics: []kmsg.FetchResponseTopic{topic}}, nil, true
	})
	w := &worker{p: new(Processor)}
	w.catchUp.cursor = r.head(0, 0).cursor
	var f *logio.Fetch
	r.until("it is fetched", now, func() bool { f, _ = w.catchUp.cursor.Take(); return f != nil })
	w.p.fetching.recent.add(&w.readers, f, 0)
	w.catchUp.begin(f, 0)
	w.feedBehind(nil, now)
	if !w.catchUp.bad || w.p.fetching.recent.find(&w.readers, 0).Fetch != nil {
		t.Errorf("bad is %t, or the fetch is still kept", w.catchUp.bad)
	}
}

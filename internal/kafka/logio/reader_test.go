package logio

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type broker struct {
	t       *testing.T
	cluster *kfake.Cluster
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBroker(t *testing.T) broker {
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "log")))
	t.Cleanup(cluster.Close)
	return broker{t, cluster}
}

func (b broker) client(opts ...kgo.Opt) *kgo.Client {
	cl := must(kgo.NewClient(append(opts, kgo.SeedBrokers(b.cluster.ListenAddrs()...), kgo.DefaultProduceTopic("log"))...))
	b.t.Cleanup(cl.Close)
	return cl
}

func (b broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b broker) produce(cl *kgo.Client, values ...string) {
	b.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: []byte(value), Headers: []kgo.RecordHeader{{Key: "length", Value: fmt.Append(nil, len(value))}}})
	}
	b.check(cl.ProduceSync(context.Background(), records...).FirstErr())
}

// readAll also returns the most value bytes that one chunk held.
func (b broker) readAll(from int64, maxBytes int32) (values []string, next int64, largest int) {
	reader, decoder := NewReader(b.client(), Topic{Name: "log"}, 0, maxBytes), NewDecoder()
	for at := At(from); ; {
		f := must(reader.Fetch(context.Background(), at, 0))
		for decoder.Start(f); decoder.More(); {
			chunk, size := must(decoder.Next()), 0
			for _, r := range chunk.Records {
				if r.Offset < chunk.From || r.Offset >= chunk.Next || string(r.Headers[0].Value) != fmt.Sprint(len(r.Value)) {
					b.t.Fatalf("record %d has the headers %q in the chunk %d to %d", r.Offset, r.Headers, chunk.From, chunk.Next)
				}
				values, size = append(values, string(r.Value)), size+len(r.Value)
			}
			largest = max(largest, size)
		}
		if at = f.Next; f.AtEnd {
			return values, at.Offset, largest
		}
	}
}

func TestOnlyCommittedRecordsAreReadFromAnyOffset(t *testing.T) {
	b := newBroker(t)
	producer := b.client(kgo.TransactionalID("writer"))
	for _, word := range []string{"aborted", "one", "aborted", "aborted", "two", "aborted"} {
		b.check(producer.BeginTransaction())
		b.produce(producer, word, word)
		b.check(producer.EndTransaction(context.Background(), word != "aborted"))
	}
	b.check(producer.BeginTransaction())
	b.produce(producer, "still open")

	all := []string{"one", "one", "two", "two"}
	for from, want := range map[int64][]string{0: all, 1: all, 4: all[1:], 7: all[2:], 14: nil} {
		for _, maxBytes := range []int32{1, 1 << 20} {
			if got, next, _ := b.readAll(from, maxBytes); !slices.Equal(got, want) || next != 18 {
				t.Errorf("from %d by %d bytes: got %q up to %d", from, maxBytes, got, next)
			}
		}
	}
}

func TestAFetchCanBeDecodedAgainFromAnyOffset(t *testing.T) {
	for _, abort := range []bool{false, true} {
		b := newBroker(t)
		producer := b.client(kgo.TransactionalID("writer"))
		for i := range 3 {
			b.check(producer.BeginTransaction())
			b.produce(producer, "a", "b")
			b.check(producer.EndTransaction(context.Background(), kgo.TransactionEndTry(!abort || i > 0)))
		}
		f, decoder := must(NewReader(b.client(), Topic{Name: "log"}, 0, 1<<20).Fetch(context.Background(), At(0), 0)), NewDecoder()
		for from := range f.Next.Offset {
			var got []int64
			for decoder.Start(f.Again(from)); decoder.More(); {
				chunk := must(decoder.Next())
				chunk.SkipTo(from)
				for _, r := range chunk.Records {
					got = append(got, r.Offset)
				}
			}
			want := slices.DeleteFunc([]int64{0, 1, 3, 4, 6, 7}, func(offset int64) bool { return offset < from || (abort && offset < 2) })
			if !slices.Equal(got, want) {
				t.Errorf("from %d with abort %t: got %v", from, abort, got)
			}
		}
	}
}

func TestOneCompressedBatchIsHeldAtATime(t *testing.T) {
	b := newBroker(t)
	var want []string
	for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		producer := b.client(kgo.ProducerBatchCompression(codec))
		for n := range 5 {
			want = append(want, strings.Repeat(fmt.Sprint(i, n), 30_000))
			b.produce(producer, want[len(want)-1])
		}
	}
	if got, _, largest := b.readAll(0, 1<<20); !slices.Equal(got, want) || largest != len(want[0]) {
		t.Errorf("read %d of %d values, up to %d bytes at once", len(got), len(want), largest)
	}
}

func TestRetentionTruncationAndANewTopicAreToldApart(t *testing.T) {
	b, ctx := newBroker(t), context.Background()
	cl := b.client()
	b.produce(cl, "a", "b", "c", "d")
	var below kadm.Offsets
	below.AddOffset("log", 0, 2, -1)
	must(kadm.NewClient(cl).DeleteRecords(ctx, below))

	reader := NewReader(cl, Topic{Name: "log"}, 0, 1<<20)
	if f := must(reader.Fetch(ctx, At(1), 0)); !f.Removed || f.Truncated || f.Next.Offset != 2 {
		t.Errorf("below the start: %+v", f)
	}
	if f := must(reader.Fetch(ctx, At(9), 0)); f.Removed || !f.Truncated || f.Next.Offset != 4 {
		t.Errorf("past the end: %+v", f)
	}

	// A new leader has only offsets below 3 of the epoch that was read, though its log is as long again.
	b.cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "log", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
		return resp, nil, true
	})
	read := must(reader.Fetch(ctx, At(2), 0)).Next
	b.cluster.ShufflePartitionLeaders()
	if _, err := reader.Fetch(ctx, read, 0); err == nil {
		t.Error("a fetch under the old leader epoch was answered")
	}
	if f := must(reader.Fetch(ctx, read, 0)); !f.Truncated || f.Next.Offset != 3 {
		t.Errorf("after a leader lost records: %+v", f)
	}

	must(kadm.NewClient(cl).DeleteTopic(ctx, "log"))
	must(kadm.NewClient(cl).CreateTopic(ctx, 1, 1, nil, "log"))
	if _, err := reader.Fetch(ctx, At(0), 0); err == nil || !strings.Contains(err.Error(), "made again") {
		t.Errorf("on a new topic of the same name: %v", err)
	}
}

func FuzzFetchEndsWhereItsChunksDo(f *testing.F) {
	batch := (&kmsg.RecordBatch{Length: batchHeaderSize - leaderEpochAt, Magic: 2, LastOffsetDelta: 4}).AppendTo(nil)
	f.Add(batch)
	f.Add(append(bytes.Clone(batch), batch[:30]...))
	f.Fuzz(func(t *testing.T, batches []byte) {
		fetch, decoder := &Fetch{Next: At(0)}, NewDecoder()
		fetch.fill(&kmsg.FetchResponseTopicPartition{RecordBatches: batches})
		var next int64
		for decoder.Start(fetch); decoder.More(); {
			chunk, err := decoder.Next()
			if err != nil {
				return
			}
			next = chunk.Next
		}
		if next != fetch.Next.Offset {
			t.Errorf("the chunks end at %d and the fetch at %d", next, fetch.Next.Offset)
		}
	})
}

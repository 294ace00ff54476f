package logio

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (b *cluster) readAll(from int64, maxBytes int32) (values []string, next int64) {
	reader, decoder := NewReader(b.client(), Topic{Name: "log"}, 0, maxBytes), NewDecoder()
	for at := At(from); ; {
		f := must(reader.Fetch(context.Background(), at, 0))
		for decoder.Start(f); decoder.More(); {
			chunk := must(decoder.Next())
			for _, r := range chunk.Records {
				if r.Offset < chunk.From || r.Offset >= chunk.Next || string(r.Headers[0].Value) != fmt.Sprint(len(r.Value)) {
					b.t.Fatalf("record %d has the headers %q in the chunk %d to %d", r.Offset, r.Headers, chunk.From, chunk.Next)
				}
				values = append(values, string(r.Value))
			}
		}
		if at = f.Next; f.AtEnd {
			return values, at.Offset
		}
	}
}

func TestOnlyCommittedRecordsAreReadFromAnyOffset(t *testing.T) {
	b := newCluster(t, 1, 1)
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
			if got, next := b.readAll(from, maxBytes); !slices.Equal(got, want) || next != 18 {
				t.Errorf("from %d by %d bytes: got %q up to %d", from, maxBytes, got, next)
			}
		}
	}
}

func TestAFetchCanBeDecodedAgainFromAnyOffset(t *testing.T) {
	for _, abort := range []bool{false, true} {
		b := newCluster(t, 1, 1)
		producer := b.client(kgo.TransactionalID("writer"))
		for i := range 3 {
			b.check(producer.BeginTransaction())
			b.produce(producer, "a", "b")
			b.check(producer.EndTransaction(context.Background(), kgo.TransactionEndTry(!abort || i > 0)))
		}
		f, decoder := must(NewReader(b.client(), Topic{Name: "log"}, 0, 1<<20).Fetch(context.Background(), At(0), 0)), NewDecoder()
		for from := range f.Next.Offset {
			var got []int64
			for decoder.StartAt(f, from); decoder.More(); {
				chunk := must(decoder.Next())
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

func TestRetentionTruncationAndANewTopicAreToldApart(t *testing.T) {
	b, ctx := newCluster(t, 1, 1), context.Background()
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
	b.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "log", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
		return resp, nil, true
	})
	read := must(reader.Fetch(ctx, At(2), 0)).Next
	b.ShufflePartitionLeaders()
	if _, err := reader.Fetch(ctx, read, 0); err == nil {
		t.Error("a fetch under the old leader epoch was answered")
	}
	if f := must(reader.Fetch(ctx, read, 0)); !f.Truncated || f.Next.Offset != 3 {
		t.Errorf("after a leader lost records: %+v", f)
	}

	must(kadm.NewClient(cl).DeleteTopic(ctx, "log"))
	must(kadm.NewClient(cl).CreateTopic(ctx, 1, 1, nil, "log"))
	if _, err := reader.Fetch(ctx, At(0), 0); err == nil {
		t.Error("a fetch under the old topic's id was answered")
	}
	if _, err := reader.Fetch(ctx, At(0), 0); err == nil || !strings.Contains(err.Error(), "made again") {
		t.Errorf("on a new topic of the same name: %v", err)
	}
}

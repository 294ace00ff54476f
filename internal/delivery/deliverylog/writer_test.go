package deliverylog

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	topic      = "deliveries"
	partitions = 8
)

var (
	started = time.Date(2026, 1, 31, 13, 0, 0, 250e6, time.FixedZone("", 3600))
	batch   = outbound.Batch{
		Endpoint: &outbound.Endpoint{SubscriptionID: "orders"}, Topic: "eep.events", Partition: 3,
		Events: []outbound.Event{{Offset: 10, ID: []byte("a")}, {Offset: 14, ID: []byte("b\"\n")}},
	}
)

func result(status int, err string) outbound.Result {
	return outbound.Result{WebhookID: "batch_1", Started: started, Duration: 12 * time.Millisecond, StatusCode: status, Err: err}
}

func startBroker(t *testing.T) (*kfake.Cluster, []kgo.Opt) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster, []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}
}

func read(t *testing.T, opts []kgo.Opt, count int) (records []*kgo.Record) {
	client, err := kgo.NewClient(append(opts, kgo.ConsumeTopics(topic))...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func TestAttemptsAreWrittenAsInTheStoredSample(t *testing.T) {
	sample, err := os.ReadFile("testdata/attempts-v2.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	want := bytes.Split(bytes.TrimSpace(sample), []byte("\n"))
	_, opts := startBroker(t)
	w, err := NewWriter(opts, topic, false, func() { t.Error("a record was dropped") })
	if err != nil {
		t.Fatal(err)
	}
	w.record(batch, 1, false, result(503, ""))
	w.record(batch, 2, true, result(0, "connection refused"))
	w.record(batch, 3, true, result(204, ""))
	w.Close(t.Context())

	keyPartition := kgo.StickyKeyPartitioner(nil).ForTopic(topic).Partition(&kgo.Record{Key: []byte("orders")}, partitions)
	for i, r := range read(t, opts, len(want)) {
		if !bytes.Equal(r.Value, want[i]) || string(r.Key) != "orders" || int(r.Partition) != keyPartition {
			t.Errorf("key %s on partition %d:\n got %s\nwant %s", r.Key, r.Partition, r.Value, want[i])
		}
	}
}

func TestFailuresOnly(t *testing.T) {
	_, opts := startBroker(t)
	w, err := NewWriter(opts, topic, true, nil)
	if err != nil {
		t.Fatal(err)
	}
	w.record(batch, 1, false, result(200, ""))
	w.record(batch, 1, false, result(500, ""))
	w.Close(t.Context())
	if first := read(t, opts, 1)[0].Value; !bytes.Contains(first, []byte(`"status_code":500`)) {
		t.Errorf("got %s", first)
	}
}

func TestStalledBrokerDropsRecordsInsteadOfBlocking(t *testing.T) {
	cluster, opts := startBroker(t)
	cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, nil, true
	})
	var dropped atomic.Int64
	w, err := NewWriter(opts, topic, false, func() { dropped.Add(1) })
	if err != nil {
		t.Fatal(err)
	}
	const total = 2 * maxBufferedRecords
	for range total {
		w.record(batch, 1, false, result(200, ""))
	}
	if buffered := w.client.BufferedProduceBytes(); buffered > maxBufferedBytes {
		t.Errorf("%d bytes are buffered", buffered)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	w.Close(ended)
	for deadline := time.Now().Add(time.Minute); dropped.Load() != total; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d are counted as dropped", dropped.Load(), total)
		}
	}
}

func TestFullBatchOfLongIDsFitsADefaultTopic(t *testing.T) {
	id := []byte(strings.Repeat("€", 5000))
	long := outbound.Batch{Endpoint: batch.Endpoint, Events: slices.Repeat([]outbound.Event{{ID: id}}, 1000)}
	if value := newEntry(long).complete(1, false, result(200, "")); len(value) > 900_000 || !utf8.Valid(value) || !utf8.Valid(id) {
		t.Errorf("%d bytes, valid %v", len(value), utf8.Valid(value))
	}
}

func FuzzEntryAgreesWithEncodingJSON(f *testing.F) {
	f.Add("a\"\\\x00<é\u2028", "timeout", int64(7))
	f.Fuzz(func(t *testing.T, id, failure string, offset int64) {
		if !utf8.ValidString(id) || !utf8.ValidString(failure) || len(id) > maxEventID {
			return
		}
		b := outbound.Batch{Endpoint: batch.Endpoint, Topic: "t", Events: []outbound.Event{{Offset: offset, ID: []byte(id)}}}
		var got Attempt
		if err := json.Unmarshal(newEntry(b).complete(2, false, result(0, failure)), &got); err != nil {
			t.Fatal(err)
		}
		want := Attempt{
			SubscriptionID: "orders", WebhookID: "batch_1", EventIDs: []string{id}, Topic: "t", FirstOffset: offset, LastOffset: offset,
			Attempt: 2, Timestamp: started.UTC(), Error: failure, DurationMS: 12, Outcome: Failed, Grant: &outbound.Grant{},
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func BenchmarkEntry(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		newEntry(batch).complete(1, false, result(200, ""))
	}
}

func (w *Writer) record(b outbound.Batch, attempt int, last bool, r outbound.Result) {
	w.Finish(w.Begin(b), attempt, last, r)
}

package deadletter

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const topic = "dead-letters"

type fixture struct {
	*Writer
	t       *testing.T
	ctx     context.Context
	cluster *kfake.Cluster
	logged  logLines
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func start(t *testing.T, maxMessageBytes string) *fixture {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": maxMessageBytes}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, cluster: cluster, logged: make(logLines, 1)}
	f.Writer, err = NewWriter(ctx, []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}, topic, slog.New(slog.NewTextHandler(f.logged, nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) read(count int) (letters []Stored) {
	client, err := kgo.NewClient(kgo.SeedBrokers(f.cluster.ListenAddrs()...), kgo.ConsumeTopics(topic))
	f.must(err)
	defer client.Close()
	for len(letters) < count {
		fetches := client.PollFetches(f.ctx)
		f.must(fetches.Err())
		for _, r := range fetches.Records() {
			letter, err := parse(r)
			f.must(err)
			letters = append(letters, letter)
		}
	}
	return letters
}

// denyWrites makes the broker refuse every write until the returned flag is cleared.
func (f *fixture) denyWrites(with *kerr.Error) *atomic.Bool {
	var denied atomic.Bool
	denied.Store(true)
	f.cluster.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		if !denied.Load() {
			return nil, nil, false
		}
		request := r.(*kmsg.ProduceRequest)
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		response.Topics = []kmsg.ProduceResponseTopic{{
			Topic: topic, TopicID: request.Topics[0].TopicID,
			Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: with.Code}},
		}}
		return response, nil, true
	})
	return &denied
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return b
}

func sampleLetter() outbound.DeadLetter {
	return outbound.DeadLetter{Code: outbound.CodeExhausted, Reason: "HTTP 500", Subscription: "orders", Record: event.Record{
		Topic: "eep.events", Partition: 3, Offset: 41, Time: time.UnixMilli(1769860800000), Key: []byte("order-1"), Value: []byte(`{"id":"1"}`),
		Headers: []event.Header{{Key: "eep-code", Value: []byte("of an earlier dead letter")}, {Key: "content-type", Value: []byte("application/json")}},
	}}
}

func TestStoredSample(t *testing.T) {
	var sample struct {
		Key, Value string
		Headers    [][2]string
	}
	text, err := os.ReadFile("testdata/letter-v1.json")
	if err = errors.Join(err, json.Unmarshal(text, &sample)); err != nil {
		t.Fatal(err)
	}
	record := &kgo.Record{Key: []byte(sample.Key), Value: []byte(sample.Value)}
	for _, h := range sample.Headers {
		addHeader(record, h[0], h[1])
	}
	if got, err := parse(record); err != nil || !reflect.DeepEqual(got, Stored{DeadLetter: sampleLetter()}) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got := recordOf(sampleLetter()); !reflect.DeepEqual(got, record) {
		t.Errorf("wrote %+v", got)
	}
	for _, headers := range [][]kgo.RecordHeader{nil, record.Headers[:1]} {
		if _, err := parse(&kgo.Record{Headers: headers}); err == nil {
			t.Errorf("a record with the headers %q is taken for a dead letter", headers)
		}
	}
}

// add waits for room if it must.
func (f *fixture) add(q *Queue, l outbound.DeadLetter) {
	for {
		added, err := q.Add(l)
		if f.must(err); added {
			return
		}
		f.must(q.Wait(f.ctx))
	}
}

func TestLetterIsCopiedAndReadBack(t *testing.T) {
	f := start(t, "1048588")
	queue, letter := f.NewQueue(), sampleLetter()
	f.add(queue, letter)
	clear(letter.Record.Value)
	clear(letter.Record.Headers[1].Value)
	f.add(queue, outbound.DeadLetter{Reason: "a\r\n\x1bb"})
	f.must(queue.Wait(f.ctx))
	got := f.read(2)
	if !reflect.DeepEqual(got[0], Stored{DeadLetter: sampleLetter()}) || got[1].Reason != "a   b" || got[1].Record.Value != nil {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyWhatTheTopicRefusesIsCut(t *testing.T) {
	f := start(t, "20000")
	originals := []event.Record{
		{Value: noise(9000)}, {Value: noise(9000)}, {Value: noise(9000)},
		{Value: noise(5 << 20), Key: []byte("k"), Headers: []event.Header{{Key: "small"}}},
		{Value: make([]byte, 100_000)}, // fits once compressed
		{Key: noise(100_000)},
		{Headers: []event.Header{{Key: "large", Value: noise(100_000)}}},
	}
	queue := f.NewQueue()
	for i, r := range originals {
		r.Offset = int64(i)
		f.add(queue, outbound.DeadLetter{Record: r, Code: "too_large"})
	}
	f.must(queue.Wait(f.ctx))
	letters := f.read(len(originals))
	for i, got := range letters {
		wantCut := i == 3 || i >= 5
		if got.Record.Offset != int64(i) || got.Truncated != wantCut || !bytes.HasPrefix(originals[i].Value, got.Record.Value) ||
			!wantCut && len(got.Record.Value) != len(originals[i].Value) {
			t.Errorf("letter %d: offset %d, truncated %v, %d bytes", i, got.Record.Offset, got.Truncated, len(got.Record.Value))
		}
	}
	if r := letters[3].Record; string(r.Key) != "k" || len(r.Headers) != 1 || len(r.Value) < 10_000 {
		t.Errorf("the cut left the key %q, %d headers and %d bytes", r.Key, len(r.Headers), len(r.Value))
	}
}

func TestRefusedWritesAreExplainedAndTriedUntilTheySucceed(t *testing.T) {
	f := start(t, "10000000")
	denied, queue := f.denyWrites(kerr.InvalidRecord), f.NewQueue()
	large := outbound.DeadLetter{Record: event.Record{Value: make([]byte, maxWaitingBytes)}}
	f.add(queue, large)
	if line := <-f.logged; !strings.Contains(line, "INVALID_RECORD") || !strings.Contains(line, topic) {
		t.Errorf("logged %s", line)
	}
	ended, cancel := context.WithCancel(f.ctx)
	cancel()
	if added, err := queue.Add(large); added || err != nil || queue.Wait(ended) == nil || !queue.Pending() {
		t.Error("the writer is stuck and full, but takes a letter or reports the first as written")
	}
	if since, err := f.Trouble(); since.IsZero() || !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("its trouble is %v since %v", err, since)
	}
	f.must(f.NewQueue().Wait(ended))

	denied.Store(false)
	f.add(queue, sampleLetter())
	f.must(queue.Wait(f.ctx))
	if got := f.read(2); len(got) != 2 || got[1].Subscription != "orders" {
		t.Errorf("read %d letters", len(got))
	}
}

func TestAMissingRightEndsTheWriter(t *testing.T) {
	f := start(t, "1048588")
	f.denyWrites(kerr.TopicAuthorizationFailed)
	queue := f.NewQueue()
	f.add(queue, sampleLetter())
	if err := queue.Wait(f.ctx); !errors.Is(err, kerr.TopicAuthorizationFailed) || !strings.Contains(err.Error(), topic) {
		t.Errorf("got %v", err)
	}
}

func TestCloseNeverReportsAnUnwrittenLetterAsDurable(t *testing.T) {
	f := start(t, "1048588")
	f.denyWrites(kerr.InvalidRecord)
	queue := f.NewQueue()
	f.add(queue, sampleLetter())
	f.Close()
	if err := queue.Wait(f.ctx); !errors.Is(err, ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("eep-offset", []byte("x"), 3)
	f.Add("eep-code", []byte(nil), 1000)
	f.Fuzz(func(t *testing.T, key string, value []byte, limit int) {
		letter := sampleLetter()
		letter.Record.Headers = []event.Header{{Key: key, Value: value}}
		limit = max(limit, 0)
		shorter := cut(cut(recordOf(letter), limit), limit)
		if got, err := parse(shorter); err != nil || !got.Truncated || got.Record.Offset != 41 || originalSize(shorter) > limit {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func parse(r *kgo.Record) (Stored, error) {
	read := &event.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		read.Headers = append(read.Headers, event.Header(h))
	}
	return Parse(read)
}

func TestALetterWhoseValueWasCutInReadingCountsAsCut(t *testing.T) {
	letter := sampleLetter()
	letter.Record.Headers = append(letter.Record.Headers, event.Header{Key: logio.CutHeader, Value: []byte("90000000")})
	if got, err := parse(recordOf(letter)); err != nil || !got.Truncated {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestALetterWithTooManyHeadersCanBeReadBack(t *testing.T) {
	f := start(t, "1048588")
	queue, letter := f.NewQueue(), sampleLetter()
	letter.Record.Headers = slices.Repeat([]event.Header{{Key: "h"}}, fetched.MostHeaders+1)
	f.add(queue, letter)
	f.must(queue.Wait(f.ctx))
	if got := f.read(1)[0]; !got.Truncated || got.Code != letter.Code || got.Subscription != letter.Subscription {
		t.Errorf("got the code %q for %q, and truncated is %t", got.Code, got.Subscription, got.Truncated)
	}
	if n := len(recordOf(letter).Headers); n > fetched.MostHeaders {
		t.Errorf("the letter has %d headers", n)
	}
}

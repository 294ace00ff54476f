package history

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

var epoch = time.Now().Add(-time.Hour).Truncate(time.Second).UTC()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is a broker with the topics a and b, and all that the test has written to them.
type cluster struct {
	*testing.T
	broker  *kfake.Cluster
	client  *kgo.Client
	admin   *kadm.Client
	written []written

	partitions int32
}

// written is an event with the type that tests select by. An empty type makes an invalid record.
type written struct {
	topic     string
	partition int32
	millis    int
	kind      string
	padding   int

	id     string
	offset int64
}

func newCluster(t *testing.T, partitions int32, opts ...kgo.Opt) *cluster {
	c := &cluster{T: t, partitions: partitions, broker: kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "a", "b"))}
	t.Cleanup(c.broker.Close)
	var err error
	c.client, err = kgo.NewClient(append(opts, kgo.SeedBrokers(c.broker.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))...)
	must(t, err)
	t.Cleanup(c.client.Close)
	c.admin = kadm.NewClient(c.client)
	return c
}

// log stands for one processor.
func (c *cluster) log() *Log {
	s := store.New(store.Config{
		KafkaOptions: []kgo.Opt{kgo.SeedBrokers(c.broker.ListenAddrs()...)}, Names: topics.NamesFor("eep.", "a,b"), Logger: slog.New(slog.DiscardHandler),
	})
	must(c, s.Open())
	c.Cleanup(s.Close)
	l := New(s)
	// A busy machine must not cut a page short where the test does not ask for that.
	l.events.readFor = time.Minute
	return l
}

func (c *cluster) write(events ...written) []written {
	c.Helper()
	records := make([]*kgo.Record, len(events))
	for i := range events {
		e := &events[i]
		e.id = fmt.Sprint("e", len(c.written)+i)
		value := fmt.Sprintf(`{"id":%q,"source":"s","type":%q,"subject":"on-%s","data":{"pad":%q}}`, e.id, e.kind, e.id, strings.Repeat("x", e.padding))
		records[i] = &kgo.Record{Topic: e.topic, Partition: e.partition, Timestamp: epoch.Add(time.Duration(e.millis) * time.Millisecond), Value: []byte(value)}
	}
	must(c, c.client.ProduceSync(c.Context(), records...).FirstErr())
	for i, r := range records {
		events[i].offset = r.Offset
	}
	c.written = append(c.written, events...)
	return events
}

// writeRun writes n events of the type to the first two partitions of a in turn, each later than all before.
func (c *cluster) writeRun(n int, kind string, padding int) []string {
	events := make([]written, n)
	for i := range events {
		events[i] = written{topic: "a", partition: int32(i) % min(2, c.partitions), millis: len(c.written) + i, kind: kind, padding: padding}
	}
	return idsOf(c.write(events...))
}

func (c *cluster) removeBefore(partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("a", partition, offset, -1)
	removed, err := c.admin.DeleteRecords(c.Context(), offsets)
	must(c, err)
	must(c, removed.Error())
}

func idsOf(events []written) (ids []string) {
	for _, e := range events {
		ids = append(ids, e.id)
	}
	return ids
}

func idsIn(events []Event) (ids []string) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

func ofType(t testing.TB, patterns ...string) Selection {
	s, err := filter.Compile(filter.Selection{EventTypes: patterns}, nil)
	must(t, err)
	return Selection{Selector: s}
}

func readPage(ctx context.Context, l *Log, q Query) (page Page, err error) {
	err = l.Read(ctx, q, func(p Page) error { page = p; return nil })
	return page, err
}

func (c *cluster) page(l *Log, q Query) Page {
	c.Helper()
	page, err := readPage(c.Context(), l, q)
	must(c, err)
	return page
}

// readAll follows the cursors, at each of the logs in turn.
func (c *cluster) readAll(q Query, logs ...*Log) (all []Event, cursor string) {
	c.Helper()
	for i := 0; ; i++ {
		page := c.page(logs[i%len(logs)], q)
		if all = append(all, page.Events...); !page.More {
			return all, page.Cursor
		}
		if page.Cursor == q.Cursor {
			c.Fatalf("page %d has got nowhere", i)
		}
		q.Cursor = page.Cursor
	}
}

func (c *cluster) expect(got []Event, want []string) {
	c.Helper()
	if ids := idsIn(got); !slices.Equal(ids, want) {
		c.Fatalf("got %d events, and want %d:\n%.600v\n%.600v", len(ids), len(want), fmt.Sprint(ids), fmt.Sprint(want))
	}
}

// expectPerPartition allows any order between the partitions.
func (c *cluster) expectPerPartition(got []Event, want []written) {
	c.Helper()
	got, want = slices.Clone(got), slices.Clone(want)
	slices.SortStableFunc(got, func(a, b Event) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	slices.SortStableFunc(want, byPlace)
	c.expect(got, idsOf(want))
}

func byPlace(a, b written) int {
	return cmp.Or(strings.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
}

func (c *cluster) selected(kinds ...string) []written {
	return slices.DeleteFunc(slices.Clone(c.written), func(e written) bool { return !slices.Contains(kinds, e.kind) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until " + what)
		}
	}
}

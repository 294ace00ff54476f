package table

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
)

func tenantRecord(n int) string {
	return fmt.Sprintf(`{"event_types":["com.example.order.*"],"filter":{"match":"all","conditions":[`+
		`{"path":"data.status","op":"in","value":["paid","sent"]},{"path":"data.tenant","op":"eq","value":"t%07[1]d"}]},`+
		`"delivery_url":"https://example.com/hooks/%[1]d","delivery_secret":"whsec_%043[1]d=","max_batch_size":100}`, n)
}

// listRecord has 22,000 values that no other has.
func listRecord(op string) func(int) string {
	return func(n int) string {
		var values strings.Builder
		for i := range 22_000 {
			fmt.Fprintf(&values, `,"%06x"`, n*22_000+i)
		}
		return subscription("a", `,"filter":{"match":"all","conditions":[{"path":"data.user","op":"`+op+`","value":[`+values.String()[1:]+`]}]}`)
	}
}

// backlog is what the two topics hold for some active subscriptions.
type backlog struct {
	records  []event.Record
	statuses [][]byte
	bytes    int
}

func newBacklog(subscriptions int, value func(int) string) *backlog {
	b := new(backlog)
	for n := range subscriptions {
		r := event.Record{Offset: int64(n), Key: fmt.Appendf(nil, "subscriber-%d", n), Value: []byte(value(n)), Time: time.UnixMilli(1e12)}
		b.records, b.bytes = append(b.records, r), b.bytes+len(r.Value)
		b.statuses = append(b.statuses, fmt.Appendf(nil, `{"subscription_id":%q,"status":"active","revision":%[2]d,"failure_count":0,"tracking":`+
			`{"v":1,"start":{"kind":"now","at":"2026-01-02T03:04:05.678Z","revision":%[2]d,"partitions":8},"verified":"%016[2]d"}}`, r.Key, n))
	}
	return b
}

func (b *backlog) answers(tb testing.TB) []Answer {
	answers := make([]Answer, len(b.statuses))
	for i, value := range b.statuses {
		status, err := statusrecord.Decode(int64(i), value)
		if err != nil {
			tb.Fatal(err)
		}
		answers[i] = Answer{string(b.records[i].Key), status}
	}
	return answers
}

// load applies the backlog as a store does when it starts.
func (b *backlog) load(tb testing.TB) *Table {
	t, now := New(&Validator{}), time.Now()
	t.ApplyAnswers(b.answers(tb), int64(len(b.statuses)), now)
	for from := 0; from < len(b.records); from += 2000 {
		t.ApplyRecords(b.records[from:min(from+2000, len(b.records))], now)
	}
	t.SubscriptionsApplied(int64(len(b.records)), now)
	t.Read(func(v View) {
		if v.Indexed() != len(b.records) {
			tb.Fatalf("%d of %d are in the index", v.Indexed(), len(b.records))
		}
	})
	return t
}

// heap is the live heap, and the least time that collecting it took.
type heap struct{ bytes, objects, markSeconds float64 }

func liveHeap() heap {
	fastest := time.Hour
	for range 4 {
		start := time.Now()
		runtime.GC()
		fastest = min(fastest, time.Since(start))
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/objects:objects"}}
	metrics.Read(samples)
	return heap{float64(samples[0].Value.Uint64()), float64(samples[1].Value.Uint64()), fastest.Seconds()}
}

// cost returns what a table with the backlog adds to the heap.
func (b *backlog) cost(tb testing.TB) heap {
	before, t, after := liveHeap(), b.load(tb), liveHeap()
	runtime.KeepAlive(t)
	runtime.KeepAlive(b)
	return heap{after.bytes - before.bytes, after.objects - before.objects, after.markSeconds - before.markSeconds}
}

func TestASubscriptionAtRestIsSmall(t *testing.T) {
	const n = 3000
	if cost := newBacklog(n, tenantRecord).cost(t); cost.bytes/n > 1400 || cost.objects/n > 7 {
		t.Errorf("each takes %.0f bytes in %.1f objects", cost.bytes/n, cost.objects/n)
	}
}

func TestALongListCostsAFewTimesItsText(t *testing.T) {
	for _, op := range []string{"in", "nin"} {
		b := newBacklog(5, listRecord(op))
		if times := b.cost(t).bytes / float64(b.bytes); times > 4 {
			t.Errorf("with %s the table takes %.1f times the size of the records", op, times)
		}
	}
}

// BenchmarkLoad times loading, and reports what stays in memory for each subscription.
func BenchmarkLoad(b *testing.B) {
	for _, c := range []struct {
		name          string
		subscriptions int
		value         func(int) string
	}{{"tenants", 100_000, tenantRecord}, {"lists", 100, listRecord("in")}} {
		b.Run(c.name, func(b *testing.B) {
			backlog, n := newBacklog(c.subscriptions, c.value), float64(c.subscriptions)
			b.ReportAllocs()
			for b.Loop() {
				backlog.load(b)
			}
			cost := backlog.cost(b)
			b.ReportMetric(cost.bytes/n, "live-B/subscription")
			b.ReportMetric(cost.objects/n, "objects/subscription")
			b.ReportMetric(1e9*cost.markSeconds/n, "mark-ns/subscription")
			b.ReportMetric(cost.bytes/float64(backlog.bytes), "x-records")
		})
	}
}

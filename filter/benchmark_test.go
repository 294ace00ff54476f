package filter

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"quamina.net/go/quamina"

	"github.com/eep-stream/eep-stream/event"
)

// A contender handles the i-th event of its traffic, and fails the benchmark if the matches are wrong.
type contender func(i int)

// race gives the contenders turns of about a millisecond, and returns the median nanoseconds per event of
// each. Taking turns exposes all of them to the same noise, so their ratio holds on a busy machine too.
func race(b *testing.B, contenders ...contender) []float64 {
	samples := make([][]float64, len(contenders))
	done, turn := make([]int, len(contenders)), slices.Repeat([]int{1}, len(contenders))
	runtime.GC()
	for b.Loop() {
		for c, handle := range contenders {
			start := time.Now()
			for range turn[c] {
				handle(done[c])
				done[c]++
			}
			each := float64(time.Since(start)) / float64(turn[c])
			samples[c] = append(samples[c], each)
			turn[c] = max(1, int(float64(time.Millisecond)/max(each, 100)))
		}
	}
	medians := make([]float64, len(contenders))
	for c := range samples {
		slices.Sort(samples[c])
		medians[c] = samples[c][len(samples[c])/2]
	}
	b.ReportMetric(0, "ns/op") // the time of a round of turns means nothing
	return medians
}

type tenantRecord struct {
	tenant int
	record event.Record
}

// traffic returns the events of 1,000 tenants drawn from a range.
func traffic(first, count int) []tenantRecord {
	random := rand.New(rand.NewPCG(1, 2))
	events := make([]tenantRecord, 1000)
	for i := range events {
		tenant := first + random.IntN(count)
		events[i] = tenantRecord{tenant, event.Record{Value: tenantEvent(tenant)}}
	}
	return events
}

// ours decodes and matches. The events of tenants outside the index must match nothing.
func ours(b *testing.B, index *Index, events []tenantRecord) contender {
	var decoder event.Decoder
	matcher := NewMatcher(index)
	return func(i int) {
		e := &events[i%len(events)]
		ids := decodeAndMatch(b, &decoder, matcher, &e.record)
		if known := e.tenant < index.Len(); known && (len(ids) != 1 || ids[0] != int64(e.tenant)) || !known && len(ids) != 0 {
			b.Fatalf("the event of tenant %d matched %v", e.tenant, ids)
		}
	}
}

func theirs(b *testing.B, tenants int, shared bool, events []tenantRecord) contender {
	q, err := quamina.New()
	if err != nil {
		b.Fatal(err)
	}
	status := ""
	if shared {
		status = `"status":["published","archived"],`
	}
	for i := range tenants {
		pattern := fmt.Sprintf(`{"type":[{"prefix":"com.example.entity."}],"data":{%s"tenant":["tenant-%d"]}}`, status, i)
		if err := q.AddPattern(i, pattern); err != nil {
			b.Fatal(err)
		}
	}
	return func(i int) {
		e := &events[i%len(events)]
		if ids, err := q.MatchesForEvent(e.record.Value); err != nil || len(ids) != 1 || ids[0] != e.tenant {
			b.Fatalf("Quamina matched the event of tenant %d to %v: %v", e.tenant, ids, err)
		}
	}
}

func reportAllocations(b *testing.B, handle contender) {
	i := 0
	allocations := testing.AllocsPerRun(1000, func() { handle(i); i++ })
	b.ReportMetric(allocations, "allocs/event")
}

// BenchmarkNoMatch compares 10,000 per-tenant filters with 10, on events that match nobody.
func BenchmarkNoMatch(b *testing.B) {
	for _, s := range []shape{tenantShape, sharedShape} {
		b.Run(s.name, func(b *testing.B) {
			events := traffic(10_000, 10_000)
			large := ours(b, s.index(b, 10_000), events)
			cost := race(b, ours(b, s.index(b, 10), events), large)
			b.ReportMetric(cost[0], "ns/event@10")
			b.ReportMetric(cost[1], "ns/event@10k")
			b.ReportMetric(cost[1]/cost[0], "10k/10")
			reportAllocations(b, large)
		})
	}
}

// BenchmarkFlat compares 100,000 filters with 1,000, on events that each match one of them.
// With the same traffic, only the number of filters differs. With traffic spread over all 100,000, the filter
// that an event matches is also seldom in the processor's cache.
func BenchmarkFlat(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			before := liveHeap()
			index := s.index(b, 100_000)
			size := liveHeap() - before
			same, spread := ours(b, index, traffic(0, 1000)), ours(b, index, traffic(0, 100_000))
			cost := race(b, ours(b, s.index(b, 1000), traffic(0, 1000)), same, spread)
			b.ReportMetric(cost[0], "ns/event@1k")
			b.ReportMetric(cost[1]/cost[0], "100k/1k")
			b.ReportMetric(cost[2]/cost[0], "100k-spread/1k")
			b.ReportMetric(size/100_000, "B/filter")
			reportAllocations(b, spread)
		})
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkQuamina gives both the same filters and events. Only our side validates the whole event.
func BenchmarkQuamina(b *testing.B) {
	for _, s := range []shape{tenantShape, sharedShape} {
		for _, tenants := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(s.name, "/", tenants), func(b *testing.B) {
				events := traffic(0, tenants)
				cost := race(b, ours(b, s.index(b, tenants), events), theirs(b, tenants, s.name == sharedShape.name, events))
				b.ReportMetric(cost[0], "ns/event")
				b.ReportMetric(cost[1], "quamina-ns/event")
				b.ReportMetric(cost[1]/cost[0], "x-quamina")
			})
		}
	}
}

// BenchmarkPut compares replacing one filter among 100,000 with replacing one among 1,000.
func BenchmarkPut(b *testing.B) {
	replace := func(tenants int) contender {
		index := sharedShape.index(b, tenants)
		return func(i int) {
			tenant := i * 7919 % tenants
			index.Put(int64(tenant), compile(b, sharedShape.selection(tenant), nil))
		}
	}
	cost := race(b, replace(1000), replace(100_000))
	b.ReportMetric(cost[0], "ns/put@1k")
	b.ReportMetric(cost[1], "ns/put@100k")
	b.ReportMetric(cost[1]/cost[0], "100k/1k")
}

// BenchmarkEventsFromFile matches the events in the JSON Lines file that EEP_SAMPLE_EVENTS names.
func BenchmarkEventsFromFile(b *testing.B) {
	events := sampleEvents(b)
	index := sharedShape.index(b, 100)
	index.Put(-1, compile(b, all(when("id", "exists", "")), nil))
	matcher := NewMatcher(index)
	size := len(bytes.Join(events, nil))
	cost := race(b, func(i int) {
		if ids, err := matcher.Match(events[i%len(events)]); err != nil || !slices.Contains(ids, -1) {
			b.Fatalf("line %d matched %v: %v", i%len(events)+1, ids, err)
		}
	})
	b.ReportMetric(cost[0], "ns/event")
	b.ReportMetric(1000*float64(size)/float64(len(events))/cost[0], "MB/s")
}

func sampleEvents(tb testing.TB) [][]byte {
	tb.Helper()
	name := os.Getenv("EEP_SAMPLE_EVENTS")
	if name == "" {
		tb.Skip("set EEP_SAMPLE_EVENTS to a file with one event a line")
	}
	content, err := os.ReadFile(name)
	if err != nil {
		tb.Fatal(err)
	}
	return bytes.Split(bytes.TrimSpace(content), []byte("\n"))
}

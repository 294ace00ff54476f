package filter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/eep-stream/eep-stream/event"
)

// Work is counted, not timed: the rules run in full and the buckets visited.
func TestWorkDoesNotGrowWithTheIndex(t *testing.T) {
	const tenants, mostCandidates, mostBuckets = 1500, 16, 16
	ascending := make([]int, tenants)
	for i := range ascending {
		ascending[i] = i
	}
	descending := slices.Clone(ascending)
	slices.Reverse(descending)
	orders := map[string][]int{"ascending": ascending, "descending": descending, "shuffled": rand.New(rand.NewPCG(1, 2)).Perm(tenants)}

	for _, s := range shapes {
		for name, order := range orders {
			t.Run(s.name+"/"+name, func(t *testing.T) {
				index := NewIndex()
				for _, i := range order {
					index.Put(int64(i), compile(t, s.selection(i), nil))
				}
				matcher := NewMatcher(index)
				for i := 0; i < tenants; i += 29 {
					matcher.candidates = 0
					checkMatchesOnly(t, matcher, i)
					if matcher.candidates > mostCandidates || len(matcher.reached) > mostBuckets {
						t.Fatalf("tenant %d: %d candidates in %d buckets", i, matcher.candidates, len(matcher.reached))
					}
				}
				for _, i := range order {
					index.Delete(int64(i))
				}
				checkEmpty(t, index)
			})
		}
	}
}

func TestIdenticalFiltersAreTurnedAwayTogether(t *testing.T) {
	for name, failing := range map[string]Selection{
		"condition": entities(sharedStatus, when("data.currency", "eq", `"EUR"`), when("data.amount", "gt", "1e9")),
		"gate":      all(sharedStatus),
	} {
		gates := map[string]*Gates{"gate": testGates(t)}[name]
		index := NewIndex()
		for i := range int64(1000) {
			index.Put(i, compile(t, failing, gates))
		}
		matcher := NewMatcher(index)
		if got := match(t, matcher, tenantEvent(1)); len(got) != 0 || matcher.candidates > 16 {
			t.Errorf("%s: %d matches of %d candidates", name, len(got), matcher.candidates)
		}
	}
}

// The general property test seldom puts many intervals on one path, so it grows no deep tree.
func TestManyIntervalsOnOnePath(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	index := NewIndex()
	matcher := NewMatcher(index)
	var live [300]struct{ low, high int }
	for step := range 3000 {
		id := random.IntN(len(live))
		low := random.IntN(1000)
		live[id].low, live[id].high = low, low+random.IntN(1<<random.IntN(10))
		index.Put(int64(id), compile(t, all(when("n", "gt", fmt.Sprint(low)), when("n", "lt", fmt.Sprint(live[id].high))), nil))

		n := random.IntN(1500)
		var want []int64
		for id, bounds := range live {
			if bounds.low < n && n < bounds.high {
				want = append(want, int64(id))
			}
		}
		if got := match(t, matcher, fmt.Appendf(nil, `{"id":"1","source":"s","type":"t","n":%d}`, n)); !slices.Equal(got, want) {
			t.Fatalf("step %d: %d is within %v, want %v", step, n, got, want)
		}
	}
}

func TestLongListsDoNotMultiply(t *testing.T) {
	const conditions, operands, filters = 20, 100, 20
	list := make([]string, operands)
	for i := range list {
		list[i] = fmt.Sprint(i)
	}
	var s []Condition
	for i := range conditions {
		s = append(s, when(fmt.Sprint("data.f", i), "in", "["+strings.Join(list, ",")+"]"))
	}
	index := NewIndex()
	for i := range int64(filters) {
		index.Put(i, compile(t, all(s...), nil))
	}
	if got, most := index.tree.postings.Len(), filters*conditions*operands*postingsPerTerm; got > most {
		t.Errorf("%d postings, want at most %d", got, most)
	}
}

func TestDecodeAndMatchAllocateNothing(t *testing.T) {
	binary := event.Record{Value: []byte(`{"tenant":"t\u0065nant-7","st\u0061tus":"published","amount":75.000000000000000000000000000000000001}`)}
	for key, text := range map[string]string{"ce_id": `"1"`, "ce_source": "s", "ce_type": "com.example.entity", "content-type": "application/json"} {
		binary.Headers = append(binary.Headers, event.Header{Key: key, Value: []byte(text)})
	}
	records := []event.Record{{Value: tenantEvent(7)}, {Value: tenantEvent(5000)}, binary}
	for _, s := range shapes {
		matcher, matches := NewMatcher(s.index(t, 200)), 0
		var decoder event.Decoder
		allocations := testing.AllocsPerRun(10, func() {
			for i := range records {
				matches += len(decodeAndMatch(t, &decoder, matcher, &records[i]))
			}
		})
		if allocations != 0 || matches == 0 {
			t.Errorf("%s: %v allocations for %d matches", s.name, allocations, matches)
		}
	}
}

func decodeAndMatch(tb testing.TB, d *event.Decoder, m *Matcher, r *event.Record) []int64 {
	envelope, err := d.Envelope(r)
	if err != nil {
		tb.Fatal(err)
	}
	ids, err := m.Match(envelope)
	if err != nil {
		tb.Fatal(err)
	}
	return ids
}

func TestMatchersShareAnIndexThatChanges(t *testing.T) {
	index := sharedShape.index(t, 50)
	var lock sync.RWMutex
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			matcher := NewMatcher(index)
			for tenant := range int64(50) {
				lock.RLock()
				ids, err := matcher.Match(tenantEvent(int(tenant)))
				lock.RUnlock()
				if err != nil || !slices.Equal(ids, []int64{tenant}) {
					t.Errorf("tenant %d: %v, %v", tenant, ids, err)
				}
			}
		})
	}
	for i := range 200 {
		selector := compile(t, shapes[i%len(shapes)].selection(i), nil)
		lock.Lock()
		index.Put(int64(i), selector)
		lock.Unlock()
	}
	readers.Wait()
}

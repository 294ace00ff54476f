package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestReadingInACrowdMissesAndRepeatsNothing(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 4))
			c := randomCluster(t, r, seed%2 == 0)
			// Whoever selects these has too much for the crowd.
			c.writeRun(200, "other", 6000)
			l := c.log()
			l.events.crowd.waiting.Store(leastCrowd)
			if seed%3 == 0 {
				l.events.readFor = 0
			}
			var readers sync.WaitGroup
			got, want := make([][]Event, 10), make([][]written, 10)
			for i := range got {
				kinds := [][]string{{"rare"}, {"common", "rare"}, {"other"}}[r.IntN(3)]
				q := Query{Owner: fmt.Sprint(i), Wanted: ofType(t, kinds...), Limit: 1 + r.IntN(100), MaxBytes: 16 << 10 << r.IntN(8)}
				first := c.page(l, q)
				got[i], want[i], q.Cursor, q.Wait = first.Events, c.selected(kinds...), first.Cursor, time.Nanosecond
				readers.Go(func() {
					for more := true; more; {
						page, err := readPage(t.Context(), l, q)
						if err != nil || len(page.Events) > q.Limit {
							t.Errorf("got %d events of at most %d, %v", len(page.Events), q.Limit, err)
							return
						}
						got[i], q.Cursor, more = append(got[i], page.Events...), page.Cursor, page.More
					}
				})
			}
			readers.Wait()
			for i := range got {
				c.expectPerPartition(got[i], want[i])
			}
		})
	}
}

func TestACrowdReadsTheLogOnce(t *testing.T) {
	c := newCluster(t, 2)
	l := c.log()
	var want [][]string
	for i := range 50 {
		want = append(want, c.writeRun(4, fmt.Sprint("t", i), 0))
	}
	x, err := l.events.survey(t.Context())
	must(t, err)
	members := make([]*member, len(want))
	for i := range members {
		members[i] = &member{selection: ofType(t, fmt.Sprint("t", i)), part: span{extent: x, low: x.start, high: x.end}}
	}
	fetches := c.countOwnFetches()
	reached := l.events.readForCrowd(t.Context(), members)
	if n := fetches.Load(); n != 2 {
		t.Errorf("two partitions took %d fetches", n)
	}
	for i, m := range members {
		r := l.events.resultOf(m, reached, Query{Limit: 10, MaxBytes: 1 << 20}, l.events.shares.memoryFor(""))
		var got []Event
		for _, e := range r.events {
			got = append(got, e.Event)
		}
		if c.expect(got, want[i]); r.more || !slices.Equal(r.reached, x.end) {
			t.Errorf("member %d has got to %v", i, r.reached)
		}
	}
}

func TestPagesDoNotFetchALargeBatchEach(t *testing.T) {
	c := newCluster(t, 2, kgo.ProducerBatchCompression(kgo.NoCompression()))
	want, l := c.writeRun(1000, "t", 0), c.log()
	fetches := c.countOwnFetches()
	got, _ := c.readAll(Query{Limit: 10}, l)
	// On a slow machine, leftovers may expire a few times.
	if c.expect(got, want); fetches.Load() > 50 {
		t.Errorf("100 pages took %d fetches", fetches.Load())
	}
	eventually(t, "the leftovers are let go", func() bool {
		l.events.leftovers.mu.Lock()
		defer l.events.leftovers.mu.Unlock()
		return l.events.leftovers.bytes == 0
	})
}

package ondemand

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools last one round longer
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestJobsBehindASlowEndpointHoldBoundedMemory(t *testing.T) {
	for _, c := range []struct{ owners, jobs, most int }{{1, 8, ownerBytes}, {24, 24, poolBytes}} {
		t.Run(fmt.Sprint(c.owners, " owners"), func(t *testing.T) {
			o := newRig(t)
			var places []request.Place
			for i := range 18 {
				places = append(places, o.event(fmt.Sprint(i), strings.Repeat("t", 900<<10)))
			}
			hold := make(chan struct{})
			defer close(hold)
			o.Answer(func(testbed.Request) testbed.Reply { return testbed.Reply{Hold: hold} })
			for i := range c.jobs {
				o.subscribe(fmt.Sprint("s", i), state.Active, fmt.Sprintf(`,"owner":"o%d","max_batch_size":100,"max_batch_bytes":16777216`, i%c.owners))
			}
			// A job reports a second time only once it waits, for memory, a slot or the endpoint.
			var mu sync.Mutex
			reports, waiting := make(map[string]int), make(chan struct{}, c.jobs)
			defer o.store.WatchRequests(func(update store.RequestUpdate) {
				mu.Lock()
				defer mu.Unlock()
				if update.Request.Taken {
					if reports[update.ID]++; reports[update.ID] == 2 {
						waiting <- struct{}{}
					}
				}
			})()
			before := heapBytes()

			for i := range c.jobs {
				must(t, o.store.PutRequest(t.Context(), request.NewRedelivery(fmt.Sprint("s", i), places)))
			}
			for range c.jobs {
				select {
				case <-waiting:
				case <-time.After(time.Minute):
					t.Fatal("a job that waits does not report")
				}
			}

			held := heapBytes() - before
			for _, received := range o.Requests() {
				held -= len(received.Body)
			}
			if t.Logf("the jobs hold %d MiB", held>>20); held > c.most {
				t.Errorf("that is over %d MiB", c.most>>20)
			}
		})
	}
}

func isGranted(s *share) bool {
	select {
	case <-s.granted:
		return true
	default:
		return false
	}
}

func TestThePoolServesTheOwnerThatHoldsLeastAndStarvesNoLargeShare(t *testing.T) {
	p, acme := newPool(), owner{name: "acme"}
	first, large := p.ask(acme, leastShare), p.ask(owner{name: "large"}, poolBytes-leastShare)
	second, newcomer := p.ask(acme, leastShare), p.ask(owner{name: "new"}, poolBytes-leastShare)
	if !isGranted(large) || isGranted(second) || !first.wanted() || first.covers(leastShare+1) {
		t.Fatal("the pool is not full")
	}
	if large.release(); !isGranted(newcomer) || isGranted(second) {
		t.Fatal("an owner that holds nothing waits behind one that has a share")
	}
	huge := p.ask(owner{name: "huge"}, 2*poolBytes)
	if newcomer.release(); isGranted(huge) || isGranted(second) {
		t.Fatal("a share beyond the pool is granted beside another, or is passed")
	}
	if first.release(); !isGranted(second) {
		t.Fatal("of owners that hold nothing, the one that asked first is not served first")
	}
	if second.release(); !isGranted(huge) {
		t.Fatal("a share beyond the pool is never granted")
	}
}

package registrar

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestLeasesAgreeWithAScanOfAll(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	ls, plain, now := leases{byID: make(map[string]*lease)}, make(map[string]time.Time), time.Unix(1_900_000_000, 0)
	for step := range 3000 {
		if id := strconv.Itoa(random.IntN(50)); random.IntN(4) == 0 {
			ls.forget(id)
			delete(plain, id)
		} else {
			plain[id] = now.Add(time.Duration(random.IntN(20_000)) * time.Millisecond)
			ls.watch(id, plain[id])
		}
		now = now.Add(endLeasesEvery)
		var want []string
		for id, ends := range plain {
			if !ends.After(now) {
				want = append(want, id)
				delete(plain, id)
			}
		}
		got := ls.takeEnded(now)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) || len(ls.byID) != len(plain) {
			t.Fatalf("step %d: %v ended, want %v", step, got, want)
		}
	}
}

func BenchmarkEndOneLeaseOfAHundredThousand(b *testing.B) {
	const count = 100_000
	ls, now := leases{byID: make(map[string]*lease)}, time.Unix(1_900_000_000, 0)
	for i := range count {
		ls.watch(strconv.Itoa(i), now.Add(time.Duration(i+1)*time.Second))
	}
	for b.Loop() {
		now = now.Add(time.Second)
		ls.watch(ls.takeEnded(now)[0], now.Add(count*time.Second))
	}
}

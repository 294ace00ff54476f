package activity

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
)

// naiveHour is what a view should make of the reports, which are in the order of time.
func naiveHour(reports []Report, of Subscription, visible func(Access) bool, now time.Time) (h Hour) {
	type source struct {
		run    uint64
		access Access
	}
	owed := map[source]time.Duration{}
	for _, r := range reports {
		for _, e := range r.Entries {
			if e.Subscription != of || !visible(e.Access) {
				continue
			}
			if ago := now.Unix()/60 - r.Since.Unix()/60; ago < Minutes {
				h.Minutes[Minutes-1-ago].Add(e.Counts)
			}
			if delete(owed, source{r.Run, e.Access}); r.Expires.After(now) {
				owed[source{r.Run, e.Access}] = e.Owed
			}
		}
	}
	for _, age := range owed {
		h.Owed = max(h.Owed, age)
	}
	return h
}

func anyAccess(Access) bool { return true }

func TestTheViewAndTheRankingAgreeWithTheReports(t *testing.T) {
	subscriptions := []Subscription{{"a", 1}, {"a", 2}, {"b", 1}, {"c", -1}, {"d", 1}}
	for seed := range uint64(10) {
		random, now := rand.New(rand.NewPCG(seed, 1)), noon
		var v View
		var reports []Report
		for range 150 {
			now = now.Add([]time.Duration{0, 5, 5, 20, 60, 600, 3500}[random.IntN(7)] * time.Second)
			r := Report{Run: random.Uint64N(2), Since: now, Expires: now.Add(25 * time.Second)}
			for range random.IntN(4) {
				e := Entry{Subscription: subscriptions[random.IntN(len(subscriptions))], Access: []Access{acme, {}}[random.IntN(2)]}
				e.Requests, e.Failures, e.Events = 2+random.Int64N(200), random.Int64N(2), random.Int64N(3)*1000
				e.Reply, e.Owed = time.Duration(random.IntN(1e6))*replyUnit, time.Duration(random.IntN(3))*time.Second
				if e.Delay = e.Owed; e.Events == 0 {
					e.Events = e.Requests - e.Failures
				}
				r.Entries = append(r.Entries, e)
			}
			v.Apply(r, now)
			reports = append(reports, r)
			now = now.Add(time.Duration(random.IntN(2)*30) * time.Second)

			var all Hour
			var standings []Standing
			for _, of := range subscriptions {
				for _, visible := range []func(Access) bool{anyAccess, func(a Access) bool { return a == acme }} {
					var got Hour
					if v.AddTo(&got, of, visible, now); got != naiveHour(reports, of, visible, now) {
						t.Fatalf("seed %d: %v has %+v,\nwant %+v", seed, of, got, naiveHour(reports, of, visible, now))
					}
				}
				h := naiveHour(reports, of, anyAccess, now)
				all.Add(&h)
				standings = append(standings, Standing{of, [measures]int64{h.Owed.Milliseconds(), h.Sum().Failures, h.Sum().Events}})
			}
			if v.All(now).Minutes != all.Minutes {
				t.Fatalf("seed %d: the sum of all is %+v, want %+v", seed, v.All(now), all)
			}
			ranking := v.Rank(nil, now)
			for by := range measures {
				want := slices.DeleteFunc(slices.Clone(standings), func(s Standing) bool { return s.Values[by] == 0 })
				slices.SortStableFunc(want, func(a, b Standing) int { return cmp.Compare(b.Values[by], a.Values[by]) })
				for of, value := range ranking.After(by, math.MaxInt64, "") {
					if len(want) == 0 || want[0].Subscription != of || want[0].Values[by] != value || ranking.Value(of, by) != value {
						t.Fatalf("seed %d: by %d, %v comes with %d, want %v", seed, by, of, value, want)
					}
					want = want[1:]
				}
				if len(want) > 0 {
					t.Fatalf("seed %d: by %d, %v are not ranked", seed, by, want)
				}
			}
		}
		if v.Rank(nil, now.Add(time.Hour)); len(v.byID) != 0 || v.series != 0 {
			t.Errorf("seed %d: %d series are left after an idle hour", seed, v.series)
		}
	}
}

func TestAClockThatIsOffLosesNoCounts(t *testing.T) {
	var v View
	for _, off := range []time.Duration{0, 24 * time.Hour, -5 * time.Minute} {
		v.Apply(Report{Since: noon.Add(off), Entries: sample.Entries}, noon)
	}
	if got := v.All(noon).Minutes[Minutes-1].Events; got != 3*301 {
		t.Errorf("the present minute has %d events", got)
	}
}

func TestABusyHourTakesLittleMemory(t *testing.T) {
	const subscriptions, mostBytes = 5000, 650
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var v View
	before := heap()
	for minute := range 2 * Minutes {
		r := Report{Since: noon.Add(time.Duration(minute) * time.Minute)}
		for i := range subscriptions {
			r.Entries = append(r.Entries, Entry{Subscription{fmt.Sprint("subscriber-", i), 1}, acme, Counts{30, 30, 0, time.Second, 150 * time.Millisecond}, 0})
		}
		v.Apply(r, r.Since)
	}
	if each := (heap() - before) / subscriptions; each > mostBytes || v.series != subscriptions {
		t.Errorf("each of %d series takes %d bytes", v.series, each)
	} else {
		t.Logf("%d bytes each", each)
	}
}

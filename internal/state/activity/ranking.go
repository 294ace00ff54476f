package activity

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
	"time"
)

// Measure is what subscriptions can be ranked by.
type Measure int

// The measures. Delay is in milliseconds, and the others count the last hour.
const (
	Delay Measure = iota
	Failures
	Events
	measures
)

// Standing is a subscription's value by each measure.
type Standing struct {
	Subscription
	Values [measures]int64
}

// Ranking orders the subscriptions at one moment, so that a page of a list need not look at all. It never changes.
type Ranking struct {
	// standings is in the order of the subscriptions.
	standings []Standing
	// orders has the indexes of the standings with a value above zero, highest first.
	orders [measures][]int32
}

// Rank orders what the view has under any Access. Where a subscription is also among known, the higher value counts.
func (v *View) Rank(known []Standing, now time.Time) *Ranking {
	v.mu.Lock()
	v.expire(now)
	v.mu.Unlock()

	v.mu.RLock()
	all := append(make([]Standing, 0, len(known)+v.series), known...)
	for id, s := range v.byID {
		for ; s != nil; s = s.next {
			values := [measures]int64{Delay: s.owedAt(now.Unix()).Milliseconds(), Failures: s.failures, Events: s.events}
			all = append(all, Standing{Subscription{id, s.life}, values})
		}
	}
	v.mu.RUnlock()

	slices.SortFunc(all, func(a, b Standing) int { return a.compare(b.Subscription) })
	r := &Ranking{standings: all[:0]}
	for _, s := range all {
		if n := len(r.standings); n > 0 && r.standings[n-1].Subscription == s.Subscription {
			sum := &r.standings[n-1].Values
			sum[Delay], sum[Failures], sum[Events] = max(sum[Delay], s.Values[Delay]), sum[Failures]+s.Values[Failures], sum[Events]+s.Values[Events]
		} else {
			r.standings = append(r.standings, s)
		}
	}
	for by := range measures {
		for i := range r.standings {
			if r.standings[i].Values[by] > 0 {
				r.orders[by] = append(r.orders[by], int32(i))
			}
		}
		slices.SortFunc(r.orders[by], func(a, b int32) int {
			return cmp.Or(cmp.Compare(r.standings[b].Values[by], r.standings[a].Values[by]), cmp.Compare(a, b))
		})
	}
	return r
}

func (s Subscription) compare(other Subscription) int {
	return cmp.Or(strings.Compare(s.ID, other.ID), cmp.Compare(s.Life, other.Life))
}

// Len counts the subscriptions that were looked at.
func (r *Ranking) Len() int { return len(r.standings) }

// Value returns zero for a subscription that is not ranked.
func (r *Ranking) Value(of Subscription, by Measure) int64 {
	if i, found := slices.BinarySearchFunc(r.standings, of, Standing.compare); found {
		return r.standings[i].Values[by]
	}
	return 0
}

// After yields those with a value above zero that come after that value and id: highest first, and equal ones by their ids.
func (r *Ranking) After(by Measure, value int64, id string) iter.Seq2[Subscription, int64] {
	return func(yield func(Subscription, int64) bool) {
		order := r.orders[by]
		first := sort.Search(len(order), func(i int) bool {
			s := &r.standings[order[i]]
			return s.Values[by] < value || s.Values[by] == value && s.ID > id
		})
		for _, i := range order[first:] {
			if s := &r.standings[i]; !yield(s.Subscription, s.Values[by]) {
				return
			}
		}
	}
}

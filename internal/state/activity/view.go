package activity

import (
	"sync"
	"time"
	"unique"
)

// Beyond this many series, a new one counts only toward the sum of all. That bounds the view's memory.
const mostSeries = 250_000

// View is the last hour of all reports. The zero View is empty, and it is safe for concurrent use.
type View struct {
	mu     sync.RWMutex
	byID   map[string]*series
	series int
	all    series
	// latest is the newest minute that has been counted in, and first the oldest that is kept.
	latest, first minute
}

// Apply adds a report. One that comes late, or from a processor whose clock is off, counts in the nearest minute that
// keeps the order and is not in the future.
func (v *View) Apply(r Report, now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.expire(now)
	if r.Since.After(now) {
		r.Since = now
	}
	if minuteOf(r.Since) < v.first {
		return
	}
	v.latest = max(v.latest, minuteOf(r.Since))
	var sum Counts
	for i := range r.Entries {
		e := &r.Entries[i]
		sum.Add(e.Counts)
		if s := v.seriesOf(e); s != nil {
			s.setOwed(r.Run, e.Owed, r.Expires.Unix(), now.Unix())
			if e.Counts != (Counts{}) {
				s.add(v.latest, e.Counts)
			}
		}
	}
	v.all.add(v.latest, sum)
}

// seriesOf returns nil if there is no room for a new one.
func (v *View) seriesOf(e *Entry) *series {
	head := v.byID[e.ID]
	for s := head; s != nil; s = s.next {
		if s.life == e.Life && s.access.Value() == e.Access {
			return s
		}
	}
	if v.series == mostSeries {
		return nil
	}
	if v.byID == nil {
		v.byID = make(map[string]*series)
	}
	s := &series{life: e.Life, access: unique.Make(e.Access), next: head}
	v.byID[e.ID] = s
	v.series++
	return s
}

// expire drops the minutes that have left the hour, and the series that have no others.
func (v *View) expire(now time.Time) {
	first := firstMinute(now)
	if first <= v.first {
		return
	}
	v.first = first
	v.all.dropBefore(first)
	for id, head := range v.byID {
		was := head
		for link := &head; *link != nil; {
			s := *link
			if s.dropBefore(first); len(s.points) > 0 {
				link = &s.next
			} else {
				*link = s.next
				v.series--
			}
		}
		if head == nil {
			delete(v.byID, id)
		} else if head != was {
			v.byID[id] = head
		}
	}
}

func firstMinute(now time.Time) minute { return minuteOf(now) - Minutes + 1 }

// Hour is a sum of series. Its last minute is the present one.
type Hour struct {
	Minutes [Minutes]Counts
	// Owed is the age of the oldest event that is reported as owed.
	Owed time.Duration
}

// Start returns when a minute of the hour that ends now began.
func Start(now time.Time, index int) time.Time {
	return time.Unix(60*(int64(firstMinute(now))+int64(index)), 0).UTC()
}

// Sum adds the minutes up.
func (h *Hour) Sum() (sum Counts) {
	for _, c := range h.Minutes {
		sum.Add(c)
	}
	return sum
}

// Add takes in another subscription's hour.
func (h *Hour) Add(more *Hour) {
	for i, c := range more.Minutes {
		h.Minutes[i].Add(c)
	}
	h.Owed = max(h.Owed, more.Owed)
}

func (h *Hour) addSeries(s *series, now time.Time) {
	first := firstMinute(now)
	for m, c := range s.since(first) {
		h.Minutes[min(m-first, Minutes-1)].Add(c)
	}
	h.Owed = max(h.Owed, s.owedAt(now.Unix()))
}

// AddTo adds to h what was counted for the subscription under any Access that visible accepts.
func (v *View) AddTo(h *Hour, of Subscription, visible func(Access) bool, now time.Time) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for s := v.byID[of.ID]; s != nil; s = s.next {
		if s.life == of.Life && visible(s.access.Value()) {
			h.addSeries(s, now)
		}
	}
}

// All sums everything up, also what was counted for subscriptions that have been deleted since. Owed is left zero.
func (v *View) All(now time.Time) *Hour {
	v.mu.RLock()
	defer v.mu.RUnlock()
	h := new(Hour)
	h.addSeries(&v.all, now)
	return h
}

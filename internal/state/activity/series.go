package activity

import (
	"iter"
	"slices"
	"time"
	"unique"
)

// Minutes is how far back a view reaches, the present minute included.
const Minutes = 60

// minute counts from the Unix epoch.
type minute int32

func minuteOf(t time.Time) minute { return minute(t.Unix() / 60) }

// series is one subscription's hour under one Access. There may be one for each of 100,000 subscriptions, so a minute
// takes about six bytes, and none if nothing happened.
type series struct {
	life   int64
	access unique.Handle[Access]
	// next has the same id.
	next *series
	// points has the minutes in order. The last is latest, and begins at lastAt.
	points []byte
	latest minute
	lastAt int32
	// events and failures are the sums over points.
	events, failures int64
	owed             *owing
}

// owing is what one run has last found owed.
type owing struct {
	run     uint64
	age     time.Duration
	expires int64
	next    *owing
}

// A point's first byte has the low bits of its minute, and says which of the counts do not follow from the requests.
const (
	minuteBits  = 1<<6 - 1
	hasFailures = 1 << 6
	hasEvents   = 1 << 7
)

func appendPoint(b []byte, m minute, c Counts) []byte {
	at := len(b)
	b = appendNumbers(append(b, byte(m&minuteBits)), c.Requests, int64(c.Reply/replyUnit), c.Delay.Milliseconds())
	if c.Failures != 0 {
		b[at] |= hasFailures
		b = appendNumbers(b, c.Failures)
	}
	if c.Events != c.Requests-c.Failures {
		b[at] |= hasEvents
		b = appendNumbers(b, c.Events)
	}
	return b
}

func (s *series) point(b []byte) (m minute, c Counts, rest []byte) {
	in := readerOf(b[1:])
	c.Requests, c.Reply, c.Delay = in.number(), in.duration(replyUnit), in.duration(time.Millisecond)
	if b[0]&hasFailures != 0 {
		c.Failures = in.number()
	}
	if c.Events = c.Requests - c.Failures; b[0]&hasEvents != 0 {
		c.Events = in.number()
	}
	return s.latest - (s.latest-minute(b[0]))&minuteBits, c, in.Rest
}

// since yields the points from that minute on.
func (s *series) since(first minute) iter.Seq2[minute, Counts] {
	return func(yield func(minute, Counts) bool) {
		for b := s.points; len(b) > 0; {
			m, c, rest := s.point(b)
			if b = rest; m >= first && !yield(m, c) {
				return
			}
		}
	}
}

// add takes counts of a minute that is not before the latest, and within Minutes of the first.
func (s *series) add(m minute, c Counts) {
	s.events, s.failures = s.events+c.Events, s.failures+c.Failures
	if len(s.points) > 0 && s.latest == m {
		_, before, _ := s.point(s.points[s.lastAt:])
		c.Add(before)
		s.points = s.points[:s.lastAt]
	}
	var room [48]byte
	point := appendPoint(room[:0], m, c)
	// Doubling, as append does, would waste a third of the view's memory.
	if need := len(s.points) + len(point); need > cap(s.points) {
		s.points = append(slices.Grow([]byte(nil), need+need/8), s.points...)
	}
	s.points, s.latest, s.lastAt = append(s.points, point...), m, int32(len(s.points))
}

// dropBefore forgets the earlier minutes.
func (s *series) dropBefore(first minute) {
	kept := s.points
	for len(kept) > 0 {
		m, c, rest := s.point(kept)
		if m >= first {
			break
		}
		kept, s.events, s.failures = rest, s.events-c.Events, s.failures-c.Failures
	}
	if dropped := len(s.points) - len(kept); dropped > 0 {
		s.points, s.lastAt = s.points[:copy(s.points, kept)], s.lastAt-int32(dropped)
	}
}

// setOwed replaces what the run has said, and forgets what has expired.
func (s *series) setOwed(run uint64, age time.Duration, expires, now int64) {
	for link := &s.owed; *link != nil; {
		if o := *link; o.run == run || o.expires <= now {
			*link = o.next
		} else {
			link = &o.next
		}
	}
	if age > 0 && expires > now {
		s.owed = &owing{run, age, expires, s.owed}
	}
}

func (s *series) owedAt(now int64) (age time.Duration) {
	for o := s.owed; o != nil; o = o.next {
		if o.expires > now {
			age = max(age, o.age)
		}
	}
	return age
}

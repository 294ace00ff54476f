// Package partition decides everything about one events partition: which lane gets which event,
// what is sent when, what is read again, and what may be checkpointed and committed.
// It has no goroutine, clock or I/O: a loop drives it and carries out its effects.
package partition

import (
	"math"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
)

// Effects is the world outside a Machine. No method may call back into it.
type Effects interface {
	// Send starts a request, whose outcome must reach Finish. It reports whether the request must wait
	// until the subscription has answered another, so that more of them would only take memory.
	Send(outbound.Request, *table.Route) (deferred bool)
	// Withdraw ends a request that has not started, and Cut any request. The outcome still comes.
	Withdraw(token uint64)
	Cut(token uint64)
	// Written reports whether the request has let go of its events.
	Written(token uint64) bool
	// DeadLetter copies the letter, which must be durable before a later checkpoint is written.
	// It must not block, and reports false if it has no room.
	DeadLetter(outbound.DeadLetter) bool
	// Sampled returns where the partition ended just before that subscription record was written,
	// if that is known. It must not block.
	Sampled(revision int64) (offset int64, known bool)
	// LookUp asks for an offset, which must reach Started. It must not block.
	LookUp(Lookup)
	// Wake asks for a Tick. Unlike the others, any goroutine may call it. It must not block.
	Wake()
}

// Config holds a Machine's settings.
type Config struct {
	Topic string
	// Notices says that the topic holds notices, for which there are other subscriptions.
	Notices bool
	Policy  lane.Policy
	Decoder event.Decoder
	// Pacer is the processor's. The machine is a member from New until Drain.
	Pacer *pacing.Pacer
	// BufferBytes is this partition's share of the buffer until SetBuffer is called.
	BufferBytes int64
}

// Counts is what has happened since the last TakeCounts. A record that is read again counts once.
type Counts struct{ Read, Matched, Skipped, Gaps int }

func (c *Counts) add(skipped, matched bool) {
	c.Read++
	if skipped {
		c.Skipped++
	} else if matched {
		c.Matched++
	}
}

// Machine is not safe for concurrent use.
type Machine struct {
	cfg     Config
	effects Effects
	table   table.Part
	feed    *table.Feed
	matcher *filter.Matcher
	// among has the epochs that the present scan serves, if they are few, so that a replay pays for no other filter.
	among []int64
	// base holds the fields that carry over from one checkpoint to the next.
	base checkpoint.Checkpoint
	// indexed is how many subscriptions the table had in its index.
	indexed int

	head      cursor
	catchUp   catchUp
	gathering gathering
	buffer    buffer
	shaping   shaping

	// lanes has a lane, by epoch, for each subscription that is neither parked nor simply at the head
	// with nothing owed. mostLanes is the most that the map has held.
	lanes     map[int64]*trackedLane
	mostLanes int
	parked    parked
	touched   []*trackedLane
	timers    timers
	holding   laneSet
	loading   loadingLanes
	reloads   []*trackedLane
	unstarted map[Lookup][]*trackedLane
	behind    int
	calls     calls

	requests  map[uint64]openRequest
	lastToken uint64
	prefilter filter.Prefilter

	counts   Counts
	windDown windDown
	// draining is set for good once the partition is being handed over.
	draining bool
	changed  bool
	urgent   bool
}

// New returns a machine that goes on from the checkpoint.
// The table must have been read to its end after the checkpoint was.
func New(cfg Config, t *table.Table, from *checkpoint.Checkpoint, effects Effects, now time.Time) *Machine {
	m := &Machine{
		cfg: cfg, effects: effects, table: t.Part(cfg.Notices), base: *from, changed: true,
		lanes: make(map[int64]*trackedLane), unstarted: make(map[Lookup][]*trackedLane), requests: make(map[uint64]openRequest),
		holding: laneSet{index: func(l *trackedLane) *int32 { return &l.holdingAt }},
		loading: loadingLanes{laneSet: laneSet{index: func(l *trackedLane) *int32 { return &l.loadingAt }}},
	}
	m.base.Entries, m.base.Parked = nil, nil
	m.RecallSeen(from)
	cfg.Pacer.Join(cfg.Notices)
	m.head.Next, m.buffer.limit = from.Served, cfg.BufferBytes
	m.table.Read(func(v table.View) {
		m.feed, m.matcher = v.NewFeed(), v.NewMatcher()
		atHead := func(route *table.Route) bool { return route.Mode == table.Sending && m.implied(from.Find(route.Epoch)) }
		for _, route := range sortedRoutes(v, atHead) {
			m.admit(route, from.Find(route.Epoch))
		}
		m.follow(v)
	})
	m.settle(lane.At(now))
	return m
}

// Tick applies the table's changes and does what has fallen due. busy says that the CPU is the
// bottleneck, so that a full buffer is not blamed on a subscriber.
func (m *Machine) Tick(now time.Time, busy bool) {
	at := lane.At(now)
	m.table.Read(m.follow)
	m.touchCalled()
	m.sweepLoading(at)
	for len(m.timers) > 0 && m.timers[0].wake <= at {
		l := m.timers[0]
		m.timers.set(l, 0)
		m.touch(l)
	}
	m.settle(at)
	m.relieve(at, busy)
}

// Wake returns when Tick is next needed, if nothing else happens; or the zero time.
func (m *Machine) Wake() time.Time {
	wake := m.loading.wake()
	if len(m.timers) > 0 {
		wake = wake.Sooner(m.timers[0].wake)
	}
	if m.underPressure() {
		wake = wake.Sooner(max(m.buffer.relievedAt.Add(m.reliefInterval()), 1))
	}
	return wake.Time()
}

// Head is the next offset that the head reader needs.
func (m *Machine) Head() int64 { return m.head.Next }

// Lanes counts the subscriptions that have something pending.
func (m *Machine) Lanes() int { return len(m.lanes) }

// Behind counts the lanes of active subscriptions that the head reader does not serve.
func (m *Machine) Behind() int { return m.behind }

// TakeCounts returns the counts and starts them anew.
func (m *Machine) TakeCounts() Counts {
	counts := m.counts
	m.counts = Counts{}
	return counts
}

// Lookup is a place in the log that only Kafka can turn into an offset: a time in Unix
// milliseconds, or Earliest.
type Lookup int64

// Earliest is the log's start.
const Earliest Lookup = -1

// lookupFor places a start by time alone.
func (m *Machine) lookupFor(start *statusrecord.Start) Lookup {
	const (
		// Brokers' clocks differ a little, and an event too many is better than one too few.
		allowance = 500 * time.Millisecond
		// Subscriptions made at about the same time share a look-up.
		grain = 250 * time.Millisecond
	)
	switch {
	case start.Kind == statusrecord.StartAtTime:
		return Lookup(max(start.At.UnixMilli(), 0))
	case start.Kind == statusrecord.StartEarliest || !m.existedAt(start):
		return Earliest
	}
	return Lookup(max(start.At.Add(-allowance).Truncate(grain).UnixMilli(), 0))
}

// existedAt reports whether the partition is older than the start. A provisional start assumes so of every partition.
func (m *Machine) existedAt(start *statusrecord.Start) bool {
	return start.Partitions == math.MaxInt32 || start.Had(m.base.AddedTopic, m.base.Partition)
}

package partition

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

const (
	// A lane with less than this to read starts at once.
	longReplayBytes = 2 << 20
	// Lanes that come within this time of the first start with it.
	leaveTogetherFor = 10 * time.Millisecond
	firstGap         = time.Second
	longestGap       = 4 * time.Second
)

// gathering spaces the starts of long replays. Subscribers that recover one after another would each
// read the whole backlog, since each is done before the next begins. The first starts at once, and those
// that follow wait a little, longer while they keep coming, and then share one reading.
type gathering struct {
	startedAt lane.Time
	gap       time.Duration
	// recordBytes is the usual size of a record.
	recordBytes int64
}

// gatherUntil returns when the lane may start reading, or zero if it may now.
// A retry does not wait, and neither does a replay that has begun.
func (m *Machine) gatherUntil(l *trackedLane, now lane.Time) lane.Time {
	g := &m.gathering
	if l.replaying || l.Loading() || !m.farBehind(l.Scan()) {
		return 0
	}
	switch since := time.Duration(now - g.startedAt); {
	case since < 0 || since >= g.gap+longestGap:
		g.startedAt, g.gap = now, firstGap
	case since >= g.gap:
		g.startedAt, g.gap = now, min(2*g.gap, longestGap)
	case since > leaveTogetherFor:
		return g.startedAt.Add(g.gap)
	}
	l.replaying = true
	return 0
}

func (m *Machine) farBehind(offset int64) bool {
	return (m.head.Next-offset)*m.gathering.recordBytes >= longReplayBytes
}

// ReplaysBesideOthers reports whether reading behind from the offset is for a long replay and not for a retry,
// while other subscriptions are at the head and could be delayed by it.
func (m *Machine) ReplaysBesideOthers(offset int64) bool {
	at, _ := m.catchUp.search(offset)
	if at == len(m.catchUp.cursors) || m.behind >= m.indexed {
		return false
	}
	c := m.catchUp.cursors[at]
	candidates := m.loading.lanes
	if len(c.members.lanes) < len(candidates) {
		candidates = c.members.lanes
	}
	return m.farBehind(c.Next) && !slices.ContainsFunc(candidates, func(l *trackedLane) bool { return l.listed == c && l.loadingAt != 0 })
}

func (g *gathering) noteRecord(bytes int) { g.recordBytes += (int64(bytes) - g.recordBytes) / 4 }

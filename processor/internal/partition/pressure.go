package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

const (
	relieveEvery = 10 * time.Millisecond
	// patience is the longest that a reader waits for subscribers while others could use it.
	patience = 100 * time.Millisecond
	// overdueAfter is when an open request is taken to hang.
	overdueAfter = time.Second
)

func (m *Machine) pressed() bool {
	b := &m.buffer
	return !m.draining && (b.head.shut || b.catchUp.shut || len(m.reloads) > 0 || m.overfull())
}

// overfull is for a share that has shrunk, which no reader may come by to notice.
func (m *Machine) overfull() bool { return m.buffer.head.Used+m.buffer.catchUp.Used > m.buffer.limit }

// relieve makes room in a full buffer. A reader waits for as long as that holds nobody back.
// Past that, the lanes with the largest backlog give it up and read it again later.
func (m *Machine) relieve(now lane.Time, busy bool) {
	b := &m.buffer
	elapsed := time.Duration(now - b.relievedAt)
	if !m.pressed() || (elapsed >= 0 && elapsed < relieveEvery && len(m.flights) > 0) {
		return
	}
	b.relievedAt = now
	// A long time since the last call was not spent waiting.
	elapsed = min(max(elapsed, 0), 2*relieveEvery)

	if m.overfull() {
		b.head.close(now)
		b.catchUp.close(now)
	}
	crowd := m.shedUnwanted(now)
	if !b.head.opens(b.headRoom()) {
		nobodyWaits := crowd.atHead+m.behind >= m.indexed && !crowd.slow
		m.makeRoom(&b.head, b.headRoom(), crowd, b.head.draining(busy, now) || nobodyWaits, elapsed, now)
	}
	if !b.catchUp.opens(b.catchUpRoom()) {
		readers := 0
		for _, c := range m.catchUp.cursors {
			readers += len(c.members.slots)
		}
		nobodyWaits := crowd.catchingUp >= readers && !m.overfull()
		m.makeRoom(&b.catchUp, b.catchUpRoom(), crowd, b.catchUp.draining(busy, now) || nobodyWaits, elapsed, now)
	}
	changed := m.changed
	for _, s := range m.holding.slots {
		m.touch(s)
	}
	m.settle(now)
	m.changed = changed
}

// draining reports whether it is the computer that keeps the gate shut. The computer may be busy
// with other partitions, so a gate that stays shut for long is held by a subscriber all the same.
func (g *gate) draining(busy bool, now lane.Time) bool {
	return busy && now < g.shutAt.Add(overdueAfter)
}

// crowd describes the lanes that hold events.
type crowd struct {
	// atHead and catchingUp count those that have a backlog, and so do not miss their reader.
	atHead, catchingUp int
	// slow means that one at the head does not answer promptly.
	slow bool
	// moving means that one has a request open that should end soon.
	moving bool
}

// shedUnwanted drops what is of no use for now: bodies that have been sent, batches whose retry is
// still to come, and the backlog behind a request or a challenge that hangs.
func (m *Machine) shedUnwanted(now lane.Time) crowd {
	var c crowd
	written := m.effects.Written
	for _, s := range m.holding.slots {
		var age time.Duration
		for b := range s.Open {
			age = max(age, time.Duration(now-b.Opened()), 1)
		}
		s.Unload(now, written)
		if age > overdueAfter || s.CollectingSince(now.Add(-overdueAfter)) {
			s.Trim(0)
		}
		c.moving = c.moving || (age > 0 && age <= overdueAfter && s.Holds())
		switch {
		case s.Backlog() == 0 || s.Cursor() == nil:
		case s.listed == &m.head:
			c.atHead++
			c.slow = c.slow || s.slow || age > patience
		default:
			c.catchingUp++
		}
	}
	return c
}

func (m *Machine) makeRoom(g *gate, room int64, c crowd, excused bool, elapsed time.Duration, now lane.Time) {
	if excused {
		g.waited = max(g.waited-elapsed, 0)
	} else {
		g.waited += elapsed
	}
	if !c.moving || g.waited > patience/2 {
		// Short batches that wait to fill would never get their events.
		for _, s := range m.holding.slots {
			if s.WaitsIn(&g.Pool) {
				m.send(s, now, true)
			}
		}
	}
	if g.waited > patience {
		m.evict(&g.Pool, room-room/4, now)
		g.waited = 0
	}
}

// evict halves the largest backlogs until the pool is down to the target.
func (m *Machine) evict(pool *lane.Pool, target int64, now lane.Time) {
	var keep int64
	for _, s := range m.holding.slots {
		if s.WaitsIn(pool) {
			keep = max(keep, s.Backlog())
		}
	}
	for pool.Used > target && keep > 0 {
		if keep /= 2; keep < lane.SmallestQuota {
			keep = 0
		}
		for _, s := range m.holding.slots {
			if s.WaitsIn(pool) {
				s.Trim(keep)
			}
		}
	}
	// What is left is in requests that cannot even be written. Sent again, they use the reserve.
	for _, s := range m.holding.slots {
		for b := range s.Open {
			if pool.Used > target && b.Crowds(pool) && now > b.Opened().Add(overdueAfter) {
				b.Evict()
				m.effects.Cut(b.Token)
			}
		}
	}
}

package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

const (
	relieveEvery = 10 * time.Millisecond
	// maxReaderWait is the longest that a reader waits for subscribers while others could use it.
	maxReaderWait = 100 * time.Millisecond
	// overdueAfter is when an open request is taken to hang.
	overdueAfter = time.Second
)

func (m *Machine) underPressure() bool {
	b := &m.buffer
	// A retry beyond the reserve is on loan, and other partitions may wait for that.
	return !m.draining && (b.head.full || b.catchUp.full || len(m.reloads) > 0 || m.overfull() || b.reloads.Used > b.limit/2)
}

// overfull notices that the partition's share has shrunk below what it holds, even while no reader runs.
func (m *Machine) overfull() bool { return m.buffer.head.Used+m.buffer.catchUp.Used > m.buffer.limit }

// reliefInterval grows with the lanes that a relief visits, but only to what a reader may wait.
func (m *Machine) reliefInterval() time.Duration {
	longest := maxReaderWait
	if m.buffer.busy {
		longest = overdueAfter
	}
	return min(max(relieveEvery, sweepRest(len(m.holding.lanes))), longest)
}

// relieve makes room in a full buffer. A reader waits as long as its waiting delays no other lane.
// After that, the lanes with the largest backlog drop it and read it again later.
func (m *Machine) relieve(now lane.Time, busy bool) {
	b := &m.buffer
	b.busy = busy
	elapsed, interval := time.Duration(now-b.relievedAt), m.reliefInterval()
	atOnce := len(m.requests) == 0 && interval == relieveEvery
	if !m.underPressure() || (elapsed >= 0 && elapsed < interval && !atOnce) {
		return
	}
	b.relievedAt = now
	// A long time since the last call was not spent waiting.
	elapsed = min(max(elapsed, 0), interval+relieveEvery)

	if m.overfull() {
		b.head.markFull(now)
		b.catchUp.markFull(now)
	}
	held := m.shedUnwanted(now)
	if !b.head.hasRoom(b.headRoom()) {
		nobodyWaits := held.atHead+m.behind >= m.indexed && !held.slow
		b.head.workingOff = nobodyWaits && held.moving
		m.makeRoom(&b.head, b.headRoom(), held, b.head.cpuBound(busy, now) || nobodyWaits, elapsed, now)
	}
	if !b.catchUp.hasRoom(b.catchUpRoom()) {
		readers := 0
		for _, c := range m.catchUp.cursors {
			readers += len(c.members.lanes)
		}
		nobodyWaits := held.catchingUp >= readers && !m.overfull()
		m.makeRoom(&b.catchUp, b.catchUpRoom(), held, b.catchUp.cpuBound(busy, now) || nobodyWaits, elapsed, now)
	}
	changed := m.changed
	for _, l := range m.holding.lanes {
		m.touch(l)
	}
	m.settle(now)
	m.changed = changed
}

// cpuBound reports whether the pool is full because the CPU is busy. Other partitions may be what keeps
// the CPU busy, so a pool that stays full for long is blamed on its subscribers anyway.
func (p *readerPool) cpuBound(busy bool, now lane.Time) bool {
	return busy && now < p.fullAt.Add(overdueAfter)
}

// holders describes the lanes that hold events.
type holders struct {
	// atHead and catchingUp count those that have a backlog, and so lose nothing while their reader waits.
	atHead, catchingUp int
	// slow means that one at the head does not answer promptly, or has to wait for its turns.
	slow bool
	// moving means that one has a request open that should end soon.
	moving bool
}

// shedUnwanted drops what is of no use for now: bodies that have been sent, batches whose retry is
// still to come, what waits long for its turn, and the backlog behind a request or a challenge that hangs.
func (m *Machine) shedUnwanted(now lane.Time) holders {
	var c holders
	written := m.effects.Written
	for _, l := range m.holding.lanes {
		var age time.Duration
		for b := range l.Open {
			age = max(age, time.Duration(now-b.Opened()), 1)
		}
		l.Unload(now, written)
		l.restIfFar(now)
		if age > overdueAfter || l.CollectingSince(now.Add(-overdueAfter)) {
			l.Trim(0)
		}
		c.moving = c.moving || (age > 0 && age <= overdueAfter && l.Holds())
		switch {
		case l.Backlog() == 0 || l.Cursor() == nil:
		case l.listed == &m.head:
			c.atHead++
			c.slow = c.slow || l.slow || age > maxReaderWait || l.paced()
		case !l.paced():
			// A paced lane is better trimmed, or it would keep the pool full for as long as its backlog lasts.
			c.catchingUp++
		}
	}
	return c
}

func (m *Machine) makeRoom(p *readerPool, room int64, c holders, harmless bool, elapsed time.Duration, now lane.Time) {
	// After a long interval, the pool may have been full for only the end of it.
	elapsed = min(elapsed, max(time.Duration(now-p.fullAt), 2*relieveEvery))
	if harmless {
		p.waited = max(p.waited-elapsed, 0)
	} else {
		p.waited += elapsed
	}
	if !c.moving || p.waited > maxReaderWait/2 {
		// Short batches that wait to fill would never get their events.
		for _, l := range m.holding.lanes {
			if l.WaitsIn(&p.Pool) {
				m.send(l, now, true)
			}
		}
	}
	if p.waited > maxReaderWait {
		m.evict(&p.Pool, room-room/4, now)
		p.waited = 0
	}
}

// evict halves the largest backlogs until the pool is down to the target.
func (m *Machine) evict(pool *lane.Pool, target int64, now lane.Time) {
	var keep int64
	for _, l := range m.holding.lanes {
		if l.WaitsIn(pool) {
			keep = max(keep, l.Backlog())
		}
	}
	for pool.Used > target && keep > 0 {
		if keep /= 2; keep < lane.SmallestQuota {
			keep = 0
		}
		for _, l := range m.holding.lanes {
			if l.WaitsIn(pool) {
				l.Trim(keep)
			}
		}
	}
	// What is left is in requests that cannot even be written. When they are sent again, they use the reserve for reloads.
	for _, l := range m.holding.lanes {
		for b := range l.Open {
			if pool.Used > target && b.Occupies(pool) && now > b.Opened().Add(overdueAfter) {
				b.Evict()
				m.effects.Cut(b.Token)
			}
		}
	}
}

package partition

import (
	"time"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// buffer divides a partition's memory among three uses. Each has a part that the others cannot
// take, so lanes that are behind never stop the head, nor failing lanes those that are catching up.
type buffer struct {
	limit         int64
	head, catchUp readerPool
	// reloads is reserved for batches that are read again for a retry.
	reloads    lane.Pool
	relievedAt lane.Time
	// busy is what the last Tick was told of the CPU.
	busy bool

	// What does not fit its part needs a loan from the processor's pool. Both last until the next SetBuffer.
	largeEvent, largeRetry int64
	grant                  bufferpool.Grant
}

// readerPool is one reader's part of the buffer. The reader waits while it is full.
type readerPool struct {
	lane.Pool
	full   bool
	fullAt lane.Time
	// waited is how long the reader has lately been kept waiting by subscribers.
	waited time.Duration
	// workingOff means that it is full only of backlogs which are being delivered, and keep no other lane waiting.
	workingOff bool
	// refused is why the reader's last records were not taken.
	refused stall.Reason
	// large is the last selected event that had to wait for a loan. It is not matched again meanwhile.
	large struct{ offset, size int64 }
	// admitted is the size that admitEvent last allowed.
	admitted int64
}

func (p *readerPool) markFull(now lane.Time) {
	if !p.full {
		p.full, p.fullAt = true, now
	}
}

// hasRoom stays false until an eighth is free, so that a reader does not wake for every event that leaves.
func (p *readerPool) hasRoom(room int64) bool {
	if p.Used <= room/2 {
		p.waited = 0
	}
	p.full = p.full && p.Used > room-room/8
	return !p.full
}

func (b *buffer) headClaim() int64    { return max(b.head.Used, b.limit/4) }
func (b *buffer) catchUpClaim() int64 { return max(b.catchUp.Used, b.limit/8) }
func (b *buffer) reloadsClaim() int64 { return max(b.reloads.Used, b.limit/8) }

func (b *buffer) headRoom() int64 {
	return max(b.limit-b.catchUpClaim()-b.reloadsClaim(), b.limit/4, 1)
}

func (b *buffer) catchUpRoom() int64 {
	return max(b.limit-b.headClaim()-b.reloadsClaim(), b.limit/8, 1)
}

func (b *buffer) reloadsRoom() int64 { return min(b.limit-b.headClaim()-b.catchUpClaim(), b.limit/2) }

func (m *Machine) poolOf(c *cursor) (*readerPool, int64) {
	if c == &m.head {
		return &m.buffer.head, m.buffer.headRoom()
	}
	return &m.buffer.catchUp, m.buffer.catchUpRoom()
}

// admitEvent reports whether the pool may take an event of that size. A small one may pass its room.
func (b *buffer) admitEvent(p *readerPool, room, size int64) bool {
	switch {
	case size <= room/8 || p.Used+size <= room:
	case b.grant.LargeEvent:
		b.grant.LargeEvent = false
	default:
		b.largeEvent = max(b.largeEvent, size)
		return false
	}
	p.admitted = size
	return true
}

// admitRetry reports whether the reserve may take a batch of that weight. One that is larger than the whole reserve goes alone.
func (b *buffer) admitRetry(weight int64) bool {
	switch {
	case b.reloads.Used+weight <= b.reloadsRoom():
	case b.reloads.Used > 0:
		return false
	case b.grant.LargeRetry:
		b.grant.LargeRetry = false
	default:
		b.largeRetry = weight
		return false
	}
	return true
}

// Demand says what the partition holds and needs, as of the reading since the last SetBuffer.
func (m *Machine) Demand() bufferpool.Demand {
	b := &m.buffer
	d := bufferpool.Demand{
		Want:   2 * (m.Buffered() + b.largeEvent + b.largeRetry),
		Events: b.head.Used + b.catchUp.Used, Retries: b.reloads.Used, LargeEvent: b.largeEvent, LargeRetry: b.largeRetry,
	}
	if m.underPressure() {
		d.Want = max(d.Want, 2*b.limit)
	}
	return d
}

// SetBuffer gives the machine the answer to its Demand.
func (m *Machine) SetBuffer(grant bufferpool.Grant) {
	b := &m.buffer
	b.limit, b.grant, b.largeEvent, b.largeRetry = grant.Bytes, grant, 0, 0
}

// Buffered is the memory that events take now.
func (m *Machine) Buffered() int64 {
	return m.buffer.head.Used + m.buffer.catchUp.Used + m.buffer.reloads.Used
}

// admitReloads lets waiting lanes read their batch again, in turn, and reports whether any did.
func (m *Machine) admitReloads(now lane.Time) bool {
	admitted := false
	for len(m.reloads) > 0 && !m.draining {
		l := m.reloads[0]
		if b := l.NeedsReload(now); b != nil {
			if !m.buffer.admitRetry(b.Weight()) {
				break
			}
			l.Reload(b, &m.buffer.reloads)
			m.touch(l)
			admitted = true
		}
		l.queued, m.reloads[0] = false, nil
		m.reloads = m.reloads[1:]
	}
	return admitted
}

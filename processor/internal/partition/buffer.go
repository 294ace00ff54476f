package partition

import (
	"time"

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
}

// readerPool is one reader's part of the buffer. The reader waits while it is full.
type readerPool struct {
	lane.Pool
	full   bool
	fullAt lane.Time
	// waited is how long the reader has lately been kept waiting by subscribers.
	waited time.Duration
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

// SetBuffer changes the partition's share of the buffer.
func (m *Machine) SetBuffer(bytes int64) { m.buffer.limit = bytes }

// Buffered is the memory that events take now.
func (m *Machine) Buffered() int64 {
	return m.buffer.head.Used + m.buffer.catchUp.Used + m.buffer.reloads.Used
}

// admitReloads lets waiting lanes read their batch again, in turn, and reports whether any did.
// A batch larger than the whole reserve goes alone.
func (m *Machine) admitReloads(now lane.Time) bool {
	admitted := false
	for len(m.reloads) > 0 && !m.draining {
		l, reserve := m.reloads[0], &m.buffer.reloads
		if b := l.NeedsReload(now); b != nil {
			if reserve.Used > 0 && reserve.Used+b.Weight() > m.buffer.reloadsRoom() {
				break
			}
			l.Reload(b, reserve)
			m.touch(l)
			admitted = true
		}
		l.queued, m.reloads[0] = false, nil
		m.reloads = m.reloads[1:]
	}
	return admitted
}

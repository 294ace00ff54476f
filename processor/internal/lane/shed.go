package lane

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/table"
)

// SmallestQuota is the least that a slow lane may gather.
const SmallestQuota = 4 << 10

// Holds reports whether the lane has any event in memory.
func (l *Lane) Holds() bool {
	return !l.waiting.empty() || slices.ContainsFunc(l.batches, func(b *Batch) bool { return b.state == loaded })
}

// Backlog is the weight of the events that are in no batch yet.
func (l *Lane) Backlog() int64 { return l.waiting.weight }

// CollectingSince reports whether the lane may not send, and has held an event since before then.
func (l *Lane) CollectingSince(then Time) bool {
	return l.route.Mode == table.Collecting && !l.waiting.empty() && l.waiting.blocks[0].read < then
}

// WaitsIn reports whether the lane's backlog begins or ends in the pool.
func (l *Lane) WaitsIn(p *Pool) bool { return beginOrEndIn(l.waiting.blocks, p) }

func beginOrEndIn(blocks []*block, p *Pool) bool {
	n := len(blocks)
	return n > 0 && (blocks[0].pool == p || blocks[n-1].pool == p)
}

// Trim drops the newest waiting events until the rest weigh at most keep, which becomes the lane's quota.
func (l *Lane) Trim(keep int64) {
	if l.waiting.weight <= keep {
		return
	}
	kept := 0
	for room := keep; l.route.Mode == table.Sending && l.waiting.blocks[kept].weight <= room; kept++ {
		room -= l.waiting.blocks[kept].weight
	}
	if kept == 0 {
		l.dropWaiting()
	} else {
		l.dropWaitingFrom(kept)
	}
	l.quota, l.refilledAt = max(keep, SmallestQuota), 0
	l.trimmed = slices.ContainsFunc(l.batches, func(b *Batch) bool { return b.opened != 0 })
}

// Unload drops the events of the batches that wait for a later attempt or behind another half, and of the
// open ones whose request has let go of them.
func (l *Lane) Unload(now Time, written func(token uint64) bool) {
	for i, b := range l.batches {
		if b.state != loaded {
			continue
		}
		if b.opened != 0 && written(b.Token) || b.opened == 0 && (b.dueAt() > now || i >= l.route.Window || !l.sends()) {
			b.unload()
		}
	}
}

// Rest drops all events that are in no request, and reads none until then. After that the lane gathers
// about one batch at a time. It reports false, and does nothing, while a batch is being read again.
func (l *Lane) Rest(until Time) bool {
	if l.Loading() || l.Rests() {
		return false
	}
	var batch int64
	for _, k := range l.waiting.blocks[:l.waiting.batchLength(&l.route.Limits)] {
		batch += k.weight
	}
	if l.waiting.several {
		l.quota, l.refilledAt = max(batch+batch/4, SmallestQuota), 0
	}
	l.dropWaiting()
	for _, b := range l.batches {
		if b.waits() {
			b.unload()
		}
	}
	l.restsUntil = until
	return true
}

// Rests reports whether the lane is in a Rest.
func (l *Lane) Rests() bool { return l.restsUntil != 0 }

// EndRest ends a Rest whose time is up.
func (l *Lane) EndRest(now Time) {
	if l.restsUntil <= now {
		l.restsUntil = 0
	}
}

// CancelRest ends a Rest, if there is one, before its time.
func (l *Lane) CancelRest() { l.restsUntil = 0 }

// Occupies reports whether the batch keeps events in the pool.
func (b *Batch) Occupies(p *Pool) bool { return b.reserve == nil && beginOrEndIn(b.blocks, p) }

package partition

import (
	"maps"
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// parked holds the positions of the dormant subscriptions, which have no lane. Its list never changes
// once it is made, so a snapshot can share it, and costs nothing for a subscription that stays dormant.
type parked struct {
	list []checkpoint.Parked
	// changes is what the next list will differ by. An offset of checkpoint.Unstarted stands for a removal.
	changes map[int64]checkpoint.Parked
}

func (m *Machine) park(epoch int64, e checkpoint.Entry) {
	p := checkpoint.Parked{Epoch: epoch, Offset: e.Offset}
	if e.Trouble != nil {
		p.Revision, p.Trouble = e.Revision, e.Trouble
	}
	m.parked.change(p)
	m.changed = true
}

func (ps *parked) change(p checkpoint.Parked) {
	if ps.changes == nil {
		ps.changes = make(map[int64]checkpoint.Parked)
	}
	ps.changes[p.Epoch] = p
}

// take removes a subscription that is parked, and returns its entry.
func (ps *parked) take(epoch int64) checkpoint.Entry {
	p, changed := ps.changes[epoch]
	if !changed {
		at, _ := checkpoint.FindParked(ps.list, epoch)
		p = ps.list[at]
	}
	ps.change(checkpoint.Parked{Epoch: epoch, Offset: checkpoint.Unstarted})
	return p.Entry()
}

// sorted returns the list, which must not be changed.
func (ps *parked) sorted() []checkpoint.Parked {
	if len(ps.changes) == 0 {
		return ps.list
	}
	old, merged := ps.list, make([]checkpoint.Parked, 0, len(ps.list)+len(ps.changes))
	for _, epoch := range slices.Sorted(maps.Keys(ps.changes)) {
		at, replaced := checkpoint.FindParked(old, epoch)
		merged = append(merged, old[:at]...)
		if old = old[at:]; replaced {
			old = old[1:]
		}
		if p := ps.changes[epoch]; p.Offset != checkpoint.Unstarted {
			merged = append(merged, p)
		}
	}
	if merged = append(merged, old...); len(merged) < cap(merged)/2 {
		merged = append([]checkpoint.Parked(nil), merged...)
	}
	*ps = parked{list: merged}
	return merged
}

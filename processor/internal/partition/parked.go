package partition

import (
	"maps"
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// parked holds the positions of the dormant and stopped subscriptions that have no lane. Its list never changes
// once it is made, so a snapshot can share it, and costs nothing for a subscription that stays parked.
type parked struct {
	list []checkpoint.Parked
	// changes is what the next list will differ by. An offset of checkpoint.Unstarted stands for a removal.
	changes map[int64]checkpoint.Parked
	// stopped counts by offset those that still hold back the commit.
	stopped map[int64]stoppedAt
	// late has a time of its own for each epoch that stopped where others were waiting already.
	late map[int64]lane.Time
}

type stoppedAt struct {
	count int
	// since is when Waits first found any there.
	since lane.Time
}

// park takes the entry of a subscription that is in that mode.
func (m *Machine) park(epoch int64, mode table.Mode, e checkpoint.Entry) {
	p := checkpoint.Parked{Epoch: epoch, Offset: e.Offset, Stopped: mode == table.Stopped}
	if e.Trouble != nil {
		p.Revision, p.Trouble = e.Revision, e.Trouble
	}
	m.parked.change(p)
	m.parked.countStopped(p, 1)
	m.changed = true
}

// take removes a subscription that is parked, and returns its entry.
func (ps *parked) take(epoch int64) checkpoint.Entry {
	p, changed := ps.changes[epoch]
	if !changed {
		at, _ := checkpoint.FindParked(ps.list, epoch)
		p = ps.list[at]
	}
	ps.change(checkpoint.Parked{Epoch: epoch, Offset: checkpoint.Unstarted})
	ps.countStopped(p, -1)
	return p.Entry()
}

func (ps *parked) countStopped(p checkpoint.Parked, more int) {
	if !p.Stopped {
		return
	}
	if ps.stopped == nil {
		ps.stopped, ps.late = make(map[int64]stoppedAt), make(map[int64]lane.Time)
	}
	at := ps.stopped[p.Offset]
	if delete(ps.late, p.Epoch); more > 0 && at.since != 0 {
		ps.late[p.Epoch] = 0
	}
	if at.count += more; at.count == 0 {
		delete(ps.stopped, p.Offset)
	} else {
		ps.stopped[p.Offset] = at
	}
}

func (ps *parked) change(p checkpoint.Parked) {
	if ps.changes == nil {
		ps.changes = make(map[int64]checkpoint.Parked)
	}
	ps.changes[p.Epoch] = p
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
	ps.list, ps.changes = merged, nil
	return merged
}

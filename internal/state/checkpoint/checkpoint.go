// Package checkpoint is the stored form of every subscription's position on a partition.
//
// A checkpoint says: of the subscriptions whose epoch is below StatusEnd, all have been served up
// to Served, except its entries, which give their own position. Any other starts at its own start.
// That stays true for ever, whoever wrote it, so a processor that has lost its partition without
// knowing can cause repeats but no loss, and checkpoints need no fencing.
package checkpoint

import (
	"cmp"
	"slices"
	"time"
)

// Unstarted is the offset of a subscription whose start is not an offset yet.
const Unstarted = -1

// Checkpoint is the whole state of one partition.
type Checkpoint struct {
	// Generation counts the adoptions that made earlier checkpoints meaningless.
	Generation int64
	// AddedTopic is empty for the events topic that was served first. It is stored in the key only.
	AddedTopic string
	Partition  int32
	// Resets counts the operator's offset resets. A checkpoint overrides any with a lower count.
	Resets int64

	StatusEnd int64
	Served    int64
	// LeaderEpoch is that of the record before Served, or -1.
	LeaderEpoch int32
	// Seen holds the offsets whose records are in the dead letters already if they are bad by Decoding.
	Seen Ranges
	// Withheld is more of Seen, stored in a header of the record. The first release must not find these offsets in Seen:
	// it may be unable to decode their records, and would drop them without a dead letter.
	Withheld Ranges
	// Decoding is stored in a header of the record. It is zero if the writer did not say.
	Decoding Decoding
	// Entries are in the order of their epochs.
	Entries []Entry
	// Parked holds more entries, in a compact form and in order. Encode merges the two lists, and
	// Decode puts all in Entries.
	Parked []Parked
}

// Parked is the entry of a subscription that is not served for now, and has no batch and no gaps.
type Parked struct {
	Epoch, Offset int64
	// Revision is the record that Trouble belongs to.
	Revision int64
	Trouble  *Trouble
	// Stopped means that it is not dormant yet.
	Stopped bool
}

// Entry returns the full form.
func (p *Parked) Entry() Entry {
	return Entry{Epoch: p.Epoch, Offset: p.Offset, Dormant: !p.Stopped, Revision: p.Revision, Trouble: p.Trouble}
}

// FindParked searches a list that is in order.
func FindParked(list []Parked, epoch int64) (at int, found bool) {
	return slices.BinarySearchFunc(list, epoch, func(p Parked, epoch int64) int { return cmp.Compare(p.Epoch, epoch) })
}

// Entry is a subscription that is not simply at Served.
type Entry struct {
	Epoch  int64
	Offset int64
	// Dormant means paused, rejected or expired.
	Dormant bool
	// Revision is the record that Batch and Trouble belong to. Without them it is zero.
	Revision int64
	Batch    *Batch
	Trouble  *Trouble
	// Gaps stay here until the status shows them.
	Gaps []Range
}

// Batch is the unacknowledged batch that begins at an entry's offset.
type Batch struct {
	Last int64
	// Weight is the memory that its events take.
	Weight int64
	// Attempts counts those that have failed.
	Attempts int
	Due      time.Time
}

// Trouble is what has gone wrong on a lane since its last 2xx.
type Trouble struct {
	Since time.Time
	Error string
	// Failures counts the batches that failed their whole schedule.
	Failures int
	// Gone means that the subscriber answered 410.
	Gone bool
}

// Find returns the position of the subscription with that epoch.
func (c *Checkpoint) Find(epoch int64) Entry {
	if i, found := FindParked(c.Parked, epoch); found {
		return c.Parked[i].Entry()
	}
	i, found := slices.BinarySearchFunc(c.Entries, epoch, func(e Entry, epoch int64) int { return cmp.Compare(e.Epoch, epoch) })
	switch {
	case found:
		return c.Entries[i]
	case epoch >= 0 && epoch < c.StatusEnd:
		return Entry{Epoch: epoch, Offset: c.Served}
	default:
		return Entry{Epoch: epoch, Offset: Unstarted}
	}
}

// Sort puts the entries in order.
func (c *Checkpoint) Sort() {
	slices.SortFunc(c.Entries, func(a, b Entry) int { return cmp.Compare(a.Epoch, b.Epoch) })
}

// ForgetFrom removes all that the checkpoint says of the statuses from that offset on.
func (c *Checkpoint) ForgetFrom(statusEnd int64) {
	c.StatusEnd = min(c.StatusEnd, statusEnd)
	c.Entries = slices.DeleteFunc(c.Entries, func(e Entry) bool { return e.Epoch >= statusEnd })
}

// Reset returns the checkpoint after an operator has moved the group's offset. Every subscription
// goes on from there, except those that c, or the list of epochs, knows to be dormant.
// Doing it twice moves nothing more, so a crash before the offset is marked as ours is harmless.
func (c *Checkpoint) Reset(offset int64, dormant []int64) *Checkpoint {
	reset := *c
	reset.Resets, reset.Served, reset.LeaderEpoch, reset.Entries = c.Resets+1, offset, -1, nil
	kept := make(map[int64]bool, len(dormant))
	for _, epoch := range dormant {
		kept[epoch] = true
	}
	for _, e := range c.Entries {
		switch {
		case e.Dormant || kept[e.Epoch]:
			e.Dormant = true
			reset.Entries = append(reset.Entries, e)
		case len(e.Gaps) > 0:
			reset.Entries = append(reset.Entries, Entry{Epoch: e.Epoch, Offset: offset, Gaps: e.Gaps})
		}
		delete(kept, e.Epoch)
	}
	for epoch := range kept {
		e := c.Find(epoch)
		e.Dormant = true
		reset.Entries = append(reset.Entries, e)
	}
	reset.Sort()
	return &reset
}

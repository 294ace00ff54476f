package registrar

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/state"
)

// reports holds the checkpoint entries that have trouble or gaps.
type reports struct {
	// byEpoch has each epoch's reports in the order of their places.
	byEpoch map[int64][]report
	// epochs lists in order those that a partition reports on.
	epochs map[checkpoint.Place][]int64
}

type report struct {
	place checkpoint.Place
	entry checkpoint.Entry
}

func newReports() reports {
	return reports{byEpoch: make(map[int64][]report), epochs: make(map[checkpoint.Place][]int64)}
}

func (rs reports) find(epoch int64, place checkpoint.Place) (int, bool) {
	return slices.BinarySearchFunc(rs.byEpoch[epoch], place, func(r report, place checkpoint.Place) int { return r.place.Compare(place) })
}

// replace takes the checkpoint's reports in place of its partition's earlier ones, and returns the epochs that differ.
func (rs reports) replace(c *checkpoint.Checkpoint) (changed []int64) {
	place := c.Place()
	var epochs []int64
	for _, e := range c.Entries {
		if e.Trouble == nil && len(e.Gaps) == 0 {
			continue
		}
		e.Offset, epochs = 0, append(epochs, e.Epoch)
		switch i, found := rs.find(e.Epoch, place); {
		case !found:
			rs.byEpoch[e.Epoch] = slices.Insert(rs.byEpoch[e.Epoch], i, report{place, e})
		case !reflect.DeepEqual(e, rs.byEpoch[e.Epoch][i].entry):
			rs.byEpoch[e.Epoch][i].entry = e
		default:
			continue
		}
		changed = append(changed, e.Epoch)
	}
	slices.Sort(epochs)
	for _, epoch := range rs.epochs[place] {
		if _, still := slices.BinarySearch(epochs, epoch); still {
			continue
		}
		changed = append(changed, epoch)
		if i, found := rs.find(epoch, place); found && len(rs.byEpoch[epoch]) > 1 {
			rs.byEpoch[epoch] = slices.Delete(rs.byEpoch[epoch], i, i+1)
		} else if found {
			delete(rs.byEpoch, epoch)
		}
	}
	rs.epochs[place] = epochs
	return changed
}

// Observe takes a partition's latest checkpoint, of any topic.
func (r *Registrar) Observe(c *checkpoint.Checkpoint) {
	changed := r.reports.replace(c)
	if len(changed) == 0 {
		return
	}
	slices.Sort(changed)
	r.table.Read(func(v table.View) {
		for _, epoch := range changed {
			// An epoch that the table does not have yet is looked at when it comes.
			if route := v.Route(epoch); route != nil {
				r.revisit(route.ID)
			}
		}
	})
}

// fill copies into the status what the partitions report of its epoch.
func (rs reports) fill(status *statusrecord.Record, settings Settings) {
	epoch, ok := status.Epoch()
	if !ok {
		return
	}
	for _, r := range rs.byEpoch[epoch] {
		e, topic, partition := r.entry, cmp.Or(r.place.AddedTopic, settings.EventsTopic), r.place.Partition
		if topic == checkpoint.NoticesPlace {
			topic = settings.NoticesTopic
		}
		if !lane.Shows(status.Gaps, topic, partition, e.Gaps) {
			for _, gap := range e.Gaps {
				status.Gaps = withGap(status.Gaps, state.Gap{Topic: topic, Partition: partition, FirstOffset: gap.First, LastOffset: gap.Last})
			}
		}
		if e.Trouble != nil {
			addTrouble(status, e)
		}
	}
}

func addTrouble(status *statusrecord.Record, e checkpoint.Entry) {
	t := e.Trouble
	if status.FailingSince.IsZero() || t.Since.Before(status.FailingSince) {
		status.FailingSince = stamp(t.Since)
		if status.Reason == "" {
			status.LastError = t.Error
		}
	}
	// A count belongs to one revision.
	if e.Revision != status.Revision {
		return
	}
	status.FailureCount = max(status.FailureCount, t.Failures)
	if t.Gone {
		status.Reason, status.LastError = state.ReasonGone, t.Error
	}
	if e.Batch != nil && !e.Batch.Due.IsZero() && (status.NextAttemptAt.IsZero() || e.Batch.Due.Before(status.NextAttemptAt)) {
		status.NextAttemptAt = stamp(e.Batch.Due)
	}
}

// withGap returns a new list that ends in the gap, joined with any that it touches.
func withGap(gaps []state.Gap, gap state.Gap) []state.Gap {
	gaps = slices.DeleteFunc(slices.Clone(gaps), func(g state.Gap) bool {
		touches := g.Topic == gap.Topic && g.Partition == gap.Partition && g.FirstOffset <= gap.LastOffset+1 && gap.FirstOffset <= g.LastOffset+1
		if touches {
			gap.FirstOffset, gap.LastOffset = min(gap.FirstOffset, g.FirstOffset), max(gap.LastOffset, g.LastOffset)
		}
		return touches
	})
	gaps = append(gaps, gap)
	for i := 0; i < len(gaps) && len(gaps) > lane.ShownGaps; {
		if slices.ContainsFunc(gaps[i+1:], func(g state.Gap) bool { return g.Topic == gaps[i].Topic && g.Partition == gaps[i].Partition }) {
			gaps = slices.Delete(gaps, i, i+1)
		} else {
			i++
		}
	}
	return gaps
}

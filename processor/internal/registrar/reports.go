package registrar

import (
	"maps"
	"reflect"
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
	"github.com/eep-stream/eep-stream/state"
)

// A status keeps this many gaps, and beyond that the last of each partition, by which that
// partition knows that its gaps have been shown.
const shownGaps = 20

// reports holds, by partition and epoch, the checkpoint entries that have trouble or gaps.
type reports map[int32]map[int64]checkpoint.Entry

// Observe takes a partition's latest checkpoint.
func (r *Registrar) Observe(c *checkpoint.Checkpoint) {
	before, after := r.reports[c.Partition], make(map[int64]checkpoint.Entry)
	var changed []int64
	for _, e := range c.Entries {
		if e.Trouble == nil && len(e.Gaps) == 0 {
			continue
		}
		e.Offset = 0
		after[e.Epoch] = e
		if !reflect.DeepEqual(e, before[e.Epoch]) {
			changed = append(changed, e.Epoch)
		}
	}
	for epoch := range before {
		if _, still := after[epoch]; !still {
			changed = append(changed, epoch)
		}
	}
	if r.reports[c.Partition] = after; len(after) == 0 {
		delete(r.reports, c.Partition)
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
func (rs reports) fill(status *statusrecord.Record, topic string) {
	epoch, ok := status.Epoch()
	if !ok || len(rs) == 0 {
		return
	}
	for _, partition := range slices.Sorted(maps.Keys(rs)) {
		e := rs[partition][epoch]
		if n := len(e.Gaps); n > 0 && !lane.Shows(status.Gaps, topic, partition, e.Gaps[n-1]) {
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
	for i := 0; i < len(gaps) && len(gaps) > shownGaps; {
		if slices.ContainsFunc(gaps[i+1:], func(g state.Gap) bool { return g.Partition == gaps[i].Partition }) {
			gaps = slices.Delete(gaps, i, i+1)
		} else {
			i++
		}
	}
	return gaps
}

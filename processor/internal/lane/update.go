package lane

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// Update tells the lane of its subscription's new route, which has the same epoch.
func (l *Lane) Update(route *table.Route) {
	before := l.route
	revised := route.Revision != before.Revision
	if !revised && route.Mode == before.Mode {
		l.route = route
		return
	}
	l.restsUntil, l.tooLargeEnd = 0, 0
	if revised {
		l.resetFailures()
	}
	l.giveUpBatches()

	// What was gathered stays only if the new filter and shape would have gathered the same, into the same batches.
	keep := route.SelectsLike(before) && (route.Limits == before.Limits && route.ShapesLike(before) || l.waiting.empty())
	switch {
	case before.Mode == table.Collecting:
		if !keep {
			l.rewind(l.from)
		}
	case l.waiting.empty():
		l.from = l.Scan()
	case keep && l.cursor != nil:
		l.from = l.waiting.blocks[0].first
	default:
		l.dropWaiting()
	}
	if !route.SelectsLike(before) {
		l.passed = passed{}
	}
	if !route.Mode.Indexed() {
		l.cursor = nil
	}
	l.route = route
	l.advance()
}

func (l *Lane) giveUpBatches() {
	for _, b := range l.batches {
		b.stale = true
		if b.state == loading {
			b.unload()
		}
	}
}

// Removed tells an attached lane that retention has taken every offset below start.
// It reports whether the lane has a gap from that.
func (l *Lane) Removed(start int64) bool {
	scan := l.Scan()
	if scan >= start {
		return false
	}
	if l.route.Mode == table.Collecting {
		// It finds the gap when it next reads.
		l.rewind(l.from)
		return false
	}
	l.gaps, l.from = l.gaps.Add(checkpoint.Range{First: scan, Last: start - 1}), start
	return true
}

// Passes reports whether the lane has read, or starts, beyond the offset.
func (l *Lane) Passes(offset int64) bool { return l.Scan() > offset || l.inWindow(offset) }

// Truncated tells a lane that Passes the cut that the log from there up to end is gone, and that
// those offsets will be used again. Its open requests must be forgotten.
// It reports whether the lane has a gap from that.
func (l *Lane) Truncated(cut, end int64) bool {
	position := l.Position()
	lost := checkpoint.Range{First: max(position, cut), Last: end - 1}
	l.gaps = l.gaps.Add(lost)
	l.restartAt(min(position, cut))
	return lost.First <= lost.Last
}

// ShownGaps is how many gaps a status keeps. Beyond that it keeps only the last of each partition.
const ShownGaps = 20

// ForgetShownGaps drops the gaps once the status shows them.
func (l *Lane) ForgetShownGaps(topic string, partition int32) {
	if len(l.gaps) > 0 && Shows(l.route.Gaps, topic, partition, l.gaps) {
		l.gaps = nil
	}
}

// Shows reports whether a status's gaps cover the ranges, or the last of them if it has no room for all.
// The last alone does not prove the others, as another owner of the partition may have reported it.
func Shows(gaps []state.Gap, topic string, partition int32, ranges []checkpoint.Range) bool {
	if len(gaps) >= ShownGaps {
		ranges = ranges[max(len(ranges)-1, 0):]
	}
	return !slices.ContainsFunc(ranges, func(r checkpoint.Range) bool {
		return !slices.ContainsFunc(gaps, func(g state.Gap) bool {
			return g.Topic == topic && g.Partition == partition && g.FirstOffset <= r.First && r.Last <= g.LastOffset
		})
	})
}

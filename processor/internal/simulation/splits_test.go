package simulation

import (
	"net/http"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/state"
)

// pickyID refuses poison and large batches, and has split_on and dead_letter. It never fails otherwise, and never changes.
const pickyID = "picky"

const largestAccepted = 20

var splitStatuses = []int{http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

// refusal is the status with which a subscriber that minds the content answers, or zero.
func (u *users) refusal(b *outbound.Batch) int {
	events := u.w.kafka.events[numberOf(b.Topic, b.Partition)]
	switch {
	case len(b.Events) > largestAccepted:
		return http.StatusRequestEntityTooLarge
	case slices.ContainsFunc(b.Events, func(e outbound.Event) bool { return events[e.Offset].poison }):
		return http.StatusUnprocessableEntity
	}
	return 0
}

// splits reports whether the reply halves the batch or makes it a dead letter, and so is no failure.
func splits(v version, r *request, events int) bool {
	return !r.cut && slices.Contains(v.record.SplitOn, r.result.StatusCode) && (events > 1 || v.record.OnExhausted == state.DeadLetter)
}

// split is a batch that was halved.
type split struct {
	life     *life
	offsets  []int64
	windowed bool
}

func (o *owner) noteSplit(l *life, v version, offsets []int64) {
	o.w.note("split", "%s partition %d %v", l.id, o.partition, offsets)
	o.splits = append(o.splits, split{l, offsets, v.record.MaxInFlightPerPartition > 1})
	// A split is over too soon for chance alone to interrupt many.
	if !o.w.healing && !o.zombie() && o.w.chance(0.02) {
		o.revoke()
	}
}

// noteOpenSplits counts an end of the owner that comes in the middle of a split.
func (o *owner) noteOpenSplits(end string) {
	for _, s := range slices.Backward(o.splits) {
		open := func(offset int64) bool {
			return !s.life.settled[o.partition][offset] && !s.life.exhausted[o.partition][offset]
		}
		if s.life.id == pickyID && slices.ContainsFunc(s.offsets, open) {
			if s.windowed {
				end += " with a window"
			}
			o.w.note(end+" in a split", "partition %d", o.partition)
			return
		}
	}
}

// checkLetter holds that a split makes dead letters of the poison alone, and that only a failure exhausts a batch.
func (a *account) checkLetter(p int32, letter outbound.DeadLetter) {
	w, offset := a.w, letter.Record.Offset
	refused := strings.Contains(letter.Reason, "split_on")
	if refused {
		w.seen["poison letter"]++
	}
	switch s := w.users.byID[letter.Subscription]; {
	case refused && !w.kafka.events[p][offset].poison:
		w.fail("%d-%d is no poison, but is a dead letter of %s: %s", p, offset, letter.Subscription, letter.Reason)
	case !refused && !s.failed:
		w.fail("%s has never failed, but %d-%d is its dead letter: %s", letter.Subscription, p, offset, letter.Reason)
	}
}

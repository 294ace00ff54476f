package simulation

import (
	"slices"
	"sort"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/trace"
)

// contradiction says what speaks against a verdict, by what the users did and saw. It is empty for a true one.
func (t *tracer) contradiction(v trace.Verdict, l *life, p int32, r *logged) string {
	a, k := &t.w.account, &t.w.kafka
	lives := t.livesSinceCreation(l.id)
	// A request may still leave for a subscription that was deleted a moment ago, and the endpoint cannot tell.
	acks := slices.DeleteFunc(slices.Clone(t.acks[pair{l.id, p, r.Offset}]), func(got ack) bool { return got.started.Before(lives[0].began) })
	anyLife := func(holds func(*life) bool) bool { return slices.ContainsFunc(lives, holds) }
	covers := func(l *life) bool {
		return r.Offset >= l.notBefore[p] && (l.earliest || r.Offset >= k.endsAt[l.revision][p])
	}
	unless := func(holds bool, wrong string) string {
		if holds {
			return ""
		}
		return wrong
	}
	own := slices.DeleteFunc(slices.Clone(acks), func(got ack) bool { return !slices.Contains(lives, got.life) })
	if t.mode == logAll && len(own) > 0 && v != trace.Delivered {
		return "its delivery is logged"
	}
	// Three kinds of 2xx leave no record at all unless they are logged: one for an event that was never owed, as it lies
	// before a start, one that a processor took with it, and an early retry's that a change of the subscription overtook.
	acknowledged := slices.ContainsFunc(own, func(got ack) bool {
		older := r.Topic == addedTopic && r.Offset < k.added.From[0] && got.life.epoch < k.added.StatusEnd
		extra := (older || !covers(got.life)) && (got.life.began.Sub(r.Time) < time.Second || len(t.resets[p]) > 0)
		return !extra && !t.lost(p, r.Offset, got) && !t.overtaken(p, got, lives)
	})
	if len(own) > 0 && !acknowledged && (v == trace.Filtered || v == trace.Skipped || v == trace.BeforeStart) {
		t.w.seen["verdict beside a 2xx without any record"]++
	}
	switch v {
	case trace.Delivered:
		return unless(len(acks) > 0, "no 2xx came")
	case trace.Invalid:
		return unless(r.kind == bad || a.refused[p][r.Offset], "no processor refused it")
	case trace.DeadLettered:
		return unless(t.letters[pair{l.id, p, r.Offset}] != nil, "it has no letter")
	case trace.Gap:
		return unless(r.Offset < k.start[p], "the log still has it")
	case trace.Owed:
		if c := k.checkpointOf(p); c != nil && l.epoch >= 0 && c.Find(l.epoch).Offset != checkpoint.Unstarted {
			return unless(c.Find(l.epoch).Offset <= r.Offset, "the position is past it")
		}
		return unless(covers(l) || l.notBefore[p] > 0 || !r.Time.Before(l.began), "it is from before the start")
	case trace.BeforeStart:
		return unless(!anyLife(func(l *life) bool { return covers(l) && l.epoch >= 0 && len(t.resets[p]) == 0 }) && !acknowledged, "a start covers it")
	case trace.Filtered:
		refused := anyLife(func(l *life) bool {
			return slices.ContainsFunc(l.versions, func(v version) bool { return v.colours&(1<<r.colour) == 0 })
		})
		return unless(refused && !acknowledged, "it was acknowledged, or every filter selects it")
	case trace.Skipped:
		moved := len(lives) > 1 && !covers(l) || slices.ContainsFunc(t.resets[p], func(to int64) bool { return to > r.Offset })
		return unless(moved && !acknowledged, "it was acknowledged, or no seek or reset passed it")
	}
	return ""
}

// lost reports whether the 2xx came to a processor that had lost its partition, or lost it before the next checkpoint.
// That checkpoint can be seconds late, as it waits for the dead letters, and a stale one can replace it at once.
// One that is stale may also have passed, by an older filter, what the rightful owner then sends.
func (t *tracer) lost(p int32, offset int64, got ack) bool {
	saves, next := t.saves[p], t.nextSave(p, got.ended)
	earlier := sort.Search(len(saves), func(i int) bool { return saves[i].written.After(got.ended) })
	if got.zombie || earlier > 0 && saves[earlier-1].stale && saves[earlier-1].Find(got.life.epoch).Offset > offset {
		return true
	}
	return slices.ContainsFunc(t.breaks[p], func(at time.Time) bool {
		return !at.Before(got.started) && (next < 0 || at.Before(saves[next].written) || at.Sub(got.ended) < time.Second)
	})
}

// overtaken reports whether the 2xx was an early retry's or followed one, and the subscription was changed before a checkpoint had that.
// The last one then has it failing with no attempt due, as it does not foresee an early one.
func (t *tracer) overtaken(p int32, got ack, lives []*life) bool {
	next := t.nextSave(p, got.retried)
	return !got.retried.IsZero() && slices.ContainsFunc(lives, func(l *life) bool {
		return slices.ContainsFunc(l.versions, func(v version) bool {
			return v.revision > got.revision && (next < 0 || !v.at.After(t.saves[p][next].taken))
		})
	})
}

// nextSave returns the index of the first checkpoint that knows of that moment, or -1.
func (t *tracer) nextSave(p int32, at time.Time) int {
	return slices.IndexFunc(t.saves[p], func(s save) bool { return !s.stale && !s.taken.Before(at) })
}

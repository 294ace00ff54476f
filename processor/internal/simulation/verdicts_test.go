package simulation

import (
	"slices"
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
	// Two kinds of 2xx leave no record at all unless they are logged: one for an event that was never owed, as it lies
	// before a start, and one that a processor took with it. The event then counts as not sent, for delivery as for a trace.
	acknowledged := slices.ContainsFunc(own, func(got ack) bool {
		older := r.Topic == addedTopic && r.Offset < k.added.From[0] && got.life.epoch < k.added.StatusEnd
		extra := (older || !covers(got.life)) && (got.life.began.Sub(r.Time) < time.Second || len(t.resets[p]) > 0)
		return !extra && !t.lost(p, got)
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
func (t *tracer) lost(p int32, got ack) bool {
	return got.zombie || slices.ContainsFunc(t.breaks[p], func(at time.Time) bool { return !at.Before(got.started) && at.Sub(got.ended) < time.Second })
}

package lane

import (
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

// Answered ends the batch's open request with its result.
func (l *Lane) Answered(b *Batch, result outbound.Result, now Time) {
	early := b.Early()
	b.opened, b.earlyAt, l.trimmed, l.deferred = 0, 0, false, false
	switch {
	case result.Delivered():
		l.trouble = nil
		b.finish()
	case b.stale:
		if !slices.Contains(b.route.SplitOn, result.StatusCode) {
			l.noteFailure(now, result.Summary())
		}
	case slices.Contains(l.route.SplitOn, result.StatusCode) && l.refused(b, result.StatusCode, now):
	case early:
		l.failedEarly(b, result, now)
	default:
		l.failed(b, result, now)
	}
	l.advance()
}

// Withdrawn ends the batch's open request without a result, so that it is sent again at once.
func (l *Lane) Withdrawn(b *Batch) {
	b.opened, l.trimmed, l.deferred = 0, false, false
	l.advance()
}

// Failing reports whether an attempt has failed since the last 2xx.
func (l *Lane) Failing() bool { return l.trouble != nil }

func (l *Lane) failed(b *Batch, result outbound.Result, now Time) {
	trouble := l.noteFailure(now, result.Summary())
	b.attempts++
	b.due = now.Add(l.policy.Schedule.Delay(b.attempts, result.RetryAfter, l.policy.Jitter()))
	switch {
	case result.Gone():
		trouble.Gone = true
	case !l.policy.Schedule.Exhausts(b.attempts):
	case l.route.DeadLetters:
		b.due = now
		l.exhaust(b)
	default:
		trouble.Failures++
	}
	if !l.takesEvents() {
		l.dropWaiting()
	}
}

// exhaust marks the batch for the dead letters. It must be read again, as a letter holds the original
// record. The failure is counted only after that, because counting it may stop the lane's reading.
func (l *Lane) exhaust(b *Batch) {
	b.exhausted = fmt.Sprintf("no 2xx in %d attempts", b.attempts)
	if l.trouble != nil {
		b.exhausted += ": " + l.trouble.Error
	}
	b.unload()
}

func (l *Lane) noteFailure(now Time, cause string) *checkpoint.Trouble {
	if l.trouble == nil {
		l.trouble = &checkpoint.Trouble{Since: now.Time().Truncate(time.Millisecond)}
	}
	l.trouble.Error = cause
	return l.trouble
}

// resetFailures clears the counts, which belong to one revision. The rest of the trouble lasts until a 2xx.
func (l *Lane) resetFailures() {
	if l.trouble != nil {
		l.trouble.Failures, l.trouble.Gone = 0, false
	}
}

func (b *Batch) finish() {
	b.done = true
	b.unload()
}

// advance moves the window past what is done. Stale batches are given up together, once none is
// open, and their events are selected and batched anew.
func (l *Lane) advance() {
	done := 0
	for ; done < len(l.batches) && l.batches[done].done; done++ {
		l.from = max(l.from, l.batches[done].last+1)
	}
	l.batches = slices.Delete(l.batches, 0, done)
	if len(l.batches) == 0 || !l.batches[0].stale {
		return
	}
	if slices.ContainsFunc(l.batches, func(b *Batch) bool { return b.opened != 0 }) {
		return
	}
	l.restartAt(l.batches[0].first)
}

func (l *Lane) restartAt(offset int64) {
	l.Close()
	l.from, l.waitedSince, l.trimmed, l.deferred = offset, longAgo, false, false
}

package trace

import (
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// Answer is a verdict with its reason, in words that suit any caller.
type Answer struct {
	Verdict Verdict
	Detail  string
}

func answer(v Verdict, format string, args ...any) Answer {
	return Answer{v, fmt.Sprintf(format, args...)}
}

// inquiry is the evidence with what every rule needs of it.
type inquiry struct {
	Evidence
	// status is empty until the subscription has one.
	status statusrecord.Record
	// start is nil if no record has been valid. epoch is negative until the start is answered.
	start *statusrecord.Start
	epoch int64
	// now is the subscription's place in the latest checkpoint.
	now Sighting

	// senders are the records that may have been applied to the event, and complete is false if an earlier one may have
	// been too. They and answers are worked out once, as a customer can make thousands of records and of statuses.
	senders  []Record
	complete bool
	// answers has what firstAnswer has found.
	answers map[int64]int
}

// Decide says what became of the event. A log proves what it has, but never that something did not happen: it may be
// off, or have dropped entries. So every other verdict needs a record of its own cause.
func Decide(e Evidence) Answer {
	q := newInquiry(e)
	switch {
	case len(q.deliveries()) > 0:
		return q.delivered()
	case e.Letter != nil && e.Letter.Resolved:
		return answer(Delivered, "It became a dead letter at %s, and was delivered when it was sent again.", when(e.Letter.Time))
	case e.Event.Fault != "":
		return answer(Invalid, "The record is not a valid event, so it is sent to nobody: %s.", e.Event.Fault)
	case q.start == nil:
		return answer(BeforeStart, "The subscription has not started, as it has never had a record that was accepted.")
	case q.start.Method == state.MethodSSE:
		return q.saved()
	case q.seekUnanswered():
		return answer(Unknown, "A seek was asked for, and the status that says where the subscription goes on is not written yet.")
	case e.Letter != nil && !q.owedAgainSince(e.Letter.Time):
		return answer(DeadLettered, "It became a dead letter at %s: %s. A redrive sends it again.", when(e.Letter.Time), e.Letter.Reason)
	case e.Event.Removed:
		return q.removed()
	case q.pending():
		return q.notReached()
	case e.Refusal != nil:
		return answer(Invalid, "It was set aside for all subscriptions at %s: %s.", when(e.Refusal.Time), e.Refusal.Reason)
	case q.startsAfter():
		return q.behindStart()
	}
	return q.passed()
}

func newInquiry(e Evidence) *inquiry {
	q := &inquiry{Evidence: e, epoch: -1, answers: make(map[int64]int)}
	q.now.Offset = checkpoint.Unstarted
	if n := len(e.Statuses); n > 0 {
		q.status = *e.Statuses[n-1].Record
	}
	if epoch, has := q.status.Epoch(); has {
		q.epoch = epoch
	}
	if q.start = q.status.Tracking.Start; q.start == nil {
		// A record that was answered without a start was rejected.
		unanswered := slices.DeleteFunc(slices.Clone(e.Records), func(r Record) bool { return len(e.Statuses) > 0 && r.Offset <= q.status.Revision })
		if starts := startsIn(unanswered); len(starts) > 0 {
			q.start = starts[len(starts)-1]
		}
	}
	if n := len(e.Sightings); n > 0 && q.epoch >= 0 && e.Sightings[n-1].Epoch == q.epoch {
		q.now = e.Sightings[n-1]
	}
	q.senders, q.complete = q.findSenders()
	return q
}

// pending reports whether the subscription has yet to get past the event.
func (q *inquiry) pending() bool {
	if q.now.Offset == checkpoint.Unstarted {
		return !q.startsAfter()
	}
	return q.now.Offset <= q.Event.Offset
}

// owedAgainSince reports whether a later seek has put the subscription before the event again.
func (q *inquiry) owedAgainSince(t time.Time) bool {
	sought, known := q.soughtAt()
	return known && sought.After(t) && !q.Event.Removed && q.pending() && q.newestValid().Selects
}

// newestValid selects if no valid record is kept, as the position then waits for whatever filter comes.
func (q *inquiry) newestValid() Record {
	for _, r := range slices.Backward(q.Records) {
		if r.Subscription != nil {
			return r
		}
	}
	return Record{Selects: true}
}

func (q *inquiry) notReached() Answer {
	newest := q.newestValid()
	if newest.Selects {
		return answer(Owed, "%s", q.waitsFor())
	}
	// It will be passed over. But that is no reason for its absence if an earlier filter has had it sent.
	if !q.complete || anySelects(q.notStuck(q.senders)) {
		return q.filterChanged(q.senders, q.complete)
	}
	return q.filtered(newest)
}

// passed is for an event that the subscription's position has got past since its start.
func (q *inquiry) passed() Answer {
	if reset, skipped := q.skippingReset(); skipped && q.newestValid().Selects {
		return answer(Skipped, "It was still owed when a reset of the offsets moved the subscription past it, at %s. %s", when(reset.Time), q.unlogged())
	}
	senders, complete := q.senders, q.complete
	if could := q.notStuck(q.beforePassing(senders)); complete && len(could) > 0 && !anySelects(could) {
		return q.filtered(could[0])
	}
	// Only the records since the start can have moved this position.
	since := slices.DeleteFunc(slices.Clone(senders), func(r Record) bool { return r.Offset < q.start.Revision })
	sinceComplete := complete || q.Records[0].Offset <= q.start.Revision
	if !sinceComplete || len(since) == 0 || slices.ContainsFunc(since, func(r Record) bool { return !r.Selects }) {
		return q.filterChanged(senders, complete)
	}
	// The invariant: what is selected and passed was acknowledged, unless one of these took it.
	const passed = "The subscription selects it and has got past it."
	switch {
	case !q.surelyCovered():
		return answer(Unknown, "%s %s Its timestamp does not show whether it came before the subscription's start, whose offset is not kept.", passed, q.unlogged())
	case q.resetUnaccounted():
		return answer(Unknown, "%s %s The offsets were once reset, and the checkpoint that shows whether that skipped it is no longer kept.", passed, q.unlogged())
	case q.LettersMissing:
		return answer(Unknown, "%s %s The dead letters of that time are no longer kept, or were too many to read.", passed, q.unlogged())
	case slices.ContainsFunc(since, func(r Record) bool { return r.GateUnknown }):
		return answer(Unknown, "%s %s It was delivered unless a gate kept it back, and the processors' gates are not known here.", passed, q.unlogged())
	}
	return answer(Delivered, "%s It is no dead letter, so the endpoint acknowledged it. The delivery log does not say when.", passed)
}

// behindStart is for an event that lies before the subscription's present start.
func (q *inquiry) behindStart() Answer {
	if q.epoch >= 0 && q.epoch < q.Event.AddedAt {
		return answer(BeforeStart, "It was written before its topic was served, and the subscription began on that topic only then. A replay sends it.%s", q.mayBeExtra())
	}
	switch q.earlierStart() {
	case no:
		return q.beforeStart()
	case perhaps:
		return answer(Unknown, "%s The record that says where it had started before is no longer kept. %s", q.seekWords(), q.unlogged())
	}
	senders, complete := q.senders, q.complete
	senders = slices.DeleteFunc(slices.Clone(senders), func(r Record) bool { return r.Offset >= q.start.Revision })
	could := q.beforePassing(senders)
	switch {
	case complete && len(could) > 0 && !anySelects(could):
		return q.filtered(could[0])
	case complete && len(senders) == 0 && q.Event.AddedAt == 0, q.owedAtSeek():
		return answer(Skipped, "%s It had not been reached by then. A replay from before it sends it.%s", q.seekWords(), q.mayBeExtra())
	}
	return answer(Unknown, "%s %s No checkpoint is kept that shows whether it had been sent by then.", q.seekWords(), q.unlogged())
}

func (q *inquiry) removed() Answer {
	holds := func(first, last int64) bool { return first <= q.Event.Offset && q.Event.LastOffset <= last }
	shown := slices.ContainsFunc(q.status.Gaps, func(g state.Gap) bool {
		return g.Topic == q.Event.Topic && g.Partition == q.Event.Place.Partition && holds(g.FirstOffset, g.LastOffset)
	})
	found := slices.ContainsFunc(q.now.Gaps, func(g checkpoint.Range) bool { return holds(g.First, g.Last) })
	switch waiting := q.now.Offset != checkpoint.Unstarted && q.now.Offset <= q.Event.Offset; {
	case shown || found || waiting && q.now.Dormant:
		return answer(Gap, "Retention removed it before the subscription had got past it, so it cannot be sent any more.")
	case waiting:
		return answer(Owed, "%s Retention has removed it meanwhile, so it is lost unless a processor still holds it.", q.waitsFor())
	}
	return answer(Unknown, "Retention has removed the event, and only failed attempts are logged. No record of how they ended is kept.")
}

func (q *inquiry) saved() Answer {
	if q.complete && len(q.senders) > 0 && !anySelects(q.senders) && !q.Event.Removed {
		return q.filtered(q.senders[0])
	}
	return answer(Unknown, "This is a saved selection, to which nothing is sent. Its reader holds the cursor, and no record is kept of what it has read.")
}

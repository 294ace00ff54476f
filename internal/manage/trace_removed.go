package manage

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// traceRemoved is for an event that the search did not find. The delivery log and the dead letters are kept for longer.
func (t *tracer) traceRemoved(ctx context.Context, s *traced, q TraceQuery, searched Finding) (Trace, error) {
	t.found = Event{ID: q.EventID}
	log, err := t.ownAttempts(ctx, s.stored, AttemptsQuery{Limit: mostHeld, SearchFor: t.readFor, EventID: q.EventID})
	if err != nil {
		return Trace{}, err
	}
	letter, body, err := t.letterOfID(ctx, s, q)
	if err != nil {
		return Trace{}, err
	}
	// An attempt does not say which source its event had, so with a source only a subscription to that one can tell.
	last := len(log.Attempts) - 1
	switch {
	case letter != nil && t.removed(ctx, letter.Record.Topic, letter.Record.Partition, letter.Record.Offset):
		err = t.setPlace(letter.Record.Topic, letter.Record.Partition, letter.Record.Offset, letter.Record.Offset)
		t.found.Body, t.event.Time = body, letter.Record.Time
	case last >= 0 && (q.Source == "" || q.Source == s.within.source):
		a := log.Attempts[last]
		first, end := offsetsOf(a, q.EventID)
		if letter = nil; !t.removed(ctx, a.Topic, a.Partition, first) {
			return notFound(q, searched), nil
		}
		err = t.setPlace(a.Topic, a.Partition, first, end)
		t.event.Time = log.Attempts[0].Timestamp
	default:
		return notFound(q, searched), nil
	}
	if err != nil {
		return Trace{}, err
	}
	t.event.Removed = true
	s.evidence.Attempts = slices.DeleteFunc(log.Attempts, func(a Attempt) bool { return !t.heldBy(a) })
	if letter != nil {
		s.evidence.Letter = t.shownLetter(s, *letter)
	}
	return t.conclude(ctx, s)
}

// offsetsOf returns the lowest and the highest offset that the attempt's event of that id can have.
func offsetsOf(a Attempt, id string) (first, last int64) {
	switch i, n := slices.Index(a.EventIDs, id), len(a.EventIDs); i {
	case -1:
		return a.FirstOffset, a.LastOffset
	case 0:
		return a.FirstOffset, a.FirstOffset
	case n - 1:
		return a.LastOffset, a.LastOffset
	default:
		return a.FirstOffset + int64(i), a.LastOffset - int64(n-1-i)
	}
}

// removed is false for a test event, which was never in the log, and where the log's start cannot be listed.
func (t *tracer) removed(ctx context.Context, topic string, partition int32, offset int64) bool {
	if partition < 0 {
		return false
	}
	start, err := logio.Offset(ctx, t.store.Client(), topic, partition, logio.LogStart)
	return err == nil && offset < start
}

// letterOfID returns the subscription's latest letter of an event that the caller may see, without the original's
// bytes, and that event.
func (t *tracer) letterOfID(ctx context.Context, s *traced, q TraceQuery) (letter *Letter, body []byte, err error) {
	viewer := t.newLetterViewer(false)
	check := viewer.checkOf(s.within)
	if check == nil {
		return nil, nil, nil
	}
	t.event.Time = s.evidence.Created
	_, err = t.readSince(ctx, t.names.DeadLetters, "", func(r *event.Record) {
		var shown DeadLetter
		l, foreign := t.parseLetter(r)
		if foreign != nil || l.Subscription != s.ID || l.Truncated || l.Time.Before(s.evidence.Created) || !viewer.openEvent(&shown, l, check) {
			return
		}
		if shown.EventID == q.EventID && (q.Source == "" || sourceOfEnvelope(shown.Event) == q.Source) {
			body = bytes.Clone(shown.Event)
			l.Record.Key, l.Record.Value, l.Record.Headers = nil, nil, nil
			letter = &l
		}
	})
	return letter, body, err
}

func sourceOfEnvelope(envelope []byte) (source string) {
	for member := range jsonscan.Members(jsonscan.Trim(envelope)) {
		if string(member.Name) == "source" {
			source = string(jsonscan.Text(member.Value))
		}
	}
	return source
}

// notFound depends on nothing but how far the search got, so it is the same for an event outside the caller's grants.
func notFound(q TraceQuery, searched Finding) Trace {
	when := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	var detail string
	switch {
	case searched.Complete && searched.From.IsZero():
		detail = "No event with that id was found: the log is empty."
	case searched.Complete && q.From == "":
		detail = fmt.Sprintf("No event with that id was found in all that is kept, which goes back to %s. Check the id, and that it was published.", when(searched.From))
	case searched.Complete:
		detail = fmt.Sprintf("No event with that id was found from %s on. Check the id, or search from an earlier time.", when(searched.From))
	default:
		detail = fmt.Sprintf("No event with that id was found from %s to %s, and the search ran out of time. Search again from shortly before the event.",
			when(searched.From), when(searched.To))
	}
	return Trace{SubscriptionID: q.SubscriptionID, EventID: q.EventID, Verdict: VerdictNotFound, Detail: detail, Attempts: []Attempt{}}
}

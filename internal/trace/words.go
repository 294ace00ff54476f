package trace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

func when(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func acknowledged(a deliverylog.Attempt) bool { return a.Outcome == deliverylog.Delivered }

func (q *inquiry) deliveries() (deliveries []deliverylog.Attempt) {
	for _, a := range q.Attempts {
		if acknowledged(a) {
			deliveries = append(deliveries, a)
		}
	}
	return deliveries
}

func (q *inquiry) delivered() Answer {
	deliveries := q.deliveries()
	first, last := deliveries[0], deliveries[len(deliveries)-1]
	words := fmt.Sprintf("It was delivered at %s (%s)", when(first.Timestamp), first.Result())
	if failed := slices.IndexFunc(q.Attempts, acknowledged); failed > 0 {
		words += ", after " + plural.Count(failed, "failed attempt")
	}
	sentences := []string{words + "."}
	if q.Letter != nil && q.Letter.Time.Before(first.Timestamp) {
		sentences = append(sentences, fmt.Sprintf("It had become a dead letter at %s, and was then sent again.", when(q.Letter.Time)))
	}
	if n := len(deliveries); n > 1 {
		sentences = append(sentences, fmt.Sprintf("It was delivered %d times in all, last at %s, %s.", n, when(last.Timestamp), q.whyAgain(deliveries[n-2], last)))
	}
	if q.start != nil && q.owedAgainSince(last.Timestamp) {
		sentences = append(sentences, "A seek has gone back before it since, so it will be sent again.")
	}
	if q.Event.Removed {
		sentences = append(sentences, "The event itself is no longer kept.")
	}
	return Answer{Delivered, strings.Join(sentences, " ")}
}

func (q *inquiry) whyAgain(before, again deliverylog.Attempt) string {
	between := func(t time.Time) bool { return t.After(before.Timestamp) && !t.After(again.Timestamp) }
	if q.start != nil {
		if at, known := q.soughtAt(); known && between(at) {
			return "after the seek at " + when(at)
		}
	}
	if q.Letter != nil && between(q.Letter.Time) {
		return "after it had become a dead letter"
	}
	return "because it was asked for again, or because the position had not been saved when a processor stopped"
}

func (q *inquiry) filtered(by Record) Answer {
	if by.Offset == q.Records[len(q.Records)-1].Offset {
		return answer(Filtered, "The subscription does not select it: %s.", by.Why)
	}
	since := ""
	if q.newestValid().Selects {
		since = " It has been changed since and would select it now, so a redelivery or a replay sends it."
	}
	return answer(Filtered, "The subscription as it was written at %s did not select it: %s.%s", when(by.Time), by.Why, since)
}

// filterChanged explains why it is not known which filter the event met.
func (q *inquiry) filterChanged(senders []Record, complete bool) Answer {
	refusing := slices.IndexFunc(senders, func(r Record) bool { return !r.Selects })
	selecting := slices.IndexFunc(senders, func(r Record) bool { return r.Selects })
	switch {
	case !complete:
		return answer(Unknown, "The subscription was changed at %s, and the record that it had before is no longer kept. %s", when(q.Records[0].Time), q.unlogged())
	case selecting < 0:
		return answer(Unknown, "No record of the subscription is kept that was active when it got past the event. %s", q.unlogged())
	}
	by := q.newestValid()
	if refusing >= 0 {
		by = senders[refusing]
	}
	return answer(Unknown, "The subscription as it was written at %s selects it, and as it was written at %s does not (%s). "+
		"No checkpoint is kept that shows which of them it met. %s", when(senders[selecting].Time), when(by.Time), by.Why, q.unlogged())
}

func (q *inquiry) unlogged() string {
	if q.LogCutShort {
		return "No delivery is logged in the part of the delivery log that there was time to read."
	}
	return "No delivery is logged, but the delivery log may be off or have lost the entry."
}

func (q *inquiry) beforeStart() Answer {
	return answer(BeforeStart, "It was written at %s, before the subscription's start at %s. A replay from before it sends it.%s",
		when(q.Event.Time), when(q.start.At), q.mayBeExtra())
}

func (q *inquiry) mayBeExtra() string {
	if q.start.Kind == statusrecord.StartNow && q.start.At.Sub(q.Event.Time) < reachBack {
		return " An event this close to a start is sometimes sent as well, but no such delivery is logged."
	}
	if q.now.Resets > 0 {
		return " A reset of the offsets can send events from before a start, but no such delivery is logged."
	}
	return ""
}

func (q *inquiry) seekWords() string {
	if at, known := q.soughtAt(); known && q.start.Kind == statusrecord.StartNow {
		return fmt.Sprintf("The seek at %s moved the subscription past it.", when(at))
	}
	return fmt.Sprintf("A seek to %s moved the subscription past it.", when(q.start.At))
}

// waitsFor names the first thing that must change for an owed event to be sent.
func (q *inquiry) waitsFor() string {
	newest, status := q.Records[len(q.Records)-1], q.status.Status
	switch trouble := q.now.Trouble; {
	case newest.Subscription == nil:
		return "It waits because the subscription's newest record is malformed. Once that is fixed, it is sent if that record selects it."
	case len(q.Statuses) == 0 || status.Revision < newest.Offset:
		return "It waits for the subscription's newest change to be accepted."
	case status.Error != nil:
		return fmt.Sprintf("It waits because the subscription is rejected (%v). It is sent once that is fixed.", status.Error)
	case status.Status == state.PendingVerification:
		return "It waits for the endpoint to pass the challenge."
	case status.Status == state.Expired:
		return "It waits because the subscription's lease has ended. It is sent once that is renewed."
	case status.Reason == state.ReasonGone:
		return "It waits because the subscription was paused when the endpoint answered 410 Gone. It is sent once that is resumed."
	case status.Reason == state.ReasonFailures:
		return fmt.Sprintf("It waits because the subscription was paused when deliveries kept failing (%s). It is sent once that is resumed.", status.LastError)
	case status.Status == state.Paused:
		return "It waits because the subscription is paused. It is sent once that is resumed."
	case trouble != nil:
		return q.failingWords(trouble.Error)
	case len(q.Attempts) > 0:
		last := q.Attempts[len(q.Attempts)-1]
		return fmt.Sprintf("Its attempt at %s failed (%s), and it will be tried again.", when(last.Timestamp), last.Result())
	case q.Stall != "":
		return fmt.Sprintf("It waits because %s.", q.Stall)
	}
	words := "It is next in line."
	if ahead := q.Event.Offset - q.now.Offset; q.now.Offset < 0 {
		words = "It waits for the subscription to start on its partition."
	} else if ahead > 0 {
		words = fmt.Sprintf("It waits behind a backlog of up to %s.", plural.Count(int(ahead), "record"))
	}
	if rate := newest.Subscription.MaxRequestsPerSecond; rate > 0 {
		words += fmt.Sprintf(" The subscription's max_requests_per_second is %g.", rate)
	}
	return words + " Positions trail deliveries by a few seconds."
}

func (q *inquiry) failingWords(cause string) string {
	batch, where := q.now.Batch, "behind"
	if batch != nil && q.Event.Offset <= batch.Last {
		where = "in"
	}
	words := fmt.Sprintf("It waits %s a batch that has been failing since %s (%s).", where, when(q.now.Trouble.Since), cause)
	if batch != nil && batch.Due.After(q.now.Time) {
		words += fmt.Sprintf(" The next attempt is due at %s.", when(batch.Due))
	}
	return words
}

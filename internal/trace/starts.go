package trace

import (
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// reachBack is how far before its record a start of "now" may lie.
const reachBack = 4 * time.Second

type certainty int

const (
	no certainty = iota
	perhaps
	yes
)

// startsIn returns the starts that the registrar makes of a subscription's records from its creation on.
func startsIn(records []Record) (starts []*statusrecord.Start) {
	var seeks []string
	for _, r := range records {
		s := r.Subscription
		if s == nil {
			continue
		}
		place := s.StartFrom
		if s.Seek != nil && !slices.Contains(seeks, s.Seek.ID) {
			place, seeks = s.Seek.To, append(seeks, s.Seek.ID)
		} else if len(starts) > 0 {
			continue
		}
		start := &statusrecord.Start{Kind: statusrecord.StartNow, At: r.Time, Revision: r.Offset, Partitions: statusrecord.PartitionsOfNotices}
		if place == state.Earliest {
			start.Kind = statusrecord.StartEarliest
		} else if at, err := time.Parse(time.RFC3339, place); err == nil && at.Before(r.Time) {
			start.Kind, start.At = statusrecord.StartAtTime, at
		}
		if s.DeliveryMethod == state.MethodSSE {
			start.Method = state.MethodSSE
		}
		starts = append(starts, start)
	}
	return starts
}

// covers says whether the event lies at or after the start.
func (q *inquiry) covers(start *statusrecord.Start) certainty {
	e := q.Event
	switch at := start.At.UnixMilli(); {
	case start.Kind == statusrecord.StartEarliest, start.Kind == statusrecord.StartNow && !start.Had(e.Place.AddedTopic, e.Place.Partition):
		return yes
	case start.Kind == statusrecord.StartAtTime && e.Time.UnixMilli() >= at:
		return yes
	case e.Misdated || e.Time.UnixMilli() == at:
		return perhaps
	case e.Time.UnixMilli() > at:
		return yes
	}
	return no
}

func (q *inquiry) coverage() certainty {
	switch {
	case q.epoch >= 0 && q.epoch < q.Event.AddedAt:
		return no
	case q.epoch >= 0 && q.epoch < q.Event.AdoptedAt:
		return yes
	}
	return q.covers(q.start)
}

func (q *inquiry) startsAfter() bool   { return q.coverage() == no }
func (q *inquiry) surelyCovered() bool { return q.coverage() == yes }

// fromCreation reports whether no record of the subscription is missing.
func (q *inquiry) fromCreation() bool {
	first, tracking := q.Records[0], q.status.Tracking
	switch {
	case tracking.Start == nil:
		return true
	case len(tracking.Seeks) == 0:
		return first.Offset <= tracking.Start.Revision
	case q.status.CreatedAt.IsZero(): // the first release wrote the status
		return false
	}
	// A seek or a malformed record may have followed the creation within its millisecond.
	valid := slices.IndexFunc(q.Records, func(r Record) bool { return r.Subscription != nil })
	return valid >= 0 && q.Records[valid].Subscription.Seek == nil && q.Records[valid].Time.UnixMilli() <= q.status.CreatedAt.UnixMilli()
}

// sought reports whether the present start has replaced another.
func (q *inquiry) sought() bool {
	if q.fromCreation() {
		starts := startsIn(q.Records)
		return len(starts) > 0 && starts[0].Revision < q.start.Revision || len(q.status.Tracking.Seeks) > 1
	}
	return len(q.status.Tracking.Seeks) > 0
}

// soughtAt returns when the present start was asked for, if a seek did that.
func (q *inquiry) soughtAt() (at time.Time, known bool) {
	if !q.sought() {
		return at, false
	}
	if i := slices.IndexFunc(q.Records, func(r Record) bool { return r.Offset == q.start.Revision }); i >= 0 {
		return q.Records[i].Time, true
	}
	return q.start.At, q.start.Kind == statusrecord.StartNow
}

// earlierStart says whether a start before the present one covered the event.
func (q *inquiry) earlierStart() certainty {
	switch {
	case !q.sought():
		return no
	case q.Event.Time.UnixMilli() > q.Created.UnixMilli():
		return yes
	case !q.fromCreation():
		return perhaps
	}
	most := no
	for _, start := range startsIn(q.Records) {
		if start.Revision < q.start.Revision {
			most = max(most, q.covers(start))
		}
	}
	return most
}

// seekUnanswered reports whether a record that the status does not answer yet may move the subscription.
func (q *inquiry) seekUnanswered() bool {
	if q.status.Tracking.Start == nil {
		return false
	}
	var obeyed []string
	for _, r := range q.Records {
		switch s := r.Subscription; {
		case s == nil || s.Seek == nil:
		case r.Offset <= q.status.Revision:
			obeyed = append(obeyed, s.Seek.ID)
		case !slices.Contains(obeyed, s.Seek.ID):
			return true
		}
	}
	return false
}

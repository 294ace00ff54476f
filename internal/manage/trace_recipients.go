package manage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
)

const (
	usualRecipients = 100
	mostRecipients  = 1000
)

// Recipients is the traces of one event for the subscriptions that select it or have logged it, in the order of their ids.
type Recipients struct {
	// Traces leave the event out. It is never nil.
	Traces []Recipient `json:"subscriptions"`
	// More counts those that the limit left out.
	More int `json:"more,omitempty"`
	// LogIncomplete means that time ran out in the delivery log, so one that no longer selects the event may be missing.
	LogIncomplete bool `json:"log_incomplete,omitempty"`
}

// Recipient is one trace among Recipients.
type Recipient struct {
	Trace
	// Deleted means that the subscription no longer exists. Another may have its id.
	Deleted bool `json:"deleted,omitempty"`
}

// recipientKey names a subscription that exists, or the deleted ones that had its id.
type recipientKey struct {
	id      string
	deleted bool
}

func (a recipientKey) compare(b recipientKey) int {
	switch {
	case a.id != b.id || a == b:
		return strings.Compare(a.id, b.id)
	case a.deleted:
		return 1
	}
	return -1
}

// Recipients says which of the caller's webhooks select an event that FindEvents has returned to it, or have logged
// it, and what became of it for the first limit of them. Zero stands for 100, and the most is 1,000.
func (c Caller) Recipients(ctx context.Context, e Event, limit int) (Recipients, error) {
	if limit < 0 {
		return Recipients{}, invalidRead("/limit", "must be a whole number from 1 to 1000")
	}
	limit = min(cmp.Or(limit, usualRecipients), mostRecipients)
	var r Recipients
	err := c.withTracer(ctx, 0, func(ctx context.Context, t *tracer) error {
		if err := cmp.Or(c.store.SyncTable(ctx), t.setEvent(ctx, e)); err != nil {
			return err
		}
		selecting, err := t.selecting(ctx)
		if err != nil {
			return err
		}
		listed := make(map[recipientKey][]Attempt, len(selecting))
		for _, id := range selecting {
			listed[recipientKey{id: id}] = nil
		}
		whole, err := t.addLogged(ctx, listed, limit)
		if err != nil {
			return err
		}
		all := slices.SortedFunc(maps.Keys(listed), recipientKey.compare)
		r.More, r.LogIncomplete = max(len(all)-limit, 0), !whole
		r.Traces, err = t.concludeAll(ctx, all[:len(all)-r.More], listed, !whole)
		return err
	})
	if err != nil {
		return Recipients{}, err
	}
	return r, nil
}

func (t *tracer) concludeAll(ctx context.Context, shown []recipientKey, attempts map[recipientKey][]Attempt, cutShort bool) ([]Recipient, error) {
	all := make(map[string]*traced, len(shown))
	for _, l := range shown {
		found, granted := t.recipient(l.id)
		if l.deleted || !granted {
			continue
		}
		s, err := t.begin(ctx, found)
		if err != nil {
			return nil, err
		}
		for _, a := range attempts[l] {
			t.addAttempt(s, a)
		}
		s.evidence.LogCutShort, all[l.id] = cutShort, s
	}
	if err := t.readLetters(ctx, all); err != nil {
		return nil, err
	}
	traces := make([]Recipient, 0, len(shown))
	for _, l := range shown {
		if l.deleted {
			traces = append(traces, Recipient{Trace: t.concludeDeleted(l.id, attempts[l]), Deleted: true})
		} else if s := all[l.id]; s != nil {
			one, err := t.conclude(ctx, s)
			if err != nil {
				return nil, err
			}
			one.Event = nil
			traces = append(traces, Recipient{Trace: one})
		}
	}
	return traces, nil
}

// concludeDeleted goes by the attempts alone, since a deleted subscription has no status or position.
func (t *tracer) concludeDeleted(id string, attempts []Attempt) Trace {
	result := Trace{
		SubscriptionID: id, EventID: t.found.ID, Topic: t.event.Topic, Partition: new(t.event.Place.Partition),
		Offset: new(t.event.Offset), Attempts: withoutGrants(Log{Attempts: attempts}).Attempts,
	}
	words := func(a Attempt) string {
		return fmt.Sprintf("at %s (%s)", a.Timestamp.UTC().Format(time.RFC3339), a.Result())
	}
	if i := slices.IndexFunc(attempts, func(a Attempt) bool { return a.Outcome == deliverylog.Delivered }); i >= 0 {
		result.Verdict, result.Detail = VerdictDelivered, "It was delivered "+words(attempts[i])+". The subscription has since been deleted."
	} else {
		result.Verdict, result.Detail = VerdictUnknown, "Its last logged attempt failed "+words(attempts[len(attempts)-1])+
			". The subscription has since been deleted, so its position is no longer kept."
	}
	return result
}

// recipient returns a webhook of the event's feed that is within the caller's grants.
func (t *tracer) recipient(id string) (s stored, granted bool) {
	s, err := t.get(id)
	if err != nil || s.isSaved() {
		return s, false
	}
	return s, t.mayReceive(s.reach()) == nil && s.followsNotices() == (t.event.Topic == t.names.Notices)
}

// recipientOf says whose attempt it is, unless the caller may not know. The log names no owner, so only an admin
// learns of a deleted subscription.
func (t *tracer) recipientOf(ctx context.Context, a Attempt) (_ recipientKey, shown bool, _ error) {
	s, granted := t.recipient(a.SubscriptionID)
	if granted {
		created, err := t.creationOf(ctx, s)
		if err != nil || !a.Timestamp.Before(created) {
			return recipientKey{id: s.ID}, err == nil && t.maySee(a, s.reach()), err
		}
		// The time may be too late, and then the attempt was this subscription's.
		if _, known := s.recordedCreation(); !known {
			return recipientKey{}, false, nil
		}
	}
	// A feed and a method never change, so for an admin any other subscription with this id is a later one.
	return recipientKey{id: a.SubscriptionID, deleted: true}, t.grants.admin, nil
}

// addLogged adds the attempts that held the event, and their subscriptions. It reports whether it read all of the log.
func (t *tracer) addLogged(ctx context.Context, listed map[recipientKey][]Attempt, limit int) (whole bool, err error) {
	mention := deliverylog.Mention(t.found.ID)
	// holding has in order those whose attempts are held.
	var (
		holding []recipientKey
		failure error
	)
	whole, err = t.readSince(ctx, t.names.Deliveries, "", func(r *event.Record) {
		var a Attempt
		if failure != nil || !bytes.Contains(r.Value, mention) || json.Unmarshal(r.Value, &a) != nil || !t.heldBy(a) {
			return
		}
		l, shown, err := t.recipientOf(ctx, a)
		if failure = err; !shown {
			return
		}
		// Memory must not grow with the subscriptions that logged it, so one that is beyond any limit is only counted.
		listed[l] = withAttempt(listed[l], a, mostHeld)
		if i, held := slices.BinarySearchFunc(holding, l, recipientKey.compare); !held {
			holding = slices.Insert(holding, i, l)
		}
		if len(holding) > limit {
			listed[holding[limit]], holding = nil, holding[:limit]
		}
	})
	return whole, cmp.Or(err, failure)
}

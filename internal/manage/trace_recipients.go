package manage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

const (
	usualRecipients = 100
	mostRecipients  = 1000
)

// Recipients is the traces of one event for the subscriptions that select it or have logged it, in the order of their ids.
type Recipients struct {
	// Traces leave the event out. It is never nil.
	Traces []Trace `json:"subscriptions"`
	// More counts those that the limit left out.
	More int `json:"more,omitempty"`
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
		listed, err := t.selecting(ctx)
		if err != nil {
			return err
		}
		whole, err := t.addLogged(ctx, listed, limit)
		if err != nil {
			return err
		}
		ids := slices.Sorted(maps.Keys(listed))
		r.More = max(len(ids)-limit, 0)
		r.Traces, err = t.concludeAll(ctx, ids[:len(ids)-r.More], listed, !whole)
		return err
	})
	if err != nil {
		return Recipients{}, err
	}
	return r, nil
}

func (t *tracer) concludeAll(ctx context.Context, ids []string, attempts map[string][]Attempt, cutShort bool) ([]Trace, error) {
	all := make(map[string]*traced, len(ids))
	for _, id := range ids {
		found, granted := t.recipient(id)
		if !granted {
			continue
		}
		s, err := t.begin(ctx, found)
		if err != nil {
			return nil, err
		}
		for _, a := range attempts[id] {
			t.addAttempt(s, a)
		}
		s.evidence.LogCutShort, all[id] = cutShort, s
	}
	if err := t.readLetters(ctx, all); err != nil {
		return nil, err
	}
	traces := make([]Trace, 0, len(all))
	for _, id := range slices.Sorted(maps.Keys(all)) {
		one, err := t.conclude(ctx, all[id])
		if err != nil {
			return nil, err
		}
		one.Event = nil
		traces = append(traces, one)
	}
	return traces, nil
}

// recipient returns a webhook of the event's feed that is within the caller's grants.
func (t *tracer) recipient(id string) (s stored, granted bool) {
	s, err := t.get(id)
	if err != nil || s.isSaved() {
		return s, false
	}
	within := s.reach()
	return s, t.mayReceive(within) == nil && within.notices == (t.event.Topic == t.names.Notices)
}

// selecting returns, with no attempts yet, the caller's subscriptions whose newest record selects the event.
func (t *tracer) selecting(ctx context.Context) (map[string][]Attempt, error) {
	selecting := make(map[string][]Attempt)
	if t.found.Body == nil {
		return selecting, nil
	}
	var untried []string
	note := func(e table.Entry) { untried = append(untried, e.ID) }
	switch {
	case !t.grants.admin:
		t.store.Table.EachOwnedBy(t.grants.owner, note)
	case t.store.Validator == nil:
		t.store.Table.Each(note)
	default:
		// A processor's index answers for all but those that are paused or the like.
		t.store.Table.Part(t.event.Topic == t.names.Notices).Read(func(v table.View) {
			epochs, _ := v.NewMatcher().Match(t.found.Body) // the search has validated it
			for _, epoch := range epochs {
				selecting[v.Route(epoch).ID] = nil
			}
			for route := range v.Routes() {
				if !route.Mode.Indexed() {
					untried = append(untried, route.ID)
				}
			}
		})
	}
	for _, id := range untried {
		s, granted := t.recipient(id)
		if !granted {
			continue
		}
		if err := cmp.Or(ctx.Err(), t.pace(ctx, len(s.Record.Value))); err != nil {
			return nil, err
		}
		if t.try(s.Record.Offset, s.Record.Time, s.Record.Whole()).Selects {
			selecting[id] = nil
		}
	}
	return selecting, nil
}

// addLogged adds the attempts that held the event, and their subscriptions. It reports whether it read all of the log.
func (t *tracer) addLogged(ctx context.Context, listed map[string][]Attempt, limit int) (whole bool, err error) {
	mention := deliverylog.Mention(t.found.ID)
	// holding has in order the ids whose attempts are held, and lastHeld is its last once it is full.
	var (
		holding  []string
		lastHeld string
		failure  error
	)
	whole, err = t.readSince(ctx, t.names.Deliveries, "", func(r *event.Record) {
		var a Attempt
		if failure != nil || !bytes.Contains(r.Value, mention) || json.Unmarshal(r.Value, &a) != nil || !t.heldBy(a) {
			return
		}
		s, granted := t.recipient(a.SubscriptionID)
		if !granted || !t.maySee(a, s.reach()) {
			return
		}
		created, err := t.creationOf(ctx, s)
		if failure = err; err != nil || a.Timestamp.Before(created) {
			return
		}
		// Memory must not grow with the subscriptions that logged it, so one that is beyond any limit is only counted.
		held := listed[s.ID]
		if listed[s.ID] = held; s.ID <= lastHeld || lastHeld == "" {
			listed[s.ID] = withAttempt(held, a, mostHeld)
			if len(held) == 0 {
				i, _ := slices.BinarySearch(holding, s.ID)
				holding = slices.Insert(holding, i, s.ID)
			}
		}
		if len(holding) > limit {
			listed[holding[limit]], holding = nil, holding[:limit]
			lastHeld = holding[limit-1]
		}
	})
	return whole, cmp.Or(err, failure)
}

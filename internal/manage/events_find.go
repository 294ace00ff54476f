package manage

import (
	"cmp"
	"context"
	"time"

	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/state"
)

// usualSearchTime is for a caller who waits for one reply.
const usualSearchTime = 5 * time.Second

// Finding is what a search of the events came to, or has come to so far.
type Finding = history.Finding

// FindQuery asks for events by their id or their subject, whatever a subscription selects.
type FindQuery struct {
	ID, Subject, Source string
	// SubscriptionID, if set, has its feed searched, and its tier stand for the default one.
	SubscriptionID string
	// From is what ParseTime reads, and has the search go onwards from there. Otherwise it goes newest first.
	From string
	// Limit is 1, and SearchFor a few seconds, unless they say.
	Limit     int
	SearchFor time.Duration
	// Progress, if set, is called about once a second.
	Progress func(Finding)
}

// FindEvents searches all that the caller may see. Only an admin is told of a record that has the id but is no event.
func (c Caller) FindEvents(ctx context.Context, q FindQuery) (found Finding, err error) {
	if q.ID == "" && q.Subject == "" {
		return found, invalidRead("/id", "is required: give an event's id or its subject")
	}
	if q.From == state.Now {
		return found, invalidRead("/from", "is where the search begins, so now leaves nothing to search: give a time shortly before the event")
	}
	search, err := EventsQuery{From: q.From, Limit: max(q.Limit, 1)}.span()
	if err != nil {
		return found, err
	}
	if search.Wanted, search.Notices, err = c.searchable(ctx, q.SubscriptionID); err != nil {
		return found, err
	}
	search.Wanted.ID, search.Wanted.Subject, search.Wanted.Invalid = q.ID, q.Subject, c.grants.admin && q.ID != ""
	if granted := search.Wanted.Source; q.Source != "" {
		search.Wanted.Source = func(source string) bool { return source == q.Source && (granted == nil || granted(source)) }
	}
	searchFor := cmp.Or(q.SearchFor, usualSearchTime)
	err = c.asReader(ctx, reading{query: search}, func(ctx context.Context, r reading) (err error) {
		ctx, cancel := context.WithTimeout(ctx, searchFor+longestRead)
		defer cancel()
		found, err = c.history.Find(ctx, r.query, searchFor, q.Progress)
		return cmp.Or(err, c.requireKey(ctx))
	})
	if err != nil {
		return Finding{}, err
	}
	return found, nil
}

// searchable returns what the caller may see of a subscription's feed in its tier, or of the events in the default tier.
func (c Caller) searchable(ctx context.Context, subscriptionID string) (_ history.Selection, notices bool, err error) {
	var within reach
	if subscriptionID != "" {
		ctx, cancel := context.WithTimeout(ctx, CallTimeout)
		defer cancel()
		s, err := c.findGranted(ctx, subscriptionID)
		if err != nil {
			return history.Selection{}, false, err
		}
		within = s.reach()
	} else if err := c.mayReadSome("", ""); err != nil {
		return history.Selection{}, false, err
	}
	if within.notices {
		own, err := noticesOf(c.grants.owner, c.grants.admin)
		return own, true, err
	}
	granted, err := c.granted(within.tier)
	return granted, false, asParameter(err)
}

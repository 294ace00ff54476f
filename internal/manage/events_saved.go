package manage

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

var errSelectionChanged = conflict("the subscription now selects or shapes its events differently: connect again with the last cursor")

// savedSelection is what an open reading remembers of its subscription, to notice that it has changed.
type savedSelection struct {
	id       string
	revision int64
	expires  time.Time
	digest   [sha256.Size]byte
}

func (c Caller) selectSaved(ctx context.Context, q EventsQuery, r *reading) error {
	if q.Source != "" || len(q.Types) > 0 || len(q.Filter) > 0 || len(q.Fields) > 0 || q.Tier != "" {
		return invalidRead("/subscription_id", "selects and shapes as the subscription does: leave out source, events, filter, fields and tier")
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	s, err := c.findGranted(ctx, q.SubscriptionID)
	if err != nil {
		return err
	}
	if err := c.pace(ctx, len(s.Record.Value)); err != nil {
		return err
	}
	if err := s.readable(); err != nil {
		return err
	}
	whole := s.Record.Whole()
	if whole.Tier != "" && c.store.Validator == nil && c.gates() == nil {
		return conflict(fmt.Sprintf("the subscription has the tier %q, which only the gates define: give the processors' --gates", whole.Tier))
	}
	if err := c.compileSaved(whole, &r.query); err != nil {
		return unreadable(err)
	}
	r.source, r.start = whole.SourceDID, s.startOfReading()
	r.saved = &savedSelection{id: s.ID, revision: s.Record.Offset, expires: s.expiry(), digest: digestOfSelection(whole)}
	return nil
}

// compileSaved needs a subscription that the caller may receive: its scope and source are then within the grants.
func (c Caller) compileSaved(s *state.Subscription, q *history.Query) (err error) {
	if q.Shape, err = shape.Compile(s.Fields, s.Template); err != nil {
		return err
	}
	if q.Notices = s.Feed == state.FeedNotices; !q.Notices {
		if q.Wanted.Selector, err = filter.Compile(s.Selection, c.gates()); err != nil {
			return err
		}
		q.Granted, err = c.granted(s.Tier)
		return err
	}
	// Notices have no gate, and their owner in place of a scope.
	wanted := s.Selection
	wanted.Tier, wanted.Scope = "", scope.OfNotices(s.Owner, s.AllOwners)
	if q.Wanted.Selector, err = filter.Compile(wanted, nil); err != nil {
		return err
	}
	q.Granted, err = noticesOf(s.Owner, s.AllOwners)
	return err
}

func noticesOf(owner string, allOwners bool) (all history.Selection, err error) {
	all.Selector, err = filter.Compile(filter.Selection{EventTypes: everyType, Scope: scope.OfNotices(owner, allOwners)}, nil)
	return all, err
}

func unreadable(why error) error {
	return conflict(fmt.Sprintf("the subscription is not valid, so it selects nothing until it is fixed: %v", why))
}

// readable refuses a subscription that selects nothing now. What stops only a webhook's requests, such as a pause or a
// failed challenge, does not count: reading is how its owner gets the events meanwhile.
func (s stored) readable() error {
	if problem := s.malformed(); problem != nil {
		return unreadable(problem)
	}
	if ends := s.expiry(); !ends.IsZero() && !time.Now().Before(ends) {
		return ExpiredError{At: ends}
	}
	if parsed := s.Record.Subscription; parsed.Paused && parsed.DeliveryMethod == state.MethodSSE {
		return conflict("the subscription is paused: resume it, and go on from the last cursor")
	}
	return nil
}

// startOfReading is where the subscription was created or last sought to.
func (s stored) startOfReading() history.Start {
	var start *statusrecord.Start
	if s.Status != nil {
		start = s.Status.Tracking.Start
	}
	// A status from before a deletion is of another subscription.
	if len(s.Unanswered) > 0 && s.Unanswered[0].Deleted {
		start = nil
	}
	if start != nil && start.Kind == statusrecord.StartEarliest {
		return history.Start{}
	} else if start != nil {
		return history.Start{Time: start.At}
	}
	asked := s.Record.Subscription.StartFrom
	if at, isTime := ParseTime(asked); isTime || asked == state.Earliest {
		return history.Start{Time: at}
	}
	return history.Start{Time: s.Record.Time}
}

func digestOfSelection(s *state.Subscription) [sha256.Size]byte {
	text, _ := json.Marshal(&state.Subscription{ // it was parsed from JSON
		Selection: s.Selection, Owner: s.Owner, Feed: s.Feed, AllOwners: s.AllOwners, Fields: s.Fields, Template: s.Template,
	})
	return sha256.Sum256(text)
}

// checkSaved returns why a reading by the subscription must end, or nil.
func (c Caller) checkSaved(saved *savedSelection, now time.Time) error {
	if c.store.Table.Revision(saved.id) == saved.revision && (saved.expires.IsZero() || now.Before(saved.expires)) {
		return nil
	}
	s, err := c.get(saved.id)
	if err != nil {
		return err
	}
	if err := s.readable(); err != nil {
		return err
	}
	if digestOfSelection(s.Record.Whole()) != saved.digest {
		return errSelectionChanged
	}
	saved.revision, saved.expires = s.Record.Offset, s.expiry()
	return nil
}

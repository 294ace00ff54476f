package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/state"
)

// MostRedelivered bounds the ids of one redelivery.
const MostRedelivered = 100

// RedeliveryQuery names the events to send again.
type RedeliveryQuery struct {
	EventIDs []string
	Source   string
	// From is what ParseTime reads, and has the search go onwards from there. Otherwise it goes newest first.
	From string
	// SearchFor is a few seconds unless it says.
	SearchFor time.Duration
	// Wait is how long to wait for the results. What is not sent by then is still sent.
	Wait time.Duration
}

// Redelivery says what became of each id.
type Redelivery struct {
	SubscriptionID string `json:"subscription_id"`
	// Accepted are being sent, in this order.
	Accepted []string `json:"accepted"`
	// NotFound also has the ids of events outside the caller's grants.
	NotFound    []string `json:"not_found"`
	NotSelected []string `json:"not_selected"`
	// SearchIncomplete means that time ran out, so that an id which was not found may still be in the log.
	SearchIncomplete bool `json:"search_incomplete,omitempty"`

	// Results has the first of the accepted ids, as far as they had come when the wait ended.
	Results []RedeliveryResult `json:"results,omitempty"`
	// Stopped says why the others will not be sent.
	Stopped string `json:"stopped,omitempty"`
}

// RedeliveryResult is what became of one event.
type RedeliveryResult struct {
	EventID string `json:"event_id"`
	request.Result
}

// Redeliver has the events of those ids sent again, if the subscription selects them. It changes no position.
func (c Caller) Redeliver(ctx context.Context, id string, q RedeliveryQuery) (Redelivery, error) {
	done, places, err := c.findForRedelivery(ctx, id, q)
	if err != nil || len(places) == 0 {
		return done, err
	}
	if !c.grants.admin {
		if err := c.markUnlettered(ctx, id, places); err != nil {
			return Redelivery{}, err
		}
	}
	requests := []request.Request{request.NewRedelivery(id, places)}
	if _, err := c.askAndAwait(ctx, requests, q.Wait); err != nil {
		return Redelivery{}, err
	}
	return c.withResults(done, requests[0]), nil
}

// RunRedelivery is Redeliver for a command: it waits for all results, and withdraws the rest if it is interrupted or no
// processor has reported for the length of Wait. It then returns what is known with the error.
func (c Caller) RunRedelivery(ctx context.Context, id string, q RedeliveryQuery) (Redelivery, error) {
	if err := c.requireAdmin(); err != nil {
		return Redelivery{}, err
	}
	if err := c.loadCheckpoints(ctx, "reading topic "+c.names.Checkpoints); err != nil {
		return Redelivery{}, err
	}
	done, places, err := c.findForRedelivery(ctx, id, q)
	if err != nil || len(places) == 0 {
		return done, err
	}
	r, err := c.run(ctx, request.NewRedelivery(id, places), q.Wait, func(int) {})
	if errors.Is(err, errUnattended) {
		err = fmt.Errorf("%w, and that no processor is of the first release, which cannot redeliver", err)
	}
	return c.withResults(done, r), err
}

func (c Caller) withResults(done Redelivery, r request.Request) Redelivery {
	for i, result := range r.Results[:min(len(r.Results), len(done.Accepted))] {
		done.Results = append(done.Results, RedeliveryResult{done.Accepted[i], result})
	}
	done.Stopped = c.whyStopped(r)
	return done
}

func (q RedeliveryQuery) check() error {
	switch empty := slices.Index(q.EventIDs, ""); {
	case len(q.EventIDs) == 0 || len(q.EventIDs) > MostRedelivered:
		return invalidRead("/event_ids", fmt.Sprintf("must have 1 to %d ids, and has %d", MostRedelivered, len(q.EventIDs)))
	case empty >= 0:
		return invalidRead(fmt.Sprintf("/event_ids/%d", empty), "is empty: give an event's id")
	case q.From == state.Now:
		return invalidRead("/from", "is where the search begins, so now leaves nothing to search: give a time shortly before the events")
	}
	return nil
}

// findForRedelivery returns the places of the accepted events, in the order of the log.
func (c Caller) findForRedelivery(ctx context.Context, id string, q RedeliveryQuery) (Redelivery, []request.Place, error) {
	span, err := EventsQuery{From: q.From, NewestFirst: q.From == "", Transient: true}.span()
	if err = cmp.Or(q.check(), err); err != nil {
		return Redelivery{}, nil, err
	}
	search, err := c.planIDSearch(ctx, id, q)
	if err != nil {
		return Redelivery{}, nil, err
	}
	span.Notices = search.reach.notices
	if err := c.asReader(ctx, reading{query: span}, search.run); err != nil {
		return Redelivery{}, nil, explainRead(err)
	}
	done := Redelivery{SubscriptionID: id, Accepted: []string{}, NotFound: []string{}, NotSelected: []string{}, SearchIncomplete: search.more}
	for _, id := range search.missing {
		if search.passedOver[id] {
			done.NotSelected = append(done.NotSelected, id)
		} else {
			done.NotFound = append(done.NotFound, id)
		}
	}
	done.Accepted = slices.AppendSeq(done.Accepted, maps.Keys(search.found))
	slices.SortFunc(done.Accepted, func(first, second string) int {
		a, b := search.found[first], search.found[second]
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	places := make([]request.Place, len(done.Accepted))
	for i, id := range done.Accepted {
		places[i] = search.found[id]
	}
	return done, places, nil
}

// idSearch looks for several ids in one pass over all that the caller may see. It goes on after an event that the
// subscription does not select, as another source may have used the same id.
type idSearch struct {
	Caller
	reach     reach
	source    string
	selection *eventCheck
	searchFor time.Duration

	missing    []string
	found      map[string]request.Place
	passedOver map[string]bool
	more       bool
}

func (c Caller) planIDSearch(ctx context.Context, id string, q RedeliveryQuery) (*idSearch, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	s, err := c.findSending(ctx, id)
	if err != nil {
		return nil, err
	}
	if problem := s.malformed(); problem != nil {
		return nil, unreadable(problem)
	}
	whole := *s.Record.Whole()
	if c.store.Validator == nil && c.gates() == nil {
		whole.Tier = "" // a command leaves the gate to the processor that sends
	}
	var selected history.Query
	if err := c.compileSaved(&whole, &selected); err != nil {
		return nil, unreadable(err)
	}
	search := &idSearch{
		Caller: c, reach: s.reach(), source: q.Source, selection: newEventCheck(selected.Wanted), searchFor: cmp.Or(q.SearchFor, usualSearchTime),
		found: make(map[string]request.Place), passedOver: make(map[string]bool),
	}
	for _, id := range q.EventIDs {
		if !slices.Contains(search.missing, id) {
			search.missing = append(search.missing, id)
		}
	}
	return search, nil
}

func (s *idSearch) run(ctx context.Context, r reading) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.searchFor+longestRead)
	defer cancel()
	for q, until := r.query, time.Now().Add(s.searchFor); ; {
		if q.Wanted, err = s.wanted(); err != nil {
			return invalidRead("/event_ids", "cannot be searched for: "+err.Error())
		}
		q.Limit = len(s.missing)
		err := s.history.Read(ctx, q, func(page history.Page) error {
			for _, e := range page.Events {
				s.take(e)
			}
			q.Cursor, s.more = page.Cursor, page.More && len(s.missing) > 0
			return nil
		})
		if err != nil || !s.more || time.Now().After(until) {
			return cmp.Or(err, s.requireKey(ctx))
		}
	}
}

func (s *idSearch) take(e history.Event) {
	at := slices.Index(s.missing, e.ID)
	switch {
	case at < 0:
	case s.selection.selects(e.Body):
		s.found[e.ID] = request.Place{Topic: e.Topic, Partition: e.Partition, Offset: e.Offset, UnixMilli: e.Time.UnixMilli()}
		s.missing = slices.Delete(s.missing, at, at+1)
	default:
		s.passedOver[e.ID] = true
	}
}

// wanted selects the missing ids within the caller's grants.
func (s *idSearch) wanted() (within history.Selection, err error) {
	ids, _ := json.Marshal(s.missing) // strings always encode
	byID := filter.Selection{
		EventTypes: everyType,
		Filter:     &filter.Filter{Match: "all", Conditions: []filter.Condition{{Path: "id", Op: "in", Value: ids}}},
	}
	if s.reach.notices {
		byID.Scope = scope.OfNotices(s.grants.owner, s.grants.admin)
	}
	if s.reach.notices || s.grants.admin {
		within.Selector, err = filter.Compile(byID, nil)
	} else {
		byID.Tier = s.reach.tier
		within, err = s.withinGrants(byID)
	}
	if granted := within.Source; s.source != "" {
		within.Source = func(source string) bool { return source == s.source && (granted == nil || granted(source)) }
	}
	return within, err
}

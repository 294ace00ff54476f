package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	eventsOnAPage = 50
	// searchTimeout leaves a search its own time, and then time for the trace or the sending.
	searchTimeout        = 40 * time.Second
	subscriptionsOffered = 100
)

var eventRoutes = []route{
	{method: http.MethodGet, path: "/events", answer: listEvents, within: searchTimeout},
	{method: http.MethodGet, path: "/events/event", answer: showEvent, within: searchTimeout},
	{method: http.MethodGet, path: "/events/trace", answer: showTrace, within: searchTimeout},
	{method: http.MethodPost, path: "/events/redeliver", answer: redeliverEvent, within: searchTimeout},
}

// eventSearch is the query of a page about events, as a form.
type eventSearch struct {
	*typedForm
	ID, Type, Source, Subject, Filter, From, Subscription, Order string
	// from is From as manage takes it.
	from string
}

func readEventSearch(c call) eventSearch {
	trimmed := func(name string) string { return strings.TrimSpace(c.FormValue(name)) }
	s := eventSearch{
		typedForm: &typedForm{}, ID: c.FormValue("id"), Type: trimmed("type"), Source: c.FormValue("source"), Subject: c.FormValue("subject"),
		Filter: trimmed("filter"), From: trimmed("from"), Subscription: trimmed("subscription"), Order: trimmed("order"),
	}
	for pointer, control := range map[string]string{
		"/id": "id", "/events": "type", "/source": "source", "/filter": "filter", "/from": "from", "/subscription_id": "subscription",
	} {
		s.Faults.place(pointer, control)
	}
	if at, ok := parseSince(s.From, time.Now()); ok {
		s.from = at.Format(time.RFC3339Nano)
	} else if s.From != "" {
		s.Faults.add("from", "must be a time in UTC, such as 2026-01-31 12:00, or how long ago, such as 15m or 2h")
	}
	return s
}

// parseSince also reads a time as the console shows it, and one that has no zone, which it takes for UTC.
func parseSince(text string, now time.Time) (time.Time, bool) {
	if at, ok := manage.ParseTime(text); ok {
		return at, true
	}
	if long, err := time.ParseDuration(text); err == nil && long > 0 {
		return now.Add(-long), true
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(strings.TrimSuffix(text, " UTC"), "T", " ", 1)); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// refused puts an error at its field if it has one, and otherwise returns it.
func (s eventSearch) refused(c call, err error) error {
	if err == nil {
		return nil
	}
	r := c.refusal(err)
	if r.Status == http.StatusNotFound && s.Subscription != "" {
		r.Pointer = "/subscription_id"
	} else if r.Pointer == "/subscription_id" {
		r.Detail = "selects its own events, so leave the type, source and filter empty"
	}
	if s.Faults.controlOf(r.Pointer) == "" {
		return err
	}
	s.refuse(r)
	return nil
}

func (s eventSearch) listPath(cursor string) string {
	return withQuery("/events", "id", s.ID, "type", s.Type, "source", s.Source, "subject", s.Subject, "filter", s.Filter,
		"from", s.From, "subscription", s.Subscription, "order", s.Order, "cursor", cursor)
}

type eventList struct {
	eventSearch
	Events    []eventRow
	Warnings  []string
	Pager     pager
	Searching bool
	// Answered is false if the search was refused.
	Answered bool
}

type eventRow struct {
	ID, Type, Source, Subject, Path string
	Time                            time.Time
}

// eventPath has the event's time, so that its page needs no long search.
func eventPath(page, id, source, subscription string, at time.Time) string {
	return withQuery(page, "id", id, "source", source, "subscription", subscription, "from", at.UTC().Format(time.RFC3339Nano))
}

func listEvents(ctx context.Context, c call) error {
	list := eventList{eventSearch: readEventSearch(c)}
	list.Searching = list.listPath("") != "/events"
	if len(list.Faults.List) == 0 {
		if err := list.refused(c, list.read(ctx, c)); err != nil {
			return err
		}
	}
	return render(c, page{Template: "events", Title: "Events", Section: "/events", Status: list.status()}, list)
}

func (l *eventList) read(ctx context.Context, c call) error {
	q := manage.EventsQuery{
		SubscriptionID: l.Subscription, Source: l.Source, Types: strings.Fields(strings.ReplaceAll(l.Type, ",", " ")), Filter: []byte(l.Filter),
		ID: strings.TrimSpace(l.ID), Subject: l.Subject, From: l.from, Cursor: c.FormValue("cursor"),
		Limit: eventsOnAPage, NewestFirst: l.Order != "oldest",
	}
	return c.caller.ReadEvents(ctx, q, func(p manage.Page) error {
		for _, e := range p.Events {
			row := eventRow{ID: e.ID, Type: e.Type, Time: e.Time}
			// What a subscription selects is shaped, and a template's "source" need not be the event's.
			if row.Path = eventPath("/events/trace", e.ID, "", l.Subscription, e.Time); l.Subscription == "" {
				row.Source, row.Subject = attribute(e.Body, "source"), attribute(e.Body, "subject")
				row.Path = eventPath("/events/event", e.ID, row.Source, "", e.Time)
			}
			l.Events = append(l.Events, row)
		}
		for _, w := range p.Warnings {
			l.Warnings = append(l.Warnings, w.Detail)
		}
		if l.Answered = true; q.Cursor != "" {
			l.Pager.First = l.listPath("")
		}
		if p.More {
			l.Pager.Next = l.listPath(p.Cursor)
		}
		return nil
	})
}

// subscriptionChoices returns some ids to suggest. Any other can be typed, so an error only leaves them out.
func subscriptionChoices(ctx context.Context, c call) (ids []string) {
	views, _, _ := c.caller.List(ctx, manage.ListQuery{Limit: subscriptionsOffered})
	for _, v := range views {
		ids = append(ids, v.ID)
	}
	return ids
}

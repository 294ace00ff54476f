package console

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	recipientsOnAPage = 50
	// resentWait is how long a page waits for what it has had sent again.
	resentWait = 5 * time.Second
)

var verdicts = map[manage.Verdict]struct{ name, tone string }{
	manage.VerdictDelivered:    {"Delivered", "ok"},
	manage.VerdictOwed:         {"Still owed", "warn"},
	manage.VerdictFiltered:     {"Filtered out", "info"},
	manage.VerdictBeforeStart:  {"Before the start", "info"},
	manage.VerdictSkipped:      {"Skipped", "info"},
	manage.VerdictDeadLettered: {"Dead-lettered", "bad"},
	manage.VerdictInvalid:      {"Not a valid event", "bad"},
	manage.VerdictGap:          {"Lost in a gap", "bad"},
	manage.VerdictNotFound:     {"Not found", ""},
	manage.VerdictUnknown:      {"Unknown", ""},
}

type eventPage struct {
	eventSearch
	Event                     manage.Event
	EventSource, EventSubject string
	// At is the event's time, for the searches that follow from here.
	At         string
	Recipients manage.Recipients
	// NoRecipients says why they are not known.
	NoRecipients string
	Choices      []string
	Admin        bool
}

func showEvent(ctx context.Context, c call) error {
	s := readEventSearch(c)
	if s.ID == "" || len(s.Faults.List) > 0 {
		return c.redirect(s.listPath(""), "")
	}
	found, err := c.caller.FindEvents(ctx, manage.FindQuery{ID: s.ID, Source: s.Source, From: s.from, SubscriptionID: s.Subscription})
	switch {
	case err != nil:
		return err
	case len(found.Events) > 0:
	case found.Invalid != nil:
		return refuse(http.StatusNotFound, "a record has that id, but it is not a valid event: %v", found.Invalid.Fault)
	case found.Complete:
		return refuse(http.StatusNotFound, "none of the events that are still kept has that id: check it, or search by subject")
	default:
		return refuse(http.StatusNotFound, "no event from %s to %s has that id: search the events with a time shortly before it",
			utc(found.From), utc(found.To))
	}
	e := found.Events[0]
	p := eventPage{
		eventSearch: s, Event: e, EventSource: attribute(e.Body, "source"), EventSubject: attribute(e.Body, "subject"),
		At: e.Time.UTC().Format(time.RFC3339Nano), Choices: subscriptionChoices(ctx, c), Admin: c.key.IsAdmin(),
	}
	if p.Recipients, err = c.caller.Recipients(ctx, e, recipientsOnAPage); err != nil {
		p.NoRecipients = c.refusal(err).Detail
	}
	return render(c, page{Template: "event", Title: "Event " + shorten(60, e.ID), Section: "/events"}, p)
}

type tracePage struct {
	eventSearch
	// Trace is nil until both an event and a subscription are named.
	Trace   *manage.Trace
	Choices []string
}

func showTrace(ctx context.Context, c call) error {
	p := tracePage{eventSearch: readEventSearch(c), Choices: subscriptionChoices(ctx, c)}
	if p.ID != "" && p.Subscription != "" && len(p.Faults.List) == 0 {
		t, err := c.caller.Trace(ctx, manage.TraceQuery{SubscriptionID: p.Subscription, EventID: p.ID, Source: p.Source, From: p.from})
		if err == nil {
			p.Trace = &t
		} else if err := p.refused(c, err); err != nil {
			return err
		}
	}
	return render(c, page{Template: "trace", Title: "Trace an event", Section: "/events", Status: p.status()}, p)
}

func redeliverEvent(ctx context.Context, c call) error {
	s := readEventSearch(c)
	back := withQuery("/events/trace", "id", s.ID, "subscription", s.Subscription, "source", s.Source, "from", s.From)
	if len(s.Faults.List) > 0 {
		return c.redirect(back, "")
	}
	if !c.confirmed() {
		return c.ask(question{Title: "Send this event again?", Button: "Redeliver", Cancel: back, Section: "/events",
			Text: "The event " + shorten(100, s.ID) + " is sent to " + s.Subscription + " now, freshly signed, even if it has arrived before."})
	}
	done, err := c.caller.Redeliver(ctx, s.Subscription, manage.RedeliveryQuery{EventIDs: []string{s.ID}, Source: s.Source, From: s.from, Wait: resentWait})
	switch {
	case err != nil:
		return err
	case len(done.NotSelected) > 0:
		return refuse(http.StatusConflict, "the subscription does not select this event, so it was not sent: change its types or its filter first")
	case len(done.Accepted) == 0:
		return refuse(http.StatusNotFound, "the event was not found, so it was not sent: trace it with a time shortly before it")
	case len(done.Results) > 0 && done.Results[0].Delivered:
		return c.redirect(back, "The event was sent again, and delivered.")
	case len(done.Results) == 0 && done.Stopped == "":
		return c.redirect(back, "The event is being sent again. Reload this page to see the attempt.")
	}
	why := done.Stopped
	if len(done.Results) > 0 {
		why = cmp.Or(done.Results[0].Summary, why)
	}
	return refuse(http.StatusConflict, "the event was not delivered: %s", why)
}

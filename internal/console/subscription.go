package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

const (
	usualAttempts, moreAttempts = 10, 100
	// Others' attempts fill the log too, so a page that is loaded, or refreshed, looks only at its end.
	attemptsGlance, attemptsSearch = 2 * time.Millisecond, 2 * time.Second
	// An attempt shows this many ids at once, and the rest, up to the most that can be redelivered, on request.
	idsAtOnce = 2
)

type subscriptionPage struct {
	manage.Diagnosis
	// URL is the page's own.
	URL string
	// Restricted means that the key may only read, pause and delete it.
	Restricted bool
	// Sends is false for a saved selection.
	Sends, Rotating bool
	Plots           plots
	Log             attemptList
	Settings        []setting
}

func (p subscriptionPage) Active() bool   { return p.Status.Status == state.Active }
func (p subscriptionPage) IsPaused() bool { return p.Status.Status == state.Paused }
func (p subscriptionPage) Testable() bool { return p.Sends && (p.Active() || p.IsPaused()) }
func (p subscriptionPage) Retrying() bool { return p.Active() && !p.FailingSince.IsZero() }
func (p subscriptionPage) Pausable() bool {
	return p.Active() || p.Status.Status == state.PendingVerification
}

// OnlyOperatorCanHelp means that the operator's words come first. A customer has none.
func (p subscriptionPage) OnlyOperatorCanHelp() bool {
	stopped := p.Processors != nil && *p.Processors == 0
	return p.Explanation != p.ForCustomer && (stopped || len(p.Stalls) > 0 && !p.Retrying() || p.Lag != nil && len(p.MissingTopics) > 0)
}

// Words splits the operator's diagnosis at its backquotes, so that every other piece is code.
func (p subscriptionPage) Words() (pieces []struct{ Text, Code string }) {
	for rest := p.Explanation; rest != ""; {
		var piece struct{ Text, Code string }
		piece.Text, rest, _ = strings.Cut(rest, "`")
		piece.Code, rest, _ = strings.Cut(rest, "`")
		pieces = append(pieces, piece)
	}
	return pieces
}

func showSubscription(ctx context.Context, c call) error {
	p, err := c.readSubscription(ctx, c.subscriptionID())
	if err != nil {
		return err
	}
	p.URL, p.Settings = c.server.url(subscriptionPath(p.ID)), settingsOf(p.View)
	return render(c, page{Template: "subscription", Title: p.ID, Section: "/subscriptions"}, p)
}

func (c call) readSubscription(ctx context.Context, id string) (p subscriptionPage, err error) {
	p.Diagnosis, err = c.caller.Diagnose(ctx, id)
	if isRefusal(err, http.StatusForbidden) {
		p.Restricted = true
		p.View, err = c.caller.Show(ctx, id)
		p.Explanation = "It is " + manage.StatusWords(p.Status, p.Answered) +
			". It receives events that your key does not cover, so you can only read its settings, pause it and delete it."
		p.ForCustomer = p.Explanation
		return p, err
	}
	if p.Sends = p.Reading == nil; err != nil || !p.Sends {
		return p, err
	}
	if p.Rotating, err = c.caller.HasPreviousSecret(ctx, id); err != nil {
		return p, err
	}
	// The diagnosis is worth showing without the rest.
	if activity, err := c.caller.Activity(ctx, id); err != nil {
		p.Plots.Off = c.refusal(err).Detail
	} else {
		p.Plots = plotsOf(activity)
	}
	p.Log = c.readAttempts(ctx, id)
	// The searches can take longer than a revocation may.
	_, err = c.authenticate()
	return p, err
}

type attemptList struct {
	Query    manage.AttemptsQuery
	Outcomes []choice
	// Rows has the newest first.
	Rows           []attemptRow
	SearchedBackTo time.Time
	// More is the page with more attempts, if there may be any.
	More  string
	Error string
}

type attemptRow struct {
	manage.Attempt
	// First and Rest are the ids that are shown, and Omitted counts the others.
	First, Rest []string
	Omitted     int
	// Test events are in no log, so they can be neither traced nor sent again.
	Test bool
}

var outcomeChoices = []choice{{"", "All"}, {"delivered", "Delivered"}, {"failed", "Failed"}, {"undeliverable", "Undeliverable"}}

func (c call) readAttempts(ctx context.Context, id string) attemptList {
	q := manage.AttemptsQuery{Limit: usualAttempts, SearchFor: attemptsSearch, EventID: c.FormValue("event_id"), Outcome: c.FormValue("outcome")}
	if c.FormValue("more") != "" {
		q.Limit = moreAttempts
	} else if q.EventID == "" && q.Outcome == "" {
		q.SearchFor = attemptsGlance
	}
	list := attemptList{Query: q, Outcomes: outcomeChoices}
	log, err := c.caller.Attempts(ctx, id, q)
	if err != nil {
		list.Error = c.refusal(err).Detail
		return list
	}
	for _, a := range slices.Backward(log.Attempts) {
		shown := a.EventIDs[:min(len(a.EventIDs), manage.MostRedelivered)]
		first := min(len(shown), idsAtOnce)
		list.Rows = append(list.Rows, attemptRow{
			Attempt: a, First: shown[:first], Rest: shown[first:], Omitted: len(a.EventIDs) - len(shown),
			Test: a.Partition < 0 && len(shown) == 1 && strings.HasPrefix(shown[0], "evt_test_"),
		})
	}
	if list.SearchedBackTo = log.SearchedBackTo; q.Limit == usualAttempts && (len(list.Rows) == q.Limit || q.SearchFor == attemptsGlance && !log.SearchedBackTo.IsZero()) {
		list.More = withQuery(subscriptionPath(id), "event_id", q.EventID, "outcome", q.Outcome, "more", "yes")
	}
	return list
}

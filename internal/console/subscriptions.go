package console

import (
	"context"
	"net/http"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

const subscriptionsPerPage = 25

var subscriptionRoutes = []route{
	{method: http.MethodGet, path: "/subscriptions", answer: listSubscriptions},
	{method: http.MethodGet, path: "/subscriptions/{id}", answer: showSubscription},
	{method: http.MethodPost, path: "/subscriptions/{id}/test", answer: backOnRefusal(sendTest)},
	{method: http.MethodPost, path: "/subscriptions/{id}/pause", answer: backOnRefusal(pauseSubscription)},
	{method: http.MethodPost, path: "/subscriptions/{id}/resume", answer: backOnRefusal(resumeSubscription)},
	{method: http.MethodPost, path: "/subscriptions/{id}/delete", answer: backOnRefusal(deleteSubscription)},
	{method: http.MethodPost, path: "/subscriptions/{id}/rotate", answer: backOnRefusal(rotateSecret)},
	{method: http.MethodPost, path: "/subscriptions/{id}/retire", answer: backOnRefusal(retireSecret)},
	{method: http.MethodGet, path: "/subscriptions/{id}/replay", answer: showReplay},
	{method: http.MethodPost, path: "/subscriptions/{id}/replay", answer: backOnRefusal(replay)},
	{method: http.MethodGet, path: "/subscriptions/{id}/redeliver", answer: showRedelivery},
	{method: http.MethodPost, path: "/subscriptions/{id}/redeliver", answer: redeliver, within: manage.CallTimeout + redeliverySearch + resultWait},
}

// subscriptionTable is the data of the part "subscriptions".
type subscriptionTable struct {
	Rows []manage.Row
	// Owners is set where they can differ.
	Owners bool
}

type choice struct{ Value, Label string }

type listPage struct {
	Query           manage.BrowseQuery
	Statuses, Sorts []choice
	// Narrowed is set if there may be subscriptions that the page leaves out.
	Narrowed    bool
	ActivityOff string
	Table       subscriptionTable
	Pager       pager
}

var (
	statusChoices = []choice{
		{"", "Any"}, {string(state.Active), "Active"}, {string(state.Paused), "Paused"}, {string(state.PendingVerification), "Pending"},
		{string(state.Rejected), "Rejected"}, {string(state.Expired), "Expired"},
	}
	sortChoices = []choice{
		{"", "Id"}, {string(manage.ByDelay), "Longest delay"}, {string(manage.ByFailures), "Most failures"}, {string(manage.ByEvents), "Most events"},
	}
)

func listSubscriptions(ctx context.Context, c call) error {
	q := manage.BrowseQuery{
		Search: strings.TrimSpace(c.FormValue("q")), Status: state.Phase(c.FormValue("status")), Owner: strings.TrimSpace(c.FormValue("owner")),
		Sort: manage.Sort(c.FormValue("sort")), Cursor: c.FormValue("cursor"), Limit: subscriptionsPerPage,
	}
	rows, err := c.caller.Browse(ctx, q)
	if err != nil {
		return err
	}
	at := func(cursor string) string {
		return withQuery("/subscriptions", "q", q.Search, "status", string(q.Status), "owner", q.Owner, "sort", string(q.Sort), "cursor", cursor)
	}
	p := listPage{
		Query: q, Statuses: statusChoices, Sorts: sortChoices, ActivityOff: rows.ActivityOff,
		Narrowed: q.Search != "" || q.Status != "" || q.Owner != "" || q.Cursor != "",
		Table:    subscriptionTable{Rows: rows.Rows, Owners: c.key.IsAdmin()},
	}
	if p.Pager.Summary = plural.Count(len(rows.Rows), "subscription"); q.Cursor != "" || rows.NextCursor != "" {
		p.Pager.Summary += " on this page"
	}
	if q.Cursor != "" {
		p.Pager.First = at("")
	}
	if rows.NextCursor != "" {
		p.Pager.Next = at(rows.NextCursor)
	}
	return render(c, page{Template: "subscriptions", Title: "Subscriptions", Section: "/subscriptions"}, p)
}

// healthBadge is the data of the part "health".
type healthBadge struct{ Label, Tone string }

func badgeOf(h manage.Health) healthBadge {
	tones := map[manage.Health]string{
		manage.HealthOK: "ok", manage.HealthDelayed: "warn", manage.HealthExpired: "warn",
		manage.HealthFailing: "bad", manage.HealthRejected: "bad", manage.HealthPending: "info",
	}
	return healthBadge{strings.TrimSuffix(sentence(string(h)), "."), tones[h]}
}

// trouble says in a few words what is wrong with a subscription, or is empty.
func trouble(v manage.View) string {
	switch {
	case v.Error != nil:
		return v.Error.Error()
	case v.Reason == state.ReasonGone:
		return "the endpoint answered 410 Gone"
	default:
		return v.LastError
	}
}

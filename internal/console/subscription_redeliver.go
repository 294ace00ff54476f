package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

const redeliverySearch = 10 * time.Second

type redeliveryForm struct {
	// EventIDs has one on each line.
	ID, EventIDs, Time string
	// IDsError and TimeError sit at their fields, and Error above the form.
	IDsError, TimeError, Error string
	Outcomes                   []redeliveryOutcome
}

type redeliveryOutcome struct{ EventID, Label, Tone, Detail string }

func (c call) renderRedelivery(status int, form redeliveryForm) error {
	form.ID = c.subscriptionID()
	return render(c, page{Template: "redeliver", Title: "Redeliver", Section: "/subscriptions", Status: status}, form)
}

func showRedelivery(ctx context.Context, c call) error {
	if _, err := c.caller.Show(ctx, c.subscriptionID()); err != nil {
		return err
	}
	return c.renderRedelivery(http.StatusOK, redeliveryForm{EventIDs: strings.Join(c.Form["event_id"], "\n")})
}

// redeliver takes ids as they are in event_id, which may be repeated, and as typed in event_ids.
func redeliver(ctx context.Context, c call) error {
	ids := slices.Clone(c.PostForm["event_id"])
	for line := range strings.Lines(c.PostFormValue("event_ids")) {
		if id := strings.TrimSpace(line); id != "" {
			ids = append(ids, id)
		}
	}
	form := redeliveryForm{EventIDs: strings.Join(ids, "\n"), Time: c.PostFormValue("time")}
	q := manage.RedeliveryQuery{EventIDs: ids, Source: c.PostFormValue("source"), SearchFor: redeliverySearch, Wait: resultWait}
	if from, ok := parseFieldTime(form.Time); ok {
		q.From = from.Format(time.RFC3339)
	} else if form.Time != "" {
		form.TimeError = "Give a date and a time, or leave this empty."
	}
	if len(ids) == 0 || len(ids) > manage.MostRedelivered {
		form.IDsError = fmt.Sprintf("Give 1 to %d ids, one on each line. There are %d.", manage.MostRedelivered, len(ids))
	}
	if form.IDsError != "" || form.TimeError != "" {
		return c.renderRedelivery(http.StatusBadRequest, form)
	}
	if !c.confirmed() {
		return c.askAbout(ctx, question{
			Title: "Send " + plural.Count(len(ids), "event") + " again?", Button: "Redeliver",
			Text: "The endpoint will receive " + shorten(120, strings.Join(ids, ", ")) + " now, whether or not it has before. Other deliveries go on as they are.",
		})
	}
	done, err := c.caller.Redeliver(ctx, c.subscriptionID(), q)
	if err != nil {
		refusal := c.refusal(err)
		if refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusNotFound {
			return err
		}
		form.Error = sentence(refusal.Error())
		return c.renderRedelivery(refusal.Status, form)
	}
	var left []string
	form.Outcomes, left = outcomesOf(done)
	if !slices.ContainsFunc(form.Outcomes, func(o redeliveryOutcome) bool { return o.Tone != "ok" }) {
		return c.redirect(subscriptionPath(c.subscriptionID()), "Redelivered "+plural.Count(len(form.Outcomes), "event")+".")
	}
	form.EventIDs = strings.Join(left, "\n")
	return c.renderRedelivery(http.StatusOK, form)
}

// outcomesOf also returns the ids for which another try may help.
func outcomesOf(done manage.Redelivery) (outcomes []redeliveryOutcome, left []string) {
	for i, id := range done.Accepted {
		switch {
		case i < len(done.Results) && done.Results[i].Delivered:
			outcomes = append(outcomes, redeliveryOutcome{id, "Delivered", "ok", done.Results[i].Summary})
		case i < len(done.Results):
			outcomes, left = append(outcomes, redeliveryOutcome{id, "Failed", "bad", done.Results[i].Summary}), append(left, id)
		case done.Stopped != "":
			outcomes, left = append(outcomes, redeliveryOutcome{id, "Not sent", "bad", sentence(done.Stopped)}), append(left, id)
		default:
			outcomes = append(outcomes, redeliveryOutcome{id, "Being sent", "info", "The result will appear among the attempts."})
		}
	}
	for _, id := range done.NotSelected {
		outcomes = append(outcomes, redeliveryOutcome{id, "Not selected", "warn", "The subscription does not select this event. Its trace says why."})
	}
	var incomplete string
	if done.SearchIncomplete {
		incomplete = "The search ran out of time. Give a time shortly before the event, and try again."
	}
	for _, id := range done.NotFound {
		outcomes = append(outcomes, redeliveryOutcome{id, "Not found", "warn", cmp.Or(incomplete, "No event that is still kept has this id.")})
	}
	return outcomes, append(left, done.NotFound...)
}

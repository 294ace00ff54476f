package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// resultWait is how long a page waits for an endpoint's answer: a little over the usual timeout of a delivery.
const resultWait = 12 * time.Second

func isRefusal(err error, statuses ...int) bool {
	problem, is := errors.AsType[*state.Problem](err)
	return is && slices.Contains(statuses, problem.Status)
}

// backOnRefusal shows an action that does not suit the subscription's state on its page, beside that state.
func backOnRefusal(action handler) handler {
	return func(ctx context.Context, c call) error {
		err := action(ctx, c)
		if _, expired := errors.AsType[manage.ExpiredError](err); expired {
			return c.redirectWarning(subscriptionPath(c.subscriptionID()), "Its lease has ended. Edit the subscription to renew it first.")
		} else if isRefusal(err, http.StatusConflict, http.StatusBadRequest) {
			return c.redirectWarning(subscriptionPath(c.subscriptionID()), sentence(err.Error()))
		}
		return err
	}
}

// askAbout asks a question about the route's subscription, if the caller has it.
func (c call) askAbout(ctx context.Context, q question) error {
	if _, err := c.caller.HasPreviousSecret(ctx, c.subscriptionID()); err != nil { // it needs no look at the events topics
		return err
	}
	q.Cancel, q.Section = subscriptionPath(c.subscriptionID()), "/subscriptions"
	return c.ask(q)
}

func sendTest(ctx context.Context, c call) error {
	test, err := c.caller.AwaitTest(ctx, c.subscriptionID(), resultWait)
	switch back := subscriptionPath(c.subscriptionID()); {
	case err != nil:
		return err
	case test.Pending:
		return c.redirectWarning(back, "The test event has no result yet. It will appear among the attempts.")
	case !test.Delivered:
		return c.redirectWarning(back, sentence("the test event was not delivered: "+test.Summary))
	default:
		return c.redirect(back, "The test event was delivered: "+test.Summary+" in "+milliseconds(test.DurationMS)+".")
	}
}

func pauseSubscription(ctx context.Context, c call) error {
	if _, err := c.caller.Pause(ctx, c.subscriptionID()); err != nil {
		return err
	}
	return c.redirect(subscriptionPath(c.subscriptionID()), "Paused. It keeps its place, and goes on from there when you resume it.")
}

func resumeSubscription(ctx context.Context, c call) error {
	if _, err := c.caller.Resume(ctx, c.subscriptionID()); err != nil {
		return err
	}
	return c.redirect(subscriptionPath(c.subscriptionID()), "Resumed. It goes on from where it stands.")
}

func deleteSubscription(ctx context.Context, c call) error {
	id := c.subscriptionID()
	if !c.confirmed() {
		return c.askAbout(ctx, question{
			Title: "Delete " + id + "?", Button: "Delete", Danger: true,
			Text: "Nothing more will be sent, not even the events that it is still owed. This cannot be undone. To stop for a while, pause it instead.",
		})
	}
	if err := c.caller.Delete(ctx, id); err != nil {
		return err
	}
	return c.redirect("/subscriptions", "Deleted "+id+".")
}

func rotateSecret(ctx context.Context, c call) error {
	id := c.subscriptionID()
	seen, err := time.Parse(time.RFC3339Nano, c.PostFormValue("seen"))
	if err != nil || !c.confirmed() {
		return c.askToRotate(ctx, id)
	}
	secret, err := c.caller.RotateSecret(ctx, id, seen)
	if err != nil {
		return err
	}
	// A redirect would have to keep the secret somewhere.
	return render(c, page{Template: "rotated", Title: "New secret", Section: "/subscriptions"}, struct{ ID, Secret string }{id, secret})
}

func (c call) askToRotate(ctx context.Context, id string) error {
	view, err := c.caller.Show(ctx, id)
	if err != nil {
		return err
	}
	q := question{
		Title: "Rotate the secret of " + id + "?", Button: "Rotate",
		Text: "You get a new secret, shown once. Requests are signed with the current one too until you retire it, so your endpoint keeps working.",
	}
	if q.Danger, err = c.caller.HasPreviousSecret(ctx, id); err != nil {
		return err
	} else if q.Danger {
		q.Text += " The secret from before the last rotation stops signing now."
	}
	c.PostForm.Set("seen", view.UpdatedAt.Format(time.RFC3339Nano))
	return c.askAbout(ctx, q)
}

func retireSecret(ctx context.Context, c call) error {
	id := c.subscriptionID()
	if !c.confirmed() {
		return c.askAbout(ctx, question{
			Title: "Retire the old secret of " + id + "?", Button: "Retire", Danger: true,
			Text: "Requests will be signed only with the newest secret. An endpoint that still checks the old one will refuse them.",
		})
	}
	if _, err := c.caller.Patch(ctx, id, []byte(`{"previous_delivery_secret": null}`)); err != nil {
		return err
	}
	return c.redirect(subscriptionPath(id), "The old secret is retired.")
}

package console

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

// fieldTimeLayout is how a browser sends a datetime-local field, unless it has seconds.
const fieldTimeLayout = "2006-01-02T15:04"

type replayForm struct {
	// From is "time", state.Earliest or state.Now.
	ID, From, Time, Error string
}

func (c call) renderReplay(ctx context.Context, status int, form replayForm) error {
	view, err := c.caller.Show(ctx, c.subscriptionID())
	if err != nil {
		return err
	}
	form.ID = view.ID
	return render(c, page{Template: "replay", Title: "Replay", Section: "/subscriptions", Status: status}, form)
}

func showReplay(ctx context.Context, c call) error {
	return c.renderReplay(ctx, http.StatusOK, replayForm{From: "time", Time: time.Now().UTC().Add(-time.Hour).Format(fieldTimeLayout)})
}

func replay(ctx context.Context, c call) error {
	form := replayForm{From: c.PostFormValue("from"), Time: c.PostFormValue("time")}
	to, q, fault := form.target(time.Now())
	if form.Error = fault; fault != "" {
		return c.renderReplay(ctx, http.StatusBadRequest, form)
	}
	// The question names the seek, so that an answer which is sent twice moves the subscription once.
	seek := state.Seek{ID: c.PostFormValue("seek"), To: to}
	if !c.confirmed() || seek.ID == "" {
		c.PostForm.Set("seek", rand.Text())
		return c.askAbout(ctx, q)
	}
	patch, _ := json.Marshal(map[string]state.Seek{"seek": seek}) // strings always encode
	view, err := c.caller.Patch(ctx, c.subscriptionID(), patch)
	if err != nil {
		return err
	}
	notice := "The replay has begun."
	if to == state.Now {
		notice = "The waiting events are skipped."
	} else if view.Status.Status == state.Paused {
		notice = "The replay begins when you resume the subscription."
	}
	return c.redirect(subscriptionPath(view.ID), notice)
}

// target returns where the form moves to and what to ask first, or else what is wrong with it.
func (f replayForm) target(now time.Time) (to string, q question, fault string) {
	const again = " will be sent, also those that were delivered before."
	switch f.From {
	case state.Earliest:
		return f.From, question{Title: "Replay everything?", Button: "Replay", Text: "All events that are still kept and that it selects" + again}, ""
	case state.Now:
		return f.From, question{
			Title: "Skip to now?", Button: "Skip", Danger: true, Text: "The events that it is still owed will not be sent. Only new ones will.",
		}, ""
	}
	at, ok := parseFieldTime(f.Time)
	if !ok {
		return "", q, "Give a date and a time, such as " + now.UTC().Format(fieldTimeLayout) + "."
	} else if at.After(now) {
		return "", q, "That is in the future: it is now " + utc(now) + "."
	}
	return at.UTC().Format(time.RFC3339), question{
		Title: "Replay from " + utc(at) + "?", Button: "Replay",
		Text: "All events that it selects from then on" + again + " Earlier events that it is still owed will be skipped.",
	}, ""
}

// parseFieldTime takes a time without a zone to be in UTC.
func parseFieldTime(text string) (time.Time, bool) {
	text = strings.TrimSpace(text)
	for _, rest := range []string{"", "Z", ":00Z"} {
		if at, ok := manage.ParseTime(text + rest); ok {
			return at, true
		}
	}
	return time.Time{}, false
}

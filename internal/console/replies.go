package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// A notice travels in a cookie. In the address, anyone could make a link that shows their own words.
	noticeCookie  = "eep_notice"
	noticeSeconds = 30
	longestNotice = 300
	// refreshHeader marks the requests that the script makes to keep a page up to date.
	refreshHeader = "Eep-Refresh"
)

// redirect sends the browser to a path below /console, where the notice, if any, is shown once.
func (c call) redirect(path, notice string) error {
	return c.redirectWith(path, banner{"ok", notice})
}

// redirectWarning is redirect for something that did not work.
func (c call) redirectWarning(path, notice string) error {
	return c.redirectWith(path, banner{"warn", notice})
}

// banner is a notice at the top of a page.
type banner struct{ Tone, Text string }

func (c call) redirectWith(path string, b banner) error {
	if b.Text != "" {
		c.setCookie(noticeCookie, b.Tone+":"+shorten(longestNotice, b.Text), noticeSeconds)
	}
	c.w.Header().Set("Location", c.server.url(path))
	c.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (c call) isRefresh() bool { return c.Header.Get(refreshHeader) != "" }

func (c call) takeNotice() (b banner) {
	cookie, err := c.Cookie(noticeCookie)
	if err != nil || c.isRefresh() {
		return b
	}
	c.setCookie(noticeCookie, "", -1)
	notice, _ := url.PathUnescape(cookie.Value) // what cannot be read is not shown
	b.Tone, b.Text, _ = strings.Cut(notice, ":")
	return b
}

// question comes before something that cannot be undone.
type question struct {
	Title, Text, Button string
	// Cancel is where to go instead, below /console.
	Cancel string
	// Section is as in page.
	Section string
	// Danger is for what destroys something.
	Danger bool
}

// confirmed reports whether this POST is the answer to ask.
func (c call) confirmed() bool { return c.PostFormValue("confirmed") == "yes" }

// ask shows a question whose button posts the same form again, confirmed.
func (c call) ask(q question) error {
	type asking struct {
		question
		Action string
		Form   url.Values
	}
	c.PostForm.Del("confirmed")
	return render(c, page{Template: "question", Title: q.Title, Section: q.Section}, asking{q, c.here(), c.PostForm})
}

func refuse(status int, format string, args ...any) error {
	return &state.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// refusal returns what the user may see of an error: its Status, its Detail and the Pointer to its field.
func (c call) refusal(err error) manage.Refusal {
	if _, ours := errors.AsType[renderError](err); ours {
		c.server.Logger.Error("a page of the console cannot be rendered", "route", c.Pattern, "error", err)
		err = refuse(http.StatusInternalServerError, "this page cannot be shown, which is a fault in the console")
	}
	return manage.RefusalFor(c.Context(), c.server.Logger, c.Pattern, err)
}

var failureTitles = map[int]string{
	http.StatusForbidden:           "Not allowed",
	http.StatusNotFound:            "Not found",
	http.StatusGone:                "No longer kept",
	http.StatusTooManyRequests:     "Too many requests",
	http.StatusServiceUnavailable:  "Temporarily unavailable",
	http.StatusInternalServerError: "Something went wrong",
}

type failure struct {
	Title, Detail string
	// KafkaAway is only for an admin.
	KafkaAway bool
	// Retry is the page to load again, if waiting may help.
	Retry string
}

// fail answers with the page for an error.
func (c call) fail(err error) {
	refusal := c.refusal(err)
	if refusal.RetryAfter > 0 {
		c.w.Header().Set("Retry-After", strconv.Itoa(int((refusal.RetryAfter+time.Second-1)/time.Second)))
	}
	if refusal.Status == http.StatusUnauthorized {
		form := signInForm{Ended: c.token() != "", Unsent: c.Method == http.MethodPost}
		if c.Method == http.MethodGet {
			form.Next = ownPage(c.here())
		}
		err = c.askForKey(refusal.Status, form)
	} else {
		f := failure{Title: cmp.Or(failureTitles[refusal.Status], "That did not work"), Detail: sentence(refusal.Error())}
		f.KafkaAway = refusal.Status == http.StatusServiceUnavailable && c.key != nil && c.key.IsAdmin()
		if refusal.RetryAfter > 0 && c.Method == http.MethodGet {
			f.Retry = cmp.Or(c.here(), "/")
		}
		err = render(c, page{Template: "failure", Title: f.Title, Status: refusal.Status}, f)
	}
	if err != nil {
		http.Error(c.w, c.refusal(err).Detail, http.StatusInternalServerError)
	}
}

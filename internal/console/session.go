package console

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	keyCookie      = "eep_key"
	maxSignInBytes = 32 << 10
)

var openRoutes = []route{
	{method: http.MethodGet, path: "/{$}", answer: toOverview},
	{method: http.MethodGet, path: "/sign-in", answer: showSignIn},
	{method: http.MethodPost, path: "/sign-in", answer: signIn},
	{method: http.MethodPost, path: "/sign-out", answer: signOut},
	{method: http.MethodGet, path: "/static/{file}", answer: serveStatic},
}

// token is empty if the browser has none.
func (c call) token() string {
	cookie, err := c.Cookie(keyCookie)
	if err != nil {
		return ""
	}
	token, _ := url.PathUnescape(cookie.Value) // what cannot be read is no key
	return token
}

func (c call) authenticate() (*manage.Key, error) { return c.server.Keys.Find(c.Context(), c.token()) }

// setCookie keeps the value for that many seconds: 0 is until the browser closes, and -1 removes it.
func (c call) setCookie(name, value string, seconds int) {
	http.SetCookie(c.w, &http.Cookie{
		Name: name, Value: url.PathEscape(value), Path: c.server.base, MaxAge: seconds, HttpOnly: true,
		// Under Strict, a link from another site would find nobody signed in, and could replace the key unasked.
		SameSite: http.SameSiteLaxMode,
		Secure:   c.TLS != nil || c.server.behindTLS || c.Header.Get("X-Forwarded-Proto") == "https",
	})
}

type signInForm struct {
	// Next is the page to go on to, below /console.
	Next, Error string
	Ended       bool
	// Unsent means that the request was a form, which reloading the page sends again.
	Unsent bool
}

func (c call) askForKey(status int, form signInForm) error {
	c.key = nil
	return render(c, page{Template: "sign-in", Title: "Sign in", Status: status}, form)
}

func toOverview(_ context.Context, c call) error { return c.redirect("", "") }

func showSignIn(_ context.Context, c call) error { return c.askForKey(http.StatusOK, signInForm{}) }

func signIn(ctx context.Context, c call) error {
	token, next := strings.TrimSpace(c.PostFormValue("key")), ownPage(c.PostFormValue("next"))
	key, err := c.server.Keys.Find(ctx, token)
	if err != nil {
		form, refusal := signInForm{Next: next}, c.refusal(err)
		if form.Error = sentence(refusal.Detail); refusal.Status == http.StatusUnauthorized {
			form.Error = "That key is not valid. It may be mistyped, expired or revoked: check it, or ask for a new key or link."
		}
		return c.askForKey(refusal.Status, form)
	}
	// Anyone can send a link with a key of their own, in the hope that secrets are then typed into their account.
	if current, err := c.authenticate(); err == nil && c.token() != token && c.PostFormValue("link") != "" {
		c.key = current
		if !c.confirmed() {
			return c.ask(question{
				Title: "Switch to another key?", Button: "Switch", Cancel: next,
				Text: "You are signed in as " + holder(current) + ". This link signs you in as " + holder(key) +
					" instead. Go on only if you trust whoever sent it.",
			})
		}
	}
	c.setCookie(keyCookie, token, 0)
	return c.redirect(next, "")
}

func signOut(_ context.Context, c call) error {
	c.setCookie(keyCookie, "", -1)
	return c.redirect("/sign-in", "You are signed out.")
}

func holder(key *manage.Key) string {
	if key.IsAdmin() {
		return strings.TrimSpace(key.Owner() + " (admin)")
	}
	return key.Owner()
}

// ownPage returns next if it is a path that stays below /console, and otherwise the overview's.
func ownPage(next string) string {
	u, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(u.Path, `\`) ||
		path.Clean(u.Path) != u.Path {
		return ""
	}
	return u.RequestURI()
}

// here is the request's page, below /console.
func (c call) here() string { return strings.TrimPrefix(c.URL.RequestURI(), root) }

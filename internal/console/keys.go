package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const keysOnAPage = 50

var keyRoutes = []route{
	{method: http.MethodGet, path: "/keys", answer: listKeys},
	{method: http.MethodGet, path: "/keys/new", answer: showKeyForm},
	{method: http.MethodPost, path: "/keys/new", answer: postKeyForm},
	{method: http.MethodGet, path: "/keys/{id}/revoke", answer: askAboutKey("key-revoke", "Revoke a key")},
	{method: http.MethodPost, path: "/keys/{id}/revoke", answer: revokeKey},
	{method: http.MethodGet, path: "/keys/{id}/link", answer: askAboutKey("key-link", "Make a portal link")},
	{method: http.MethodPost, path: "/keys/{id}/link", answer: makePortalLink},
}

type keyList struct {
	Owner string
	Keys  []manage.KeyView
	Pager pager
}

func listKeys(ctx context.Context, c call) error {
	list := keyList{Owner: strings.TrimSpace(c.FormValue("owner"))}
	keys, err := c.caller.ListKeys(ctx, list.Owner)
	if err != nil {
		return err
	}
	slices.Reverse(keys)
	skip, _ := strconv.Atoi(c.FormValue("skip")) // anything else is the first page
	skip = min(max(skip, 0), max(len(keys)-1, 0))
	list.Keys = keys[skip:min(skip+keysOnAPage, len(keys))]
	at := func(skip int) string { return withQuery("/keys", "owner", list.Owner, "skip", strconv.Itoa(skip)) }
	if skip > 0 {
		list.Pager.Previous = at(max(skip-keysOnAPage, 0))
	}
	if skip+keysOnAPage < len(keys) {
		list.Pager.Next = at(skip + keysOnAPage)
	}
	return render(c, page{Template: "keys", Title: "Keys", Section: "/keys"}, list)
}

// findKey returns the key of a route's {id}.
func findKey(ctx context.Context, c call) (manage.KeyView, error) {
	keys, err := c.caller.ListKeys(ctx, "")
	if err != nil {
		return manage.KeyView{}, err
	}
	i := slices.IndexFunc(keys, func(k manage.KeyView) bool { return k.ID == c.PathValue("id") })
	if i < 0 {
		return manage.KeyView{}, refuse(http.StatusNotFound, "there is no such key: it may have been revoked")
	}
	return keys[i], nil
}

func askAboutKey(template, title string) handler {
	return func(ctx context.Context, c call) error {
		key, err := findKey(ctx, c)
		if err != nil {
			return err
		}
		return render(c, page{Template: template, Title: title, Section: "/keys"}, key)
	}
}

func revokeKey(ctx context.Context, c call) error {
	done, err := c.caller.RevokeKey(ctx, c.PathValue("id"), c.PostFormValue("subscriptions"))
	if err != nil {
		return err
	}
	notice := "The key is revoked."
	if done.Subscriptions != manage.KeepSubscriptions {
		notice += fmt.Sprintf(" Subscriptions %sd: %d.", done.Subscriptions, done.Changed)
	}
	if done.OtherKeys > 0 {
		notice += fmt.Sprintf(" Other keys and links of this owner that still work: %d.", done.OtherKeys)
	}
	return c.redirect("/keys", notice)
}

// keyPage shows a new key, once. With a Link it shows that in its place.
type keyPage struct {
	manage.NewKey
	Link string
}

func makePortalLink(ctx context.Context, c call) error {
	const shortest, longest = 15 * time.Minute, 7 * 24 * time.Hour
	life, _ := time.ParseDuration(c.PostFormValue("life")) // what cannot be read is too short
	// CreateLink refuses anyone else, whatever the form says.
	if c.key.IsAdmin() && (life < shortest || life > longest) {
		return refuse(http.StatusBadRequest, "a portal link lasts from 15 minutes to 7 days: go back and choose how long")
	}
	created, err := c.caller.CreateLink(ctx, c.PathValue("id"), life)
	if err != nil {
		return err
	}
	link := c.origin() + c.server.base + "#key=" + url.QueryEscape(created.Token)
	return render(c, page{Template: "key-created", Title: "Portal link", Section: "/keys"}, keyPage{created, link})
}

// origin is where the console is reached: at the public URL, or else where this browser has found it.
func (c call) origin() string {
	if public, err := url.Parse(c.server.PublicURL); err == nil && public.Host != "" {
		return public.Scheme + "://" + public.Host
	} else if c.TLS != nil || c.Header.Get("X-Forwarded-Proto") == "https" {
		return "https://" + c.Host
	}
	return "http://" + c.Host
}

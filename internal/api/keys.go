package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/internal/manage"
)

var keyRoutes = []route{
	{http.MethodPost, "/eep/keys", withParameters(createKey)},
	{http.MethodGet, "/eep/keys", withParameters(listKeys, "owner")},
	{http.MethodDelete, "/eep/keys/{id}", withParameters(revokeKey, "subscriptions")},
}

// authenticate returns the caller's key, or the refusal.
func (s *server) authenticate(r *http.Request) (*manage.Key, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	return s.Keys.Find(r.Context(), strings.TrimSpace(token))
}

// withParameters refuses a query with any but the known parameters, each once and with a value.
func withParameters(answer handler, known ...string) handler {
	takes := "none"
	if len(known) > 0 {
		takes = "only " + strings.Join(known, ", ")
	}
	return func(ctx context.Context, c call) error {
		query, err := url.ParseQuery(c.URL.RawQuery)
		if err != nil {
			return refuse(http.StatusBadRequest, "the query is malformed: write NAME=VALUE, percent-encoded, with & between")
		}
		for _, name := range slices.Sorted(maps.Keys(query)) {
			switch {
			case !slices.Contains(known, name):
				return refuse(http.StatusBadRequest, "unknown query parameter %.32q: this route takes %s", name, takes)
			case len(query[name]) > 1 || query.Get(name) == "":
				return refuse(http.StatusBadRequest, "the query parameter %s must have one value, or be left out", name)
			}
		}
		return answer(ctx, c)
	}
}

func createKey(ctx context.Context, c call) error {
	created, err := c.caller.CreateKeyFrom(ctx, c.body)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusCreated, created)
}

type keyList struct {
	Keys  []manage.KeyView `json:"keys"`
	Count int              `json:"count"`
}

func listKeys(ctx context.Context, c call) error {
	keys, err := c.caller.ListKeys(ctx, c.URL.Query().Get("owner"))
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, keyList{Keys: keys, Count: len(keys)})
}

func revokeKey(ctx context.Context, c call) error {
	subscriptions := cmp.Or(c.URL.Query().Get("subscriptions"), manage.KeepSubscriptions)
	if _, err := c.caller.RevokeKey(ctx, c.PathValue("id"), subscriptions); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

package integration

import (
	"maps"
	"strings"
)

// withConsoleRules adds a rule for each of console.Routes. A page's links are followed too.
func withConsoleRules(rules map[string]grantRule) map[string]grantRule {
	const one = " /console/subscriptions/{id}"
	maps.Copy(rules, map[string]grantRule{
		"GET /console":                 {weight: 1, plan: planPlain, neverRefused: true, repairs: true},
		"GET /console/subscriptions":   {weight: 1, plan: planListPage, neverRefused: true},
		"GET" + one:                    {weight: 1, plan: planSubscriptionPage, reads: true, repairs: true},
		"POST" + one + "/test":         {weight: 1, plan: planWithGrants},
		"POST" + one + "/pause":        {weight: 1, plan: planAsOwner},
		"POST" + one + "/resume":       {weight: 3, plan: planWithGrants},
		"POST" + one + "/delete":       {weight: 1, plan: planDelete, neverRefused: true},
		"POST" + one + "/rotate":       {weight: 1, plan: planRotate},
		"POST" + one + "/retire":       {weight: 1, plan: planWithGrants},
		"GET" + one + "/replay":        {weight: 1, plan: planAsOwner},
		"POST" + one + "/replay":       {weight: 1, plan: planReplayForm},
		"GET" + one + "/redeliver":     {weight: 1, plan: planAsOwner},
		"POST" + one + "/redeliver":    {weight: 1, plan: planRedeliverForm, repairs: true},
		"GET /console/new":             {weight: 1, plan: planPlain, neverRefused: true},
		"POST /console/new":            {weight: 1, plan: planNewForm},
		"POST /console/new preview":    {weight: 2, plan: planPreview, neverRefused: true},
		"GET" + one + "/edit":          {weight: 1, plan: planAsOwner},
		"POST" + one + "/edit":         {weight: 3, plan: planEditForm},
		"POST" + one + "/edit preview": {weight: 2, plan: planPreview, neverRefused: true, repairs: true},

		"GET /console/events":                {weight: 2, plan: planEventsPage},
		"GET /console/events/event":          {weight: 2, plan: planEventPage, repairs: true},
		"GET /console/events/trace":          {weight: 1, plan: planTracePage, repairs: true},
		"POST /console/events/redeliver":     {weight: 1, plan: planRedeliverOneForm, repairs: true},
		"GET /console/dead-letters":          {weight: 1, plan: planLettersPage, repairs: true},
		"POST /console/dead-letters/redrive": {weight: 1, plan: planRedriveForm, neverRefused: true, repairs: true},

		"GET /console/keys":              {weight: 1, plan: planListKeys, forAdmins: true},
		"GET /console/keys/new":          {weight: 1, plan: planPlain, forAdmins: true},
		"POST /console/keys/new":         {weight: 1, plan: planKeyForm, forAdmins: true},
		"GET /console/keys/{id}/link":    {weight: 1, plan: planKeyPage, forAdmins: true},
		"POST /console/keys/{id}/link":   {weight: 1, plan: planPortalLink, forAdmins: true},
		"GET /console/keys/{id}/revoke":  {weight: 1, plan: planKeyPage, forAdmins: true},
		"POST /console/keys/{id}/revoke": {weight: 1, plan: planRevokeForm, forAdmins: true},
	})
	return rules
}

func planListPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	query, c := w.someListQuery(), grantCall{}
	if w.oneIn(2) {
		if query["q"] = s.id; !k.owns(s) && !s.deleted {
			c.hidden = s.id
		}
	}
	c.query = grantQuery(query)
	return c
}

// A key that lacks the subscription's grants is shown its settings, as by the API.
func planSubscriptionPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	query, c := w.someAttemptsQuery(k, s)
	c.query, c.forbidden = grantQuery(query, anyOf(w, fields{}, fields{"more": "yes"})), !k.owns(s)
	return c
}

func planEventsPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	r, query := w.someSelection(k, s), fields{"order": anyOf(w, "newest", "oldest")}
	for name, control := range map[string]string{
		"subscription_id": "subscription", "events": "type", "source": "source", "filter": "filter", "id": "id", "subject": "subject",
	} {
		if value, given := r.selection[name]; given {
			query[control] = value
		}
	}
	if source, given := query["source"].(string); query["subscription"] == nil { // the page has no tier
		r.forbidden = given && !k.hasSource(source)
	}
	return grantCall{query: grantQuery(query), forbidden: r.forbidden, hidden: r.hidden}
}

// someEventControls names an event and a subscription as the pages about events do.
func (w *grantWorld) someEventControls(k *grantKey, s *grantSubscription) (fields, grantCall) {
	eventID, where, c := w.someSearch(k, s)
	if where["from"] != nil {
		where["from"] = "1h"
	}
	return where.with(fields{"id": eventID, "subscription": s.id}), c
}

func planEventPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	query, c := w.someEventControls(k, s)
	if w.oneIn(2) {
		delete(query, "subscription")
		c.forbidden = false
	}
	c.query, c.forbidden = grantQuery(query), c.forbidden || c.hidden != ""
	return c
}

func planTracePage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	query, c := w.someEventControls(k, s)
	c.query = grantQuery(query)
	return c
}

func planLettersPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c, query := grantCall{}, fields{"show": anyOf(w, "all", "all", "unresolved")}
	if w.oneIn(2) {
		c, query["subscription"] = planWithGrants(w, k, s), s.id
	}
	c.query, c.apply = grantQuery(query), func(reply apiAnswer, _ string) {
		if strings.Contains(reply.raw, `name="letter"`) && !k.admin {
			w.seen[seenLettersPage]++
		}
	}
	return c
}

func planKeyPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	return grantCall{id: planRevokeKey(w, k, s).id}
}

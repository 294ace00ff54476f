package integration

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/eep-stream/eep-stream/internal/console"
)

// A grantRule says how to call a route. Every reply is searched for marks, whatever the rule says.
type grantRule struct {
	// weight is how often the route is chosen, against the others.
	weight int
	// plan makes a random call by a key. It may ignore the subscription, which may be another owner's, or deleted.
	plan grantPlan
	// reads has all keys of an owner also call the route after each round. It must change nothing.
	reads bool
	// repairs has the route called for a subscription that has just passed to a key with fewer grants.
	repairs bool
	// neverRefused is for a route that any key may call with any target.
	neverRefused bool
	// forAdmins forbids the route to all other keys, and has an admin make half of its calls.
	forAdmins bool
	// keyless is for a route that answers a revoked key too.
	keyless bool
}

type grantPlan func(w *grantWorld, k *grantKey, s *grantSubscription) grantCall

type grantCall struct {
	// id fills the path's {id}, if that is not the subscription's.
	id, eventID, query string
	body               fields
	// form is the body for the console.
	form url.Values
	// send replaces the plain request. It also returns what it sent.
	send func() (reply apiAnswer, sent string)
	// hidden is a mark in the call that the key may not learn. The reply must be the same as for a mark of no event.
	hidden string
	// forbidden fails the test if the call succeeds.
	forbidden bool
	// apply brings the test's account up to date after a success.
	apply func(reply apiAnswer, story string)
	// shows is true of a secret that this reply is meant to hold.
	shows func(reply apiAnswer, m *grantMark) bool
}

// A rule's name is a route. A third word tells several rules of one route apart, and for /mcp names the tool.
var grantRules = withConsoleRules(map[string]grantRule{
	"POST /eep/subscribe":                      {weight: 16, plan: planSubscribe},
	"GET /eep/subscriptions":                   {weight: 2, plan: planList, neverRefused: true},
	"GET /eep/subscriptions/{id}":              {weight: 2, plan: planAsOwner, reads: true},
	"PATCH /eep/subscriptions/{id}":            {weight: 20, plan: planPatch},
	"DELETE /eep/subscriptions/{id}":           {weight: 2, plan: planDelete, neverRefused: true},
	"POST /eep/subscriptions/{id}/pause":       {weight: 2, plan: planAsOwner},
	"POST /eep/subscriptions/{id}/resume":      {weight: 3, plan: planWithGrants},
	"POST /eep/subscriptions/{id}/test":        {weight: 7, plan: planWithGrants},
	"GET /eep/subscriptions/{id}/delivery-log": {weight: 2, plan: planWithGrants, reads: true},
	"POST /eep/keys":                           {weight: 2, plan: planCreateKey, forAdmins: true},
	"GET /eep/keys":                            {weight: 2, plan: planListKeys, forAdmins: true},
	"DELETE /eep/keys/{id}":                    {weight: 2, plan: planRevokeKey, forAdmins: true},
	"GET /eep/subscribe/{id}":                  {weight: 1, plan: planAsOwner},
	"DELETE /eep/subscribe/{id}":               {weight: 1, plan: planDelete, neverRefused: true},
	"GET /eep/events":                          {weight: 4, plan: planPage, reads: true},
	"GET /eep/events waiting":                  {weight: 1, plan: planPoll},
	"GET /eep/stream":                          {weight: 5, plan: planStream},
	"GET /eep/event-types":                     {weight: 2, plan: planEventTypes},
	"GET /health":                              {weight: 1, plan: planPlain, neverRefused: true, keyless: true},
	"GET /.well-known/eep.json":                {weight: 1, plan: planPlain, neverRefused: true, keyless: true},

	"GET /eep/subscriptions/{id}/events/{event_id}":     {weight: 3, plan: planTrace, repairs: true},
	"GET /eep/subscriptions/{id}/delivery-log searched": {weight: 2, plan: planSearchAttempts, repairs: true},
	"GET /eep/subscriptions/{id}/activity":              {weight: 1, plan: planActivity, reads: true},
	"GET /eep/subscriptions/{id}/dead-letters":          {weight: 1, plan: planLetters, reads: true, repairs: true},
	"POST /eep/subscriptions/{id}/dead-letters/redrive": {weight: 2, plan: planRedrive, repairs: true},
	"POST /eep/subscriptions/{id}/redeliver":            {weight: 3, plan: planRedeliver, repairs: true},

	"POST /mcp":                     {weight: 1, plan: planHandshake, neverRefused: true},
	"POST /mcp list_event_types":    {weight: 2, plan: planTypesTool},
	"POST /mcp read_events":         {weight: 6, plan: planReadTool},
	"POST /mcp subscribe":           {weight: 3, plan: planSubscribe},
	"POST /mcp list_subscriptions":  {weight: 2, plan: planListTool},
	"POST /mcp update_subscription": {weight: 3, plan: withSubscriptionID(planPatch)},
	"POST /mcp trace_event":         {weight: 2, plan: planTraceTool, repairs: true},
	"POST /mcp unsubscribe":         {weight: 1, plan: withSubscriptionID(planDelete), neverRefused: true},
})

func TestEveryRouteHasAGrantRule(t *testing.T) {
	text, err := os.ReadFile("../docs/openapi.yaml")
	must(t, err)
	var document struct {
		Paths map[string]map[string]yaml.Node
	}
	must(t, yaml.Unmarshal(text, &document))
	unused := maps.Clone(grantRules)
	for _, route := range console.Routes() {
		if rule := grantRules[route]; rule.weight == 0 || rule.plan == nil {
			t.Errorf("%s is in the console, and nothing tests what it gives away: add it to withConsoleRules", route)
		}
		delete(unused, route)
	}
	for path, item := range document.Paths {
		for method := range item {
			if slices.Contains([]string{"parameters", "summary", "description", "servers"}, method) {
				continue
			}
			route := strings.ToUpper(method) + " " + path
			if rule := grantRules[route]; rule.weight == 0 || rule.plan == nil {
				t.Errorf("%s is in openapi.yaml, and nothing tests what it gives away: add it to grantRules", route)
			}
			delete(unused, route)
		}
	}
	for name := range unused {
		if words := strings.Fields(name); len(words) == 2 || grantRules[words[0]+" "+words[1]].plan == nil {
			t.Errorf("%s has a rule, and is neither in openapi.yaml nor in the console", name)
		}
	}
}

func planPlain(*grantWorld, *grantKey, *grantSubscription) grantCall { return grantCall{} }

// planAsOwner is for a route that any key of the subscription's owner may call.
func planAsOwner(_ *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	return grantCall{forbidden: !k.owns(s)}
}

// planWithGrants is for a route that also needs the subscription's source, tier and scope.
func planWithGrants(_ *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	return grantCall{forbidden: !k.owns(s) || !k.covers(s.grantReach)}
}

func (w *grantWorld) someListQuery() fields {
	query := fields{}
	if w.oneIn(2) {
		query["sort"] = anyOf(w, "id", "delay", "failures", "events")
	}
	if w.oneIn(3) {
		query["status"] = anyOf(w, "active", "active", "paused", "rejected")
	}
	if w.oneIn(2) {
		query["owner"] = anyOf(w, grantOwners...)
	}
	return query
}

func planList(w *grantWorld, k *grantKey, _ *grantSubscription) grantCall {
	query := grantQuery(w.someListQuery(), fields{"limit": anyOf(w, 3, 1000)}, anyOf(w, fields{}, fields{}, fields{"search": "flaky"}))
	return grantCall{query: query, apply: func(reply apiAnswer, story string) {
		var page struct {
			Subscriptions []struct {
				ID       string `json:"subscription_id"`
				Activity struct{ Events int }
			}
		}
		must(w.t, json.Unmarshal([]byte(reply.raw), &page))
		for _, row := range page.Subscriptions {
			if s := w.subscription(row.ID); s != nil {
				w.requireOwnActivity(k, s, row.Activity.Events, story)
			}
		}
	}}
}

// setsReservedField reports whether the body has a field that the key may not even name.
func setsReservedField(k *grantKey, body fields) bool {
	_, setsScope := body["scope"]
	return setsScope && !k.admin || body["owner"] != nil || body["sealed"] != nil
}

func planSubscribe(w *grantWorld, k *grantKey, like *grantSubscription) grantCall {
	return w.subscribeCall(k, w.subscribeBody(k, like))
}

func (w *grantWorld) subscribeCall(k *grantKey, body fields) grantCall {
	maps.DeleteFunc(body, func(_ string, value any) bool { f, is := value.(fields); return value == nil || is && f == nil })
	reach := grantReach{scope: k.scope}.after(body)
	return grantCall{
		body: body, forbidden: !k.covers(reach) || setsReservedField(k, body),
		apply: func(reply apiAnswer, story string) {
			s := w.subscription(reply.ID)
			if s == nil {
				s = &grantSubscription{id: reply.ID, owner: k.owner, answerable: map[string][]*grantKey{}, letters: map[int64]*grantMark{}}
				w.subscriptions = append(w.subscriptions, s)
				w.addMark(&grantMark{kind: markSubscriptionID, subscription: s}, s.id)
				if reply.Secret != "" {
					w.addMark(&grantMark{kind: markSigningSecret, subscription: s}, reply.Secret)
				}
				if k.scope != noGrantScope {
					w.seen[seenScopedCreation]++
				}
			} else if w.seen[seenRenewal]++; s.owner != k.owner || s.notices != reach.notices || !s.notices && s.scope != reach.scope {
				w.t.Errorf("this renewed a subscription of another owner, scope or feed:\n%s\nit was %v", story, s)
			}
			s.asked = nil // the body replaces the fields
			w.written(s, k, reach, body, story)
		},
		shows: func(reply apiAnswer, m *grantMark) bool {
			return m.kind == markSigningSecret && m.text == reply.Secret && m.subscription == w.subscription(reply.ID)
		},
	}
}

func planPatch(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	return w.patchCall(k, s, w.patchBody(k, s))
}

func (w *grantWorld) patchCall(k *grantKey, s *grantSubscription, body fields) grantCall {
	reach := s.after(body)
	return grantCall{
		body: body, forbidden: !k.owns(s) || !k.covers(reach) || reach.notices != s.notices || setsReservedField(k, body),
		apply: func(_ apiAnswer, story string) { w.written(s, k, reach, body, story) },
	}
}

// Deleting another owner's is answered like deleting one that does not exist.
func planDelete(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	return grantCall{apply: func(apiAnswer, string) {
		if s.deleted = s.deleted || k.owns(s); !s.deleted {
			w.api.as(w.keys[0].token).get(http.StatusOK, "/eep/subscriptions/"+s.id)
		}
	}}
}

func (w *grantWorld) someNewKey() (made *grantKey, body fields) {
	made = w.newKey(anyOf(w, grantOwners...), anyOf(w, w.keys...).scope)
	if w.oneIn(8) {
		made.admin, made.scope = true, noGrantScope
	}
	// With the default limits, a long run would end in refusals that prove nothing.
	return made, made.fields().with(fields{"limits": fields{"calls_per_minute": 0, "replays_per_hour": 0}})
}

func planCreateKey(w *grantWorld, _ *grantKey, _ *grantSubscription) grantCall {
	made, body := w.someNewKey()
	return grantCall{
		body: body,
		apply: func(reply apiAnswer, _ string) {
			var created struct {
				ID  string `json:"key_id"`
				Key string `json:"key"`
			}
			must(w.t, json.Unmarshal([]byte(reply.raw), &created))
			made.id, made.token = created.ID, w.addMark(&grantMark{kind: markAPIKey}, created.Key)
			w.keys = append(w.keys, made)
		},
		shows: func(_ apiAnswer, m *grantMark) bool { return m.text == made.token },
	}
}

func planListKeys(w *grantWorld, k *grantKey, _ *grantSubscription) grantCall {
	return grantCall{query: anyOf(w, "", "?owner="+k.owner)}
}

func planRevokeKey(w *grantWorld, _ *grantKey, _ *grantSubscription) grantCall {
	stored := slices.DeleteFunc(slices.Clone(w.keys), func(k *grantKey) bool { return k.id == "" || !k.revokedAt.IsZero() })
	if len(stored) == 0 {
		return grantCall{id: "missing"}
	}
	revoked, fate := anyOf(w, stored...), anyOf(w, "keep", "keep", "keep", "keep", "pause", "delete")
	return grantCall{id: revoked.id, query: "?subscriptions=" + fate, apply: func(apiAnswer, string) {
		for _, k := range w.keys {
			if k == revoked || k.copiedFrom == revoked && k.revokedAt.IsZero() {
				k.revokedAt = time.Now()
			}
		}
		for _, s := range w.subscriptions {
			s.deleted = s.deleted || fate == "delete" && s.owner == revoked.owner
		}
	}}
}

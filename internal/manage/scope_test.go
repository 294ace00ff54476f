package manage

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/state"
)

func tenantScope(tenant string) string {
	return `{"match":"all","conditions":[{"path":"data.tenant","op":"eq","value":"` + tenant + `"}]}`
}

func scopedTo(tenant string) Grants {
	return Grants{owner: "acme", sources: []string{"*"}, scope: tenantScope(tenant)}
}

func TestAScopeComesFromTheKeyAndStays(t *testing.T) {
	admin, ctx := withAnswers(t), t.Context()
	eu, wide := admin.As(scopedTo("eu")), admin.As(Grants{owner: "acme", sources: []string{"*"}})
	id := mustSubscribe(t, eu, "").ID
	wantScope := func(after, want string) {
		t.Helper()
		if got := mustFind(t, admin, id).Record.Scope; got != want {
			t.Errorf("after %s the scope is %q, want %q", after, got, want)
		}
	}
	wantScope("subscribing", tenantScope("eu"))

	for _, c := range []Caller{eu, wide} {
		for _, value := range []string{"null", tenantScope("eu"), tenantScope("us")} {
			wantProblem(t, "subscribing with a scope", subscribeError(t, c, `,"scope":`+value), 400, "/scope")
			wantProblem(t, "patching the scope", errorOf(c.Patch(ctx, id, []byte(`{"sc\u006fpe":`+value+`}`))), 400, "/scope")
		}
		wantSuccess(t, "a patch", errorOf(c.Patch(ctx, id, []byte(`{"max_batch_size":5}`))))
	}
	if renewed := mustSubscribe(t, eu, "").ID; renewed != id {
		t.Errorf("the same call made %s beside %s", renewed, id)
	}
	mustApply(t, admin, id, `,"owner":"acme"`)
	wantScope("patches, a renewal and apply", tenantScope("eu"))
	if mustSubscribe(t, wide, "").ID == id || mustSubscribe(t, admin.As(scopedTo("us")), "").ID == id {
		t.Error("a key with another scope renewed it")
	}

	wantSuccess(t, "an admin's patch", errorOf(admin.Patch(ctx, id, []byte(`{"scope":`+tenantScope("us")+`}`))))
	wantScope("an admin's patch", tenantScope("us"))
	mustApply(t, admin, id, `,"scope":null`)
	wantScope("apply with null", "")
}

func TestApplyDoesNotDropAMalformedScope(t *testing.T) {
	admin := withAnswers(t)
	wantSuccess(t, "writing", admin.write(t.Context(), draft{id: "s", value: []byte(record(`,"scope":{"match":"al"}`))}))
	if _, err := applyOne(t, admin, "s", ""); err == nil || !strings.Contains(err.Error(), "stored scope is malformed") {
		t.Errorf("apply gives %v", err)
	}
}

func TestAScopedKeyOnlyReadsPausesAndDeletesWhatHasAnotherScope(t *testing.T) {
	admin, ctx := withAnswers(t), t.Context()
	eu := admin.As(scopedTo("eu"))
	for _, other := range []Grants{scopedTo("us"), {owner: "acme", sources: []string{"*"}}} {
		id := mustSubscribe(t, admin.As(other), "").ID
		if listed, _, err := eu.List(ctx, ListQuery{}); err != nil || len(listed) != 1 {
			t.Errorf("it lists %d and %v", len(listed), err)
		}
		wantProblem(t, "a patch", errorOf(eu.Patch(ctx, id, []byte(`{"delivery_url":"https://mine.example"}`))), 403, "")
		wantProblem(t, "a test", errorOf(eu.StartTest(ctx, id)), 403, "")
		wantProblem(t, "the log", errorOf(eu.Attempts(ctx, id, AttemptsQuery{Limit: 1})), 403, "")
		wantProblem(t, "a diagnosis", errorOf(eu.Diagnose(ctx, id)), 403, "")
		wantSuccess(t, "a pause", errorOf(eu.Pause(ctx, id)))
		wantProblem(t, "a resume", errorOf(eu.Resume(ctx, id)), 403, "")
		wantSuccess(t, "deleting", eu.Delete(ctx, id))
		if !isNotFound(errorOf(admin.find(ctx, id))) {
			t.Error("it was not deleted")
		}
	}
}

func TestTheLogHasOnlyAttemptsThatWereMadeWithinTheKeysGrants(t *testing.T) {
	admin := withAnswers(t)
	mustApply(t, admin, "s", `,"owner":"acme","source_did":"shop","scope":`+tenantScope("eu"))
	mustApply(t, admin, "n", `,"owner":"acme","feed":"notices"`)
	eu := scope.Digest(tenantScope("eu"))
	for id, grants := range map[string][]*outbound.Grant{
		"s": {nil, {}, {Source: "shop"}, {Source: "shop", Scope: scope.Digest(tenantScope("us"))}, {Source: "bank", Scope: eu}, {Source: "shop", Scope: eu}},
		"n": {{Scope: scope.DigestOfNotices("acme", true)}, {Scope: scope.DigestOfNotices("other", false)}, {Scope: scope.DigestOfNotices("acme", false)}},
	} {
		for i, grant := range grants {
			value, _ := json.Marshal(Attempt{SubscriptionID: id, Attempt: i, Timestamp: time.Now(), Grant: grant})
			wantSuccess(t, "logging", admin.store.Client().ProduceSync(t.Context(), &kgo.Record{Topic: admin.names.Deliveries, Key: []byte(id), Value: value}).FirstErr())
		}
	}
	for _, c := range []struct {
		grants   Grants
		id, want string
	}{
		{Admin(), "s", "012345"},
		{Grants{owner: "acme", sources: []string{"shop"}}, "s", "0235"},
		{scopedTo("eu"), "s", "45"},
		{Grants{owner: "acme", sources: []string{"shop"}, scope: tenantScope("eu")}, "s", "5"},
		{Grants{owner: "acme"}, "n", "2"},
	} {
		log, err := admin.As(c.grants).Attempts(t.Context(), c.id, AttemptsQuery{Limit: 10, SearchFor: time.Minute})
		got := ""
		for _, a := range log.Attempts {
			if got += fmt.Sprint(a.Attempt); a.Grant != nil {
				t.Error("a grant is shown")
			}
		}
		if err != nil || got != c.want {
			t.Errorf("%+v sees attempts %s of %s and %v, want %s", c.grants, got, c.id, err, c.want)
		}
	}
}

func TestNoticesNeedNoSourceAndOnlyAnAdminGetsThoseOfAll(t *testing.T) {
	admin, ctx := withAnswers(t), t.Context()
	c, adminOfAcme := admin.As(Grants{owner: "acme"}), admin.As(Grants{owner: "acme", admin: true})
	const notices, all = `,"feed":"notices"`, `,"feed":"notices","all_owners":true`
	everyones, own := mustSubscribe(t, adminOfAcme, all).ID, mustSubscribe(t, c, notices).ID
	if own == everyones {
		t.Error("a customer renewed the admin's")
	}
	wantProblem(t, "subscribing", subscribeError(t, c, all), 403, "/all_owners")
	wantProblem(t, "widening", errorOf(c.Patch(ctx, own, []byte(`{"all_owners":true}`))), 403, "/all_owners")
	wantProblem(t, "moving the admin's", errorOf(c.Patch(ctx, everyones, []byte(`{"delivery_url":"https://mine.example"}`))), 403, "/all_owners")
	wantProblem(t, "changing the feed", errorOf(admin.Patch(ctx, own, []byte(`{"feed":null}`))), 400, "/feed")
	wantProblem(t, "applying another feed", errorOf(applyOne(t, admin, own, "")), 400, "/feed")
}

func TestOnlySomeKeysSkipTheChallenge(t *testing.T) {
	admin, grants := withAnswers(t), scopedTo("eu")
	wantProblem(t, "skipping", subscribeError(t, admin.As(grants), `,"verify_intent":false`), 403, "/verify_intent")
	grants.skipIntent = true
	mustSubscribe(t, admin.As(grants), `,"verify_intent":false`)
}

func TestTheOperatorsWebhookIDIsOnlyForNewSubscriptionsThatDoNotSay(t *testing.T) {
	admin := withAnswers(t)
	c := admin.As(scopedTo("eu"))
	old := mustSubscribe(t, c, `,"source_did":"old"`).ID
	mustApply(t, admin, "old", "")
	admin.WithWebhookID(state.WebhookIDUnique)
	fresh, said := mustSubscribe(t, c, "").ID, mustSubscribe(t, c, `,"source_did":"said","webhook_id":"event_id"`).ID
	mustSubscribe(t, c, `,"source_did":"old"`)
	mustApply(t, admin, "old", `,"max_batch_size":2`)
	mustApply(t, admin, "new", "")
	admin.WithWebhookID(state.WebhookIDEvent)
	mustSubscribe(t, c, "")
	mustApply(t, admin, "new", `,"max_batch_size":2`)

	for id, want := range map[string]string{old: "", "old": "", fresh: "unique", "new": "unique", said: "event_id"} {
		if got := mustFind(t, admin, id).Record.Subscription.WebhookID; got != want {
			t.Errorf("%s has %q, want %q", id, got, want)
		}
	}
}

func TestALeaseOfZeroNeverEnds(t *testing.T) {
	c := withAnswers(t).As(scopedTo("eu"))
	s := mustSubscribe(t, c, `,"lease_seconds":0`)
	if v, err := c.Pause(t.Context(), s.ID); err != nil || !s.ExpiresAt.IsZero() || !v.ExpiresAt.IsZero() {
		t.Errorf("it expires at %s, and after a pause at %s (%v)", s.ExpiresAt, v.ExpiresAt, err)
	}
}

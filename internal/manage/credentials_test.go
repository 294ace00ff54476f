package manage

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// credentials returns the fields oauth2 and tls, and the key as JSON.
func credentials(t *testing.T) (fields, key string) {
	t.Helper()
	certificates, err := testbed.NewCertificates(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	quoted := func(path string) string {
		text, err := os.ReadFile(path)
		wantSuccess(t, "reading "+path, err)
		value, _ := json.Marshal(string(text))
		return string(value)
	}
	key = quoted(certificates.ClientKeyFile)
	return `,"oauth2":{"token_url":"https://login.example/token","client_id":"app","client_secret":"private-client"},"tls":{"cert":` +
		quoted(certificates.ClientCertFile) + `,"key":` + key + `}`, key
}

func TestAViewHasNoCredential(t *testing.T) {
	more, _ := credentials(t)
	s := storedAs(record(more + `,"headers":{"X-Key":"private-header"}`))
	shown, _ := json.Marshal(s.view())
	if text := strings.ToLower(string(shown)); strings.Contains(text, "private") || !strings.Contains(text, "login.example") || !strings.Contains(text, "begin certificate") {
		t.Errorf("it shows %s", shown)
	}
	if whole := s.Record.Whole(); whole.OAuth2.ClientSecret == "" || whole.TLS.Key == "" {
		t.Error("showing it changed the table's copy")
	}
	if shown, _ := json.Marshal(storedAs(`{"event_types":["a"],"sealed":"v1.private"}`).view()); bytes.Contains(shown, []byte("private")) {
		t.Errorf("it shows %s", shown)
	}
}

func TestCredentialsDoNotFollowAURLToAnotherHost(t *testing.T) {
	c := withAnswers(t).As(scopedTo("eu"))
	more, key := credentials(t)
	id := mustSubscribe(t, c, more).ID
	patch := func(body string) error { return errorOf(c.Patch(t.Context(), id, []byte(body))) }
	for _, url := range []string{"https://other.example/", "https://example.com:8443/", "http://example.com/"} {
		wantProblem(t, url, patch(`{"delivery_url":"`+url+`"}`), 400, "/oauth2/client_secret")
	}
	wantProblem(t, "moving the token URL", patch(`{"oauth2":{"token_url":"https://other.example/"}}`), 400, "/oauth2/client_secret")
	wantProblem(t, "giving only oauth2", patch(`{"delivery_url":"https://other.example/","oauth2":{"client_secret":"x"}}`), 400, "/tls/key")
	wantProblem(t, "removing only oauth2", patch(`{"delivery_url":"https://other.example/","oauth2":null}`), 400, "/tls/key")
	wantSuccess(t, "other paths", patch(`{"delivery_url":"https://EXAMPLE.com/v2","oauth2":{"token_url":"https://login.example/v2"}}`))
	wantSuccess(t, "giving both", patch(`{"delivery_url":"https://other.example/","oauth2":{"client_secret":"x"},"tls":{"key":`+key+`}}`))
}

// withKeys returns an admin in another process, whose seal keys are each a letter repeated.
func withKeys(t *testing.T, admin Caller, letters string) Caller {
	t.Helper()
	var secrets [][]byte
	for _, letter := range []byte(letters) {
		secrets = append(secrets, bytes.Repeat([]byte{letter}, seal.KeyBytes))
	}
	config := admin.store.Config
	config.SealKeys, _ = seal.NewKeys(secrets)
	s := store.New(config)
	if err := errors.Join(s.Open(), admin.Load(t.Context())); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return New(s).As(Admin())
}

func wholeTopic(t *testing.T, c Caller) (text string) {
	t.Helper()
	end, err := c.store.SubscriptionsEnd(t.Context())
	wantSuccess(t, "listing the end", err)
	scanner := logio.NewScanner(c.store.Client(), c.names.Subscriptions, 0, slog.New(slog.DiscardHandler))
	wantSuccess(t, "reading", scanner.Scan(t.Context(), 0, end, func(r *event.Record) error { text += string(r.Value); return nil }))
	return text
}

func TestEveryWriteIsSealedAndNobodyGivesASeal(t *testing.T) {
	keyless, ctx := withAnswers(t), t.Context()
	admin := withKeys(t, keyless, "a")
	c := admin.As(scopedTo("eu"))
	more, _ := credentials(t)
	id := mustSubscribe(t, c, more).ID
	wantSuccess(t, "a patch", errorOf(c.Patch(ctx, id, []byte(`{"headers":{"X-Key":"private-header"}}`))))
	if renewed := mustSubscribe(t, c, more); renewed.ID != id || renewed.Secret != "the-private-secret" {
		t.Errorf("the renewal is %s with %q", renewed.ID, renewed.Secret)
	}
	wantSuccess(t, "a pause without the key", errorOf(keyless.Pause(ctx, id)))
	if mustApply(t, admin, "file", more); mustApply(t, admin, "file", more) != actionUnchanged {
		t.Error("a sealed record is written again")
	}

	if text := strings.ToLower(wholeTopic(t, admin)); strings.Contains(text, "private") || strings.Contains(text, "example") || !strings.Contains(text, "sealed") {
		t.Errorf("the topic holds %s", text)
	}
	if s := mustFind(t, admin, id).Record; s.Seal != seal.Current || !s.Subscription.Paused || s.Subscription.OAuth2.ClientSecret != "private-client" {
		t.Errorf("it is now %+v", s.Subscription)
	}
	wantProblem(t, "subscribing with a seal", subscribeError(t, admin, `,"sealed":"v1.x"`), 400, "/sealed")
	wantProblem(t, "removing the seal", errorOf(admin.Patch(ctx, id, []byte(`{"sealed":null}`))), 400, "/sealed")
	wantProblem(t, "declaring a seal", errorOf(Declare([]byte(`{"subscription_id":"a","event_types":["a"],"sealed":"v1.x"}`))), 400, "/sealed")
}

func TestWhatNeedsTheSecretsIsRefusedWithoutTheirKey(t *testing.T) {
	keyless, ctx := withAnswers(t), t.Context()
	mustApply(t, withKeys(t, keyless, "a"), "s", "")
	other := withKeys(t, keyless, "b")
	noSecret, _ := Declare([]byte(`{"subscription_id":"s","event_types":["a"],"delivery_url":"https://example.com/"}`))
	for doing, err := range map[string]error{
		"a patch":                     errorOf(keyless.Patch(ctx, "s", []byte(`{}`))),
		"reading the secret":          errorOf(keyless.Secret(ctx, "s")),
		"apply without keys":          errorOf(applyOne(t, keyless, "s", "")),
		"apply that keeps the secret": errorOf(other.PlanApply(ctx, []Declaration{noSecret})),
	} {
		if _, is := errors.AsType[SealedError](err); !is || !strings.Contains(err.Error(), "--seal-keys") {
			t.Errorf("%s gives %v", doing, err)
		}
	}
	if mustApply(t, other, "s", ""); mustFind(t, other, "s").Record.Seal != seal.Current {
		t.Error("a record whose key is lost cannot be replaced")
	}
}

func TestResealRotatesAndPassesOverWhatAWriteWouldStart(t *testing.T) {
	keyless, ctx := withAnswers(t), t.Context()
	old, both := withKeys(t, keyless, "a"), withKeys(t, keyless, "ba")
	mustApply(t, keyless, "clear", `,"lease_seconds":3600`)
	mustApply(t, old, "paused", `,"paused":true`)
	mustApply(t, both, "current", "")
	mustApply(t, withKeys(t, keyless, "c"), "unopened", "")
	for id, status := range map[string]state.Status{
		"failed": {Status: state.Paused, Reason: state.ReasonFailures}, "expired": {Status: state.Expired}, "rejected": {Status: state.Rejected},
	} {
		mustApply(t, old, id, "")
		status.SubscriptionID, status.Revision = id, mustFind(t, old, id).Record.Offset
		wantSuccess(t, "answering", putStatus(ctx, old, status))
	}
	expires := mustFind(t, both, "clear").expiry()
	reseal := func(inClear bool) string {
		result, err := both.Reseal(ctx, inClear, func(int) {})
		wantSuccess(t, "resealing", err)
		summary := fmt.Sprint(result.Written, result.Unchanged)
		for _, p := range result.PassedOver {
			summary += " " + p.ID
		}
		return summary
	}

	const passedOver = " expired failed rejected unopened"
	if first, second := reseal(false), reseal(false); first != "2 1"+passedOver || second != "0 3"+passedOver {
		t.Errorf("it did %q and then %q", first, second)
	}
	onlyNew := withKeys(t, keyless, "b")
	leased, paused := mustFind(t, onlyNew, "clear"), mustFind(t, onlyNew, "paused")
	if leased.Record.Seal != seal.Current || paused.Record.Seal != seal.Current || !paused.pauseRequested() || leased.Record.Subscription.LeaseSeconds >= 3600 || leased.expiry().Sub(expires).Abs() > time.Minute {
		t.Errorf("they are now %s and %s", leased.Record.Value, paused.Record.Value)
	}
	if got := reseal(true); got != "3 0"+passedOver || !mustFind(t, keyless, "current").Record.Valid() {
		t.Errorf("unsealing did %q", got)
	}
	if action := mustApply(t, both, "current", ""); action != actionSealed {
		t.Errorf("apply with keys on a clear record: %s", action)
	}
}

func TestANullSealIsNoSeal(t *testing.T) {
	keyless := withAnswers(t)
	admin := withKeys(t, keyless, "a")
	mustApply(t, keyless, "resealed", `,"sealed":null`)
	wantSuccess(t, "resealing", errorOf(admin.Reseal(t.Context(), false, func(int) {})))
	mustApply(t, admin, "applied", `,"sealed":null`)
	for _, id := range []string{"resealed", "applied", mustSubscribe(t, admin.As(scopedTo("eu")), `,"sealed":null`).ID} {
		if r := mustFind(t, admin, id).Record; r.Seal != seal.Current || r.Problem != nil {
			t.Errorf("%s has the form %d and the problem %v", id, r.Seal, r.Problem)
		}
	}
}

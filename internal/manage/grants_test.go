package manage

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/state"
)

// produceLettered writes the event e1 of the source shop, and a dead letter of it for the subscription.
func produceLettered(t *testing.T, admin Caller, id string) {
	t.Helper()
	value := []byte(`{"specversion":"1.0","id":"e1","source":"shop","type":"a"}`)
	letter := &kgo.Record{Topic: admin.names.DeadLetters, Value: value, Timestamp: time.Now().Add(time.Minute)}
	for _, h := range [][2]string{{"code", "delivery_exhausted"}, {"topic", "eep.events"}, {"partition", "0"}, {"offset", "0"}, {"subscription", id}} {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "eep-" + h[0], Value: []byte(h[1])})
	}
	if err := admin.store.Client().ProduceSync(t.Context(), &kgo.Record{Topic: "eep.events", Value: value}, letter).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

// Every operation is listed, so that a new one cannot be added without deciding what a stranger gets from it.
func TestNoOperationReachesAnotherOwnersSubscription(t *testing.T) {
	admin, broker := onEmptyTopics(t, 1)
	if err := broker.CreateTopic("eep.events", 1, nil); err != nil {
		t.Fatal(err)
	}
	ctx, body := t.Context(), record(`,"owner":"acme"`)
	if err := admin.Load(ctx); err != nil {
		t.Fatal(err)
	}
	if err := admin.write(ctx, draft{id: "theirs", value: []byte(body)}); err != nil {
		t.Fatal(err)
	}
	plan, err := admin.PlanDelete(ctx, []string{"theirs"}, false)
	if err != nil {
		t.Fatal(err)
	}
	produceLettered(t, admin, "theirs")
	owner := admin.As(Grants{owner: "acme", sources: []string{"*"}})
	found, err := owner.FindEvents(ctx, FindQuery{ID: "e1"})
	if err != nil || len(found.Events) != 1 {
		t.Fatalf("the owner finds %+v, %v", found, err)
	}

	c, ids, quiet := admin.As(Grants{owner: "stranger", sources: []string{"*"}}), []string{"theirs"}, func(int) {}
	missing := func(_ any, err error) bool { return isNotFound(err) }
	refused := func(_ any, err error) bool {
		problem, ok := errors.AsType[*state.Problem](err)
		return ok && problem.Status == http.StatusForbidden
	}
	// The owner's count shows that there was something to keep from the stranger.
	onlyOwners := func(count func(Caller) (int, error)) bool {
		own, ownErr := count(owner)
		strange, strangeErr := count(c)
		return own == 1 && strange == 0 && errors.Join(ownErr, strangeErr) == nil
	}
	again := RedeliveryQuery{EventIDs: []string{"e1"}}
	elsewhere, elsewhereErr := admin.As(Grants{owner: "acme", sources: []string{"bank"}}).FindEvents(ctx, FindQuery{ID: "e1"})
	listed, _, listErr := c.List(ctx, ListQuery{})
	_, _, subscribeErr := c.Subscribe(ctx, []byte(body))
	awaited := slices.Clone(plan)
	keptOut := map[string]bool{
		"Load":              c.Load(ctx) == nil,
		"List":              len(listed) == 0 && listErr == nil,
		"Nearest":           c.Nearest(ctx, "their") == "" && admin.Nearest(ctx, "their") == "theirs",
		"Subscribe":         subscribeErr != nil && strings.Contains(subscribeErr.Error(), "/owner"),
		"Delete":            c.Delete(ctx, "theirs") == nil,
		"AwaitAnswers":      c.AwaitAnswers(ctx, awaited, 0, quiet) == nil && awaited[0].Status == nil,
		"Show":              missing(c.Show(ctx, "theirs")),
		"Diagnose":          missing(c.Diagnose(ctx, "theirs")),
		"Patch":             missing(c.Patch(ctx, "theirs", []byte("{}"))),
		"Pause":             missing(c.Pause(ctx, "theirs")),
		"Resume":            missing(c.Resume(ctx, "theirs")),
		"StartTest":         missing(c.StartTest(ctx, "theirs")),
		"RunTest":           missing(c.RunTest(ctx, "theirs", time.Second)),
		"Attempts":          missing(c.Attempts(ctx, "theirs", AttemptsQuery{Limit: 1})),
		"ReadEvents":        missing(nil, c.ReadEvents(ctx, EventsQuery{SubscriptionID: "theirs"}, nil)),
		"FollowEvents":      missing(nil, c.FollowEvents(ctx, EventsQuery{SubscriptionID: "theirs"}, nil)),
		"EventTypes":        missing(c.EventTypes(ctx, EventsQuery{SubscriptionID: "theirs"})),
		"FindEvents":        missing(c.FindEvents(ctx, FindQuery{ID: "e1", SubscriptionID: "theirs"})) && len(elsewhere.Events) == 0 && elsewhereErr == nil,
		"Trace":             missing(c.Trace(ctx, TraceQuery{SubscriptionID: "theirs", EventID: "e1"})),
		"TraceFound":        missing(c.TraceFound(ctx, "theirs", found.Events[0])),
		"Activity":          missing(c.Activity(ctx, "theirs")),
		"AwaitTest":         missing(c.AwaitTest(ctx, "theirs", time.Second)),
		"Redeliver":         missing(c.Redeliver(ctx, "theirs", again)),
		"DeadLetters":       missing(c.DeadLetters(ctx, "theirs", LettersQuery{})),
		"RedriveLetters":    missing(c.RedriveLetters(ctx, "theirs", RedriveQuery{})),
		"Preview":           missing(c.Preview(ctx, "theirs", []byte(`{"event_types":["a"]}`))),
		"HasPreviousSecret": missing(c.HasPreviousSecret(ctx, "theirs")),
		"RotateSecret":      missing(c.RotateSecret(ctx, "theirs", time.Time{})),
		"Export":            refused(c.Export(ctx, ExportQuery{IDs: ids}, quiet)),
		"PlanPrune":         refused(c.PlanPrune(ctx, "acme", nil)),
		"RunRedelivery":     refused(c.RunRedelivery(ctx, "theirs", again)),
		"AllAttempts":       refused(c.AllAttempts(ctx, "theirs", AttemptsQuery{Limit: 1})),
		"EachAttempt":       refused(c.EachAttempt(ctx, "theirs", AttemptsQuery{Limit: mostHeld + 1}, nil)),
		"SeveralTopics":     refused(c.SeveralTopics(ctx)),
		"Secret":            refused(c.Secret(ctx, "theirs")),
		"PlanApply":         refused(c.PlanApply(ctx, nil)),
		"PlanPause":         refused(c.PlanPause(ctx, ids)),
		"PlanResume":        refused(c.PlanResume(ctx, ids)),
		"PlanSeek":          refused(c.PlanSeek(ctx, ids, state.Now)),
		"PlanDelete":        refused(c.PlanDelete(ctx, ids, true)),
		"Reseal":            refused(c.Reseal(ctx, false, quiet)),
		"Commit":            refused(nil, c.Commit(ctx, plan, 0)),
		"EachLetter":        refused(nil, c.EachLetter(ctx, LetterFilter{}, nil)),
		"PlanRedrive":       refused(c.PlanRedrive(ctx, LetterFilter{}, quiet)),
		"Redrive":           refused(c.Redrive(ctx, RedrivePlan{}, time.Second, quiet)),
		"CheckTopics":       refused(c.CheckTopics(ctx)),
		"ApplyTopics":       refused(c.ApplyTopics(ctx)),
		"AdoptTopics":       refused(c.AdoptTopics(ctx, "group")),
		"PlanPublish":       refused(c.PlanPublish(ctx, nil, nil)),
		"CreateKey":         refused(c.CreateKey(ctx, KeyRequest{KeyFields: KeyFields{Owner: "acme", Admin: true}})),
		"CreateKeyFrom":     refused(c.CreateKeyFrom(ctx, []byte(`{"owner":"acme","admin":true}`))),
		"ListKeys":          refused(c.ListKeys(ctx, "")),
		"CreateLink":        refused(c.CreateLink(ctx, "key_0", time.Hour)),
		"RevokeKey":         refused(c.RevokeKey(ctx, "key_0", DeleteSubscriptions)),
		"OpenTransaction":   refused(nil, c.OpenTransaction(ctx)),
		"Publish":           refused(nil, c.Publish(ctx, PublishPlan{}, quiet)),

		"Browse": onlyOwners(func(c Caller) (int, error) {
			page, err := c.Browse(ctx, BrowseQuery{Search: "theirs", Owner: "acme"})
			return len(page.Rows), err
		}),
		"WouldRenew": onlyOwners(func(c Caller) (int, error) {
			id, err := c.WouldRenew(ctx, []byte(record("")))
			return strings.Count(id, "theirs"), err
		}),
		"Overview": onlyOwners(func(c Caller) (int, error) {
			all, err := c.Overview(ctx)
			return all.Subscriptions + len(all.Processors), err
		}),
		"AllDeadLetters": onlyOwners(func(c Caller) (int, error) {
			page, err := c.AllDeadLetters(ctx, LettersQuery{})
			return len(page.Letters), err
		}),
		"Recipients": onlyOwners(func(c Caller) (int, error) {
			who, err := c.Recipients(ctx, found.Events[0], 0)
			return len(who.Traces) + who.More, err
		}),
	}
	for method := range reflect.TypeFor[Caller]().Methods() {
		if ok, listed := keptOut[method.Name]; !ok && !slices.Contains([]string{"As", "WithWebhookID", "WithGates", "BeginCall", "InTurn", "StopReading", "Reachable"}, method.Name) {
			t.Errorf("%s does not keep a stranger out (listed here: %t)", method.Name, listed)
		}
	}
	if s, err := admin.find(ctx, "theirs"); err != nil || s.Record.Offset != 0 {
		t.Errorf("the subscription was changed: %+v, %v", s.Record, err)
	}
}

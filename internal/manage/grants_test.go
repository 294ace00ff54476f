package manage

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// Every operation is listed, so that a new one cannot be added without deciding what a stranger gets from it.
func TestNoOperationReachesAnotherOwnersSubscription(t *testing.T) {
	admin, _ := onEmptyTopics(t, 1)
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

	c, ids, quiet := admin.As(Grants{owner: "stranger", sources: []string{"*"}}), []string{"theirs"}, func(int) {}
	missing := func(_ any, err error) bool { return isNotFound(err) }
	refused := func(_ any, err error) bool {
		problem, ok := errors.AsType[*state.Problem](err)
		return ok && problem.Status == http.StatusForbidden
	}
	listed, _, listErr := c.List(ctx, ListQuery{})
	_, _, subscribeErr := c.Subscribe(ctx, []byte(body))
	awaited := slices.Clone(plan)
	keptOut := map[string]bool{
		"Load":            c.Load(ctx) == nil,
		"List":            len(listed) == 0 && listErr == nil,
		"Nearest":         c.Nearest(ctx, "their") == "" && admin.Nearest(ctx, "their") == "theirs",
		"Subscribe":       subscribeErr != nil && strings.Contains(subscribeErr.Error(), "/owner"),
		"Delete":          c.Delete(ctx, "theirs") == nil,
		"AwaitAnswers":    c.AwaitAnswers(ctx, awaited, 0, quiet) == nil && awaited[0].Status == nil,
		"Show":            missing(c.Show(ctx, "theirs")),
		"Diagnose":        missing(c.Diagnose(ctx, "theirs")),
		"Patch":           missing(c.Patch(ctx, "theirs", []byte("{}"))),
		"Pause":           missing(c.Pause(ctx, "theirs")),
		"Resume":          missing(c.Resume(ctx, "theirs")),
		"StartTest":       missing(c.StartTest(ctx, "theirs")),
		"RunTest":         missing(c.RunTest(ctx, "theirs", time.Second)),
		"Attempts":        missing(c.Attempts(ctx, "theirs", AttemptsQuery{Limit: 1})),
		"ReadEvents":      missing(nil, c.ReadEvents(ctx, EventsQuery{SubscriptionID: "theirs"}, nil)),
		"FollowEvents":    missing(nil, c.FollowEvents(ctx, EventsQuery{SubscriptionID: "theirs"}, nil)),
		"EventTypes":      missing(c.EventTypes(ctx, EventsQuery{SubscriptionID: "theirs"})),
		"AllAttempts":     refused(c.AllAttempts(ctx, "theirs", AttemptsQuery{Limit: 1})),
		"EachAttempt":     refused(c.EachAttempt(ctx, "theirs", AttemptsQuery{Limit: mostHeld + 1}, nil)),
		"SeveralTopics":   refused(c.SeveralTopics(ctx)),
		"Secret":          refused(c.Secret(ctx, "theirs")),
		"PlanApply":       refused(c.PlanApply(ctx, nil)),
		"PlanPause":       refused(c.PlanPause(ctx, ids)),
		"PlanResume":      refused(c.PlanResume(ctx, ids)),
		"PlanSeek":        refused(c.PlanSeek(ctx, ids, state.Now)),
		"PlanDelete":      refused(c.PlanDelete(ctx, ids, true)),
		"Reseal":          refused(c.Reseal(ctx, false, quiet)),
		"Commit":          refused(nil, c.Commit(ctx, plan, 0)),
		"EachLetter":      refused(nil, c.EachLetter(ctx, LetterFilter{}, nil)),
		"PlanRedrive":     refused(c.PlanRedrive(ctx, LetterFilter{}, quiet)),
		"Redrive":         refused(c.Redrive(ctx, RedrivePlan{}, time.Second, quiet)),
		"CheckTopics":     refused(c.CheckTopics(ctx)),
		"ApplyTopics":     refused(c.ApplyTopics(ctx)),
		"AdoptTopics":     refused(c.AdoptTopics(ctx, "group")),
		"PlanPublish":     refused(c.PlanPublish(ctx, nil, nil)),
		"CreateKey":       refused(c.CreateKey(ctx, KeyRequest{KeyFields: KeyFields{Owner: "acme", Admin: true}})),
		"CreateKeyFrom":   refused(c.CreateKeyFrom(ctx, []byte(`{"owner":"acme","admin":true}`))),
		"ListKeys":        refused(c.ListKeys(ctx, "")),
		"RevokeKey":       refused(c.RevokeKey(ctx, "key_0", DeleteSubscriptions)),
		"OpenTransaction": refused(nil, c.OpenTransaction(ctx)),
		"Publish":         refused(nil, c.Publish(ctx, PublishPlan{}, quiet)),
	}
	for method := range reflect.TypeFor[Caller]().Methods() {
		if ok, listed := keptOut[method.Name]; !ok && !slices.Contains([]string{"As", "WithWebhookID", "WithGates", "BeginCall", "InTurn", "StopReading"}, method.Name) {
			t.Errorf("%s does not keep a stranger out (listed here: %t)", method.Name, listed)
		}
	}
	if s, err := admin.find(ctx, "theirs"); err != nil || s.Record.Offset != 0 {
		t.Errorf("the subscription was changed: %+v, %v", s.Record, err)
	}
}

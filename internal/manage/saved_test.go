package manage

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAPatchReplacesATemplateWhole(t *testing.T) {
	const template = `{"z":{"b":null,"a":1.50},"id":12345678901234567890123,"text":"<{{id}}>"}`
	s := storedAs(record(`,"template":{"old":1,"z":{"old":2}},"metadata":{"template":"x"}`))
	d, err := s.patch(fieldsOf(t, `{"template":`+template+`}`), written)
	if err != nil || string(d.subscription.Template) != template {
		t.Fatalf("got %s, %v", d.value, err)
	}
	if d, err = storedAs(string(d.value)).patch(pausePatch(true), written); err != nil || string(d.subscription.Template) != template {
		t.Errorf("a pause gives %s, %v", d.value, err)
	}
	if d, err = s.patch(fieldsOf(t, `{"template":null,"fields":["data.a"]}`), written); err != nil || d.subscription.Template != nil {
		t.Errorf("removing it gives %s, %v", d.value, err)
	}
}

func TestARenewalAgreesInItsShape(t *testing.T) {
	c := withAnswers(t)
	seen := map[string]bool{}
	for _, alike := range [][]string{
		{"", `,"fields":null`},
		{`,"fields":["data.a","data.b"]`, `,"fields":["data.b","data.a"]`},
		{`,"fields":["data.a"]`},
		{`,"template":{"a":"é<","b":9007199254740992}`, `,"template":{ "a": "\u00e9\u003c", "b": 9007199254740992 }`},
		{`,"template":{"a":"é<","b":9007199254740993}`},
		{`,"template":{"b":9007199254740992,"a":"é<"}`},
	} {
		id := mustSubscribe(t, c, alike[0]).ID
		if again := mustSubscribe(t, c, alike[len(alike)-1]).ID; seen[id] || again != id {
			t.Errorf("%s gives %s and %s, after %v", alike, id, again, seen)
		}
		seen[id] = true
	}
}

func TestASavedSelectionHasNothingOfAWebhook(t *testing.T) {
	c, ctx := withAnswers(t), t.Context()
	c.WithWebhookID("unique")
	body := []byte(`{"event_types":["a","b"],"delivery_method":"sse"}`)
	saved, created, err := c.Subscribe(ctx, body)
	shown, _ := json.Marshal(saved)
	if err != nil || !created || !strings.Contains(string(shown), `"stream_url":"/eep/stream?subscription_id=`+saved.ID) {
		t.Fatalf("got %s, %v", shown, err)
	}
	for _, word := range []string{"secret", "webhook", "batch", "verify", "lag"} {
		if strings.Contains(string(shown), word) {
			t.Errorf("%s has %s", shown, word)
		}
	}
	if again, created, err := c.Subscribe(ctx, body); err != nil || created || again.ID != saved.ID {
		t.Errorf("subscribing again gives %s, %v", again.ID, err)
	}
	wantProblem(t, "a test", errorOf(c.StartTest(ctx, saved.ID)), 409, "")
	wantProblem(t, "a redrive", errorOf(c.PlanRedrive(ctx, LetterFilter{Subscription: saved.ID}, func(int) {})), 409, "")
	wantProblem(t, "asking for the secret", errorOf(c.Secret(ctx, saved.ID)), 409, "")
	wantProblem(t, "giving it a URL", errorOf(c.Patch(ctx, saved.ID, []byte(`{"delivery_url":"https://a"}`))), 400, "/delivery_url")
	wantProblem(t, "removing the method", errorOf(c.Patch(ctx, saved.ID, []byte(`{"delivery_method":null}`))), 400, "/delivery_method")
	wantProblem(t, "applying a webhook", errorOf(applyOne(t, c, saved.ID, "")), 400, "/delivery_method")
	webhook := mustSubscribe(t, c, "")
	wantProblem(t, "saving a webhook", errorOf(c.Patch(ctx, webhook.ID, []byte(`{"delivery_method":"sse"}`))), 400, "/delivery_method")
}

func TestWarningsNeedNoAnswerAndNoURL(t *testing.T) {
	if got := storedAs(record(`,"max_batch_wait_ms":5`)).view().Warnings; len(got) != 1 {
		t.Errorf("an unanswered record has %v", got)
	}
	for _, more := range []string{"", `,"delivery_method":"sse"`, `,"subscription_id":"s","start_from":"2026-01-31 12:00:00Z"`} {
		if got := WarningsIn([]byte(`{"event_types":["a,b"]` + more + `}`)); len(got) != 1 {
			t.Errorf("a file with %s has %v", more, got)
		}
	}
}

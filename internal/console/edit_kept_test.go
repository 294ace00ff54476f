package console_test

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
)

func TestAnEditKeepsTextThatAControlCannotHold(t *testing.T) {
	s := startFormSite(t)
	id := s.subscribe()
	before := succeeded(s.operator.Patch(t.Context(), id, []byte(`{"metadata": {"two\nlines": "a", "nul": "a\u0000b", "joined": "a\nb"},
		"filter": {"match": "all", "conditions": [{"path": "data.a\nb", "op": "exists"}, {"path": "data.c", "op": "eq", "value": "old"}]}}`)))
	s.open(s.customer, "/console/subscriptions/"+id+"/edit").press("Save changes", "filter.1.value", "new", "metadata.0.value", "ab")
	after := succeeded(s.operator.Show(t.Context(), id))
	before.Metadata["joined"] = "ab"
	if c := after.Filter.Conditions; !reflect.DeepEqual(after.Metadata, before.Metadata) || c[0].Path != "data.a\nb" || string(c[1].Value) != `"new"` {
		t.Errorf("it has become %q and %q", after.Metadata, after.Filter.Describe())
	}
}

func TestTheLargestSubscriptionCanBeEdited(t *testing.T) {
	s := startFormSite(t)
	id := s.subscribe()
	// Each of these bytes takes the most room, both in its control and in the form's original.
	value := succeeded(json.Marshal(strings.Repeat("\"\n", 63<<10)))
	succeeded(s.operator.Patch(t.Context(), id, []byte(`{"filter": {"match": "all", "conditions": [{"path": "data.a", "op": "eq", "value": `+string(value)+`}]}}`)))
	if p := s.open(s.admin, "/console/subscriptions/"+id+"/edit").press("Save changes", "timeout_ms", "700"); succeeded(s.operator.Show(t.Context(), id)).TimeoutMS != 700 {
		t.Errorf("it is not saved: %.300s", p.text())
	}
}

func TestWhatIsTypedIsNotDroppedWithItsSection(t *testing.T) {
	s := startFormSite(t)
	p := s.open(s.customer, "/console/subscriptions/"+s.subscribe()+"/edit")
	p.press("Save changes", "oauth2.remove", "on", "oauth2.client_secret", "typed").wants(http.StatusBadRequest, "both given and to be removed")
}

func TestASaveAfterTheSessionSaysHowToKeepWhatWasTyped(t *testing.T) {
	s := startFormSite(t)
	p := s.open(s.customer, "/console/new")
	p.key = "ended"
	p.press("Create subscription", "delivery_secret", "a-typed-secret").wants(http.StatusUnauthorized, "reload this page").lacks("a-typed-secret")
	s.open("ended", "/console/new").wants(http.StatusUnauthorized).lacks("reload this page")
}

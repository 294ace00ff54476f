package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func TestASubscriptionIsBuiltWithoutScripts(t *testing.T) {
	s := startFormSite(t)
	s.publish("small", "ours", 5)
	s.publish("large", "ours", 500)
	s.publish("secret-event", "theirs", 500)

	p := s.open(s.customer, "/console/new").lacks("theirs", `name="scope`, `name="all_owners"`)
	if !strings.Contains(p.source, `<option value="data.total" data-kind="number">`) {
		t.Error("no path is suggested")
	}
	p = p.press("order.ours").press("Add a condition").press("Add a header", "delivery_url", s.endpoint.URL)
	p = p.press("Update the preview", "filter.0.path", "data.total", "filter.0.op", "gt", "filter.0.type", "number", "filter.0.value", "100",
		"template", `{"sum": "{{data.total}}"}`)
	p.wants(http.StatusOK, "1 of the newest 2", `"sum": 500`, "the value is 5").lacks("theirs", "secret-event")

	typed := []string{"max_batch_size", "5000", "headers.0.name", "X-Token", "headers.0.value", injected, "metadata.0.name", injected, "metadata.0.value", "\r\n" + injected}
	p = p.press("Create subscription", typed...).wants(http.StatusBadRequest)
	if fault := p.textOf("max_batch_size.error"); !strings.Contains(fault, "1 to 1000") || !strings.Contains(p.source, `id="pace.section" open`) {
		t.Errorf("the fault is %q, or its section is closed", fault)
	}
	_, kept := p.form("Create subscription")
	for i := 0; i < len(typed); i += 2 {
		if kept.Get(typed[i]) != typed[i+1] {
			t.Errorf("%s has become %q", typed[i], kept.Get(typed[i]))
		}
	}

	p = p.press("Create subscription", "max_batch_size", "1", "max_batch_wait_ms", "5").wants(http.StatusOK, "Subscription created", "Wait for a batch to fill (ms):")
	id := p.createdID()
	secret, v := succeeded(s.operator.Secret(t.Context(), id)), succeeded(s.operator.Show(t.Context(), id))
	if p.textOf("secret") != secret || v.WebhookID != "unique" || v.Filter.Describe() != "data.total gt 100" || v.Owner != "acme" || v.Scope == nil {
		t.Errorf("the page shows the secret %q of %+v", p.textOf("secret"), v.Subscription)
	}
	p.follow("Edit it").wants(http.StatusOK).lacks(strings.TrimPrefix(secret, "whsec_"))
}

func TestCreatingTheSameAgainAsksAndSaysThatItRenewed(t *testing.T) {
	s := startFormSite(t)
	id := s.subscribe()
	p := s.open(s.customer, "/console/new").press("Create subscription", "event_types", "order.*", "delivery_url", s.endpoint.URL, "timeout_ms", "700")
	if p.wants(http.StatusOK, id+" already asks"); succeeded(s.operator.Show(t.Context(), id)).TimeoutMS != 0 {
		t.Error("it was renewed before the answer")
	}
	p = p.press("Renew it").wants(http.StatusOK, "Subscription renewed").lacks("whsec_")
	if p.createdID() != id || succeeded(s.operator.Show(t.Context(), id)).TimeoutMS != 700 {
		t.Errorf("%s was not renewed", id)
	}
}

func TestAnEditKeepsSecretsTheLeaseAndOthersChanges(t *testing.T) {
	s := startFormSite(t)
	id := s.subscribe("headers.0.name", "X-Token", "headers.0.value", "header-value", "lease_seconds", "9000", "metadata.0.name", "a", "metadata.0.value", "\r\nb")
	show := func() manage.View { return succeeded(s.operator.Show(t.Context(), id)) }
	before, secret, path := show(), succeeded(s.operator.Secret(t.Context(), id)), "/console/subscriptions/"+id+"/edit"
	p := s.open(s.customer, path).wants(http.StatusOK).lacks("header-value", "whsec_")

	if p.press("Save changes").wants(http.StatusSeeOther); show().Revision != before.Revision {
		t.Error("a form without changes was written")
	}
	succeeded(s.operator.Patch(t.Context(), id, []byte(`{"timeout_ms": 7000}`)))
	p.press("Save changes", "max_requests_per_second", "50").wants(http.StatusSeeOther)
	s.awaitActive(id)
	if v := show(); v.TimeoutMS != 7000 || v.MaxRequestsPerSecond != 50 || v.LeaseSeconds >= 9000 || v.Metadata["a"] != "\nb" ||
		succeeded(s.operator.Secret(t.Context(), id)) != secret {
		t.Errorf("after the edit it is %+v", v.Subscription)
	}
	s.publish("one", "ours", 1)
	s.await("the delivery", func() bool { return len(s.endpoint.Requests()) > 0 })
	if got := s.endpoint.Requests()[0].Header.Get("X-Token"); got != "header-value" {
		t.Errorf("the header has become %q", got)
	}

	asked := s.open(s.customer, path).press("Remove").press("Save changes").wants(http.StatusOK, "cannot be brought back")
	if len(show().HeaderNames) != 1 {
		t.Error("the header was removed before the answer")
	}
	if asked.press("Yes, save").wants(http.StatusSeeOther); len(show().HeaderNames) != 0 {
		t.Error("the header is still there")
	}

	stranger := s.newKey(`{"owner": "globex", "sources": ["*"]}`).Token
	s.open(stranger, path).wants(http.StatusNotFound)
	p.key = stranger
	p.press("Save changes", "paused", "on").wants(http.StatusNotFound)
	p.press("Update the preview").wants(http.StatusOK, "no such subscription").lacks("would match")
}

func TestASavedSelectionLeavesOutWhatIsForSending(t *testing.T) {
	s := startFormSite(t)
	p := s.open(s.customer, "/console/new").press("Create subscription", "delivery_method", "sse", "event_types", "*", "delivery_url", "typed before")
	id := p.wants(http.StatusOK, "Subscription created").lacks(`id="secret"`).createdID()
	s.open(s.customer, "/console/subscriptions/"+id+"/edit").press("Save changes", "fields", "data.total").wants(http.StatusSeeOther)
	if v := succeeded(s.operator.Show(t.Context(), id)); fmt.Sprint(v.DeliveryMethod, v.Fields) != "sse[data.total]" {
		t.Errorf("it is %+v", v.Subscription)
	}
}

func TestAPreviewStaysWithinTheGrants(t *testing.T) {
	s := startFormSite(t)
	s.publish("mine", "ours", 1)
	s.publish("other", "theirs", 1)
	preview := func(key, path string, typed ...string) formPage {
		return s.open(key, path).press("Update the preview", append(typed, "event_types", "*")...)
	}
	preview(s.admin, "/console/new").wants(http.StatusOK, "2 of the newest 2")
	preview(s.admin, "/console/subscriptions/"+s.subscribe()+"/edit").wants(http.StatusOK, "1 of the newest 2", "scope: condition 0")
	preview(s.customer, "/console/new", "scope.0.path", "id", "scope.0.op", "exists").wants(http.StatusOK, "1 of the newest 1").lacks("theirs")
	preview(s.customer, "/console/new", "feed", "notices", "all_owners", "on").wants(http.StatusOK, "no events yet")

	elsewhere := s.newKey(`{"owner": "globex", "sources": ["bank"]}`).Token
	preview(elsewhere, "/console/new", "source_did", "shop").wants(http.StatusOK, "not among this key's sources").lacks("order.ours")
	preview(elsewhere, "/console/new", "source_did", "bank").wants(http.StatusOK, "no events yet").lacks("order.ours")
}

package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestKeysAreMadeLinkedAndRevoked(t *testing.T) {
	s := startFormSite(t)
	p := s.open(s.admin, "/console/keys").follow("New key").press("Create key", "owner", injected).wants(http.StatusBadRequest)
	if fault := p.textOf("sources.error"); !strings.Contains(fault, "could receive nothing") {
		t.Errorf("the fault is %q", fault)
	}
	p = p.press("Create key", "scope.0.path", "data.n", "scope.0.type", "number", "scope.0.value", "9007199254740993", "limits.readers", "3", "expires_in", "3600")
	token, id := p.wants(http.StatusOK, "data.n eq 9007199254740993").textOf("secret"), p.textOf("key-id")
	s.open(s.admin, "/console/keys").wants(http.StatusOK, id).lacks(token)

	link := p.follow("Make a portal link").press("Make the link", "life", "168h").textOf("secret")
	linked, isLink := strings.CutPrefix(link, "http://example.com/console#key=")
	keys := succeeded(s.operator.ListKeys(t.Context(), injected))
	if !isLink || len(keys) != 2 || keys[1].Scope.Describe() != keys[0].Scope.Describe() || *keys[1].Limits.Readers != 3 ||
		!keys[1].ExpiresAt.Equal(keys[0].ExpiresAt) || keys[0].ExpiresAt.IsZero() || time.Until(keys[0].ExpiresAt) > time.Hour {
		t.Errorf("the link is %s, and the keys are %+v", link, keys)
	}
	s.open(s.admin, "/console/keys/"+id+"/link").press("Make the link", "life", "14m").wants(http.StatusBadRequest)
	subscription := s.open(linked, "/console/new").press("Create subscription", "event_types", "*", "delivery_method", "sse").createdID()

	revoking := s.open(s.admin, "/console/keys/"+id+"/revoke")
	for _, path := range []string{"", "/new", "/" + id + "/link", "/" + id + "/revoke"} {
		s.open(linked, "/console/keys"+path).wants(http.StatusForbidden)
		if _, form := revoking.form("Revoke the key"); path != "" {
			s.post(linked, "/console/keys"+path, form).wants(http.StatusForbidden)
		}
	}
	revoking.press("Revoke the key", "subscriptions", "pause").wants(http.StatusSeeOther)
	s.open(token, "/console/events").wants(http.StatusUnauthorized)
	s.open(linked, "/console/events").wants(http.StatusUnauthorized)
	if !succeeded(s.operator.Show(t.Context(), subscription)).Paused {
		t.Error("the owner's subscription is not paused")
	}
	admins := succeeded(s.operator.ListKeys(t.Context(), "operator"))
	s.open(s.admin, "/console/keys/"+admins[0].ID+"/link").press("Make the link").wants(http.StatusConflict)
}

package manage

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/state"
)

const twoKeys = `keys:
  - {key: first-private-key, owner: acme, sources: ["did:a", "did:b:*"], tiers: [premium]}
  - key: second-private-key
    owner: ops
    admin: true
`

func parseKeys(text string) (Keys, error) {
	documents, err := userfile.Parse("keys.yaml", []byte(text))
	if err != nil || len(documents) == 0 {
		return nil, err
	}
	return keysIn(documents[0])
}

func mustParseKeys(t *testing.T, text string) Keys {
	t.Helper()
	keys, err := parseKeys(text)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestAFaultInTheKeysFileHasItsLineAndShowsNoKey(t *testing.T) {
	for _, c := range []struct{ old, changed, want string }{
		{"second-private-key", "first-private-key", "keys.yaml:3: /keys/1/key: the same key is on line 2"},
		{"second-private-key", "second private-key", "keys.yaml:3: /keys/1/key: must be ASCII"},
		{"key: second-private-key", "key:", "keys.yaml:3: /keys/1/key: is required"},
		{"owner: ops", `owner: "ops "`, "keys.yaml:4: /keys/1/owner: must not be empty"},
		{"    owner: ops\n", "", "keys.yaml:3: /keys/1/owner: is required"},
		{"admin: true", `admin: "false"`, "keys.yaml:5: /keys/1/admin: expected true or false"},
		{"sources", "source", `did you mean "sources"`},
		{"did:b:*", "did:*:b", "keys.yaml:2: /keys/0/sources/1: a * may only stand at the end"},
		{`"did:a"`, `""`, "/keys/0/sources/0: must not be empty"},
		{twoKeys, "keys:", "there is no key"},
		{"key: first", "key:first", "keys.yaml:2: unknown field, which is not shown"},
		{"key: second-private-key", "second-private-key: ops", "keys.yaml:3: unknown field, which is not shown"},
		{"tiers: [premium]", "scope: null", "keys.yaml:2: /keys/0/scope: is empty"},
		{"tiers: [premium]", "scope: {}", "keys.yaml:2: /keys/0/scope/"},
		{"tiers: [premium]", "scope: {match: all, conditions: [{path: data.t, op: is, value: 1}]}", "/keys/0/scope/conditions/0/op"},
		{"admin: true", "admin: true\n    scope: {match: all, conditions: [{path: a, op: exists}]}", "keys.yaml:6: /keys/1/scope: an admin's key cannot"},
		{"tiers: [premium]", "limits: {readers: -1}", "/keys/0/limits/readers: must not be negative"},
		{"tiers: [premium]", "limits: {readers: 1.5}", "/keys/0/limits/readers: expected a whole number"},
		{"tiers: [premium]", "limits: {calls_per_minutes: 1}", `did you mean "calls_per_minute"`},
	} {
		_, err := parseKeys(strings.Replace(twoKeys, c.old, c.changed, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "private-key") {
			t.Errorf("with %q the error is %v, want %q", c.changed, err, c.want)
		}
	}
}

func FuzzKeysAlwaysHaveAnOwnerAndNeverAdmitNobody(f *testing.F) {
	f.Add(twoKeys)
	f.Add(`{"keys":[{"key":"","owner":"a"},null]}`)
	f.Fuzz(func(t *testing.T, text string) {
		keys, _ := parseKeys(text)
		for _, k := range keys {
			if k.owner == "" {
				t.Fatal("a key without an owner would see the operator's subscriptions")
			}
		}
		if _, err := NewKeyring(nil, keys).Find(t.Context(), ""); err == nil {
			t.Fatal("an empty key is accepted")
		}
	})
}

func TestAdmit(t *testing.T) {
	keys := mustParseKeys(t, twoKeys)
	acme, admin := &keys[0], &keys[1]
	gates, err := filter.NewGates("public", map[string][]string{"public": {"*"}, "premium": {"*"}, "internal": {"*"}})
	if err != nil {
		t.Fatal(err)
	}
	with := func(v table.Validator) *Service { return New(store.New(store.Config{Validator: &v})) }
	gated, open := with(table.Validator{Gates: gates}), with(table.Validator{})
	allowing := with(table.Validator{Guard: guard.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}})
	const public = "https://example.com/"
	for _, c := range []struct {
		service           *Service
		key               *Key
		source, tier, url string
		want              int
	}{
		{gated, acme, "did:a", "", public, 0},
		{gated, acme, "did:b:1", "public", public, 0},
		{gated, acme, "did:b:", "premium", public, 0},
		{gated, acme, "did:a", "internal", public, 403},
		{gated, acme, "did:a", "unknown", public, 403},
		{gated, acme, "did:a:1", "", public, 403},
		{gated, acme, "did:b", "", public, 403},
		{gated, acme, "", "", public, 403},
		{gated, admin, "", "internal", public, 0},
		{gated, admin, "", "unknown", public, 400},
		{open, acme, "did:a", "internal", public, 400},
		{open, admin, "", "", "https://10.0.0.1/", 400},
		{allowing, admin, "", "", "https://10.0.0.1/", 0},
	} {
		wanted := &state.Subscription{
			Selection:   filter.Selection{EventTypes: []string{"*"}, SourceDID: c.source, Tier: c.tier},
			DeliveryURL: c.url, VerifyIntent: new(true),
		}
		err := c.service.As(c.key.Grants).admit(wanted, nil)
		if problem, _ := errors.AsType[*state.Problem](err); (err == nil) != (c.want == 0) || err != nil && problem.Status != c.want {
			t.Errorf("%s with source %q, tier %q and %s gets %v, want %d", c.key.owner, c.source, c.tier, c.url, err, c.want)
		}
	}
}

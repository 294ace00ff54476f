package apikey

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

// samples returns the ids and values of records as the first release with keys wrote them. The file must never change.
func samples(t testing.TB) (ids, values []string) {
	t.Helper()
	text, err := os.ReadFile("testdata/keys-v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		id, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		ids, values = append(ids, id), append(values, value)
	}
	return ids, values
}

func TestTheStoredSamplesAreReadAndWrittenAsEver(t *testing.T) {
	ids, values := samples(t)
	created := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for i, want := range []Record{
		{
			Hash: HashOf("eepk_customer"), CreatedAt: created, ExpiresAt: time.Date(2026, 3, 1, 12, 0, 0, 5e8, time.UTC),
			Fields: Fields{
				Owner: "acme", Sources: []string{"did:a:*"}, Tiers: []string{"premium"}, SkipIntent: true,
				Scope:  &filter.Filter{Match: "all", Conditions: []filter.Condition{{Path: "data.tenant_id", Op: "in", Value: json.RawMessage(`[42,"42"]`)}}},
				Limits: Limits{Subscriptions: new(Count(1)), SubscriptionBytes: new(Count(2)), CallsPerMinute: new(Count(3)), Readers: new(Count(4)), ReplaysPerHour: new(Count(0))},
			},
			ScopeText: `{"match":"all","conditions":[{"path":"data.tenant_id","op":"in","value":[42,"42"]}]}`,
		},
		{Hash: HashOf("eepk_admin"), CreatedAt: created, Fields: Fields{Owner: "ops", Admin: true}},
		{RevokedAt: time.Date(2026, 2, 1, 8, 0, 0, 0, time.UTC), Fields: Fields{Owner: "globex"}},
	} {
		want.ID, want.Version = ids[i], 1
		if got := Decode(ids[i], []byte(values[i])); !reflect.DeepEqual(*got, want) {
			t.Errorf("sample %d is read as\n%+v, want\n%+v", i, *got, want)
		}
		if got := string(want.Encode()); got != values[i] {
			t.Errorf("sample %d is written as %s", i, got)
		}
	}
}

func TestARecordThatIsNotFullyUnderstoodGrantsNothing(t *testing.T) {
	ids, values := samples(t)
	for _, c := range []struct {
		old, changed string
		newer        bool
	}{
		{`"v":1`, `"v":2`, true},
		{`"v":1`, `"v":1,"needs":["networks"]`, true},
		{`"v":1`, `"tiers":7,"v":2`, true},
		{`"v":1,`, ``, false},
		{`"sha256":"`, `"sha256":"0`, false},
		{string(HashOf("eepk_customer")), string(HashOf("eepk_admin")), false},
		{`"owner":"acme"`, `"owner":""`, false},
		{`"admin":false`, `"admin":true`, false},
		{`"op":"in"`, `"op":"near"`, false},
		{`"2026-03-01T12:00:00.5Z"`, `"soon"`, false},
		{values[0], "not JSON", false},
	} {
		r := Decode(ids[0], []byte(strings.Replace(values[0], c.old, c.changed, 1)))
		if r.Unreadable == nil || errors.Is(r.Unreadable, format.ErrNewer) != c.newer || !reflect.DeepEqual(*r, Record{ID: ids[0], Unreadable: r.Unreadable}) {
			t.Errorf("with %s it is read as %+v", c.changed, *r)
		}
	}
	if r := Decode(ids[0], []byte(strings.Replace(values[0], `"v":1`, `"v":1,"label":"shop"`, 1))); r.Unreadable != nil {
		t.Errorf("a field that is not needed gives %v", r.Unreadable)
	}
}

func FuzzARecordWithAHashHasAnOwnerAndItsOwnID(f *testing.F) {
	ids, values := samples(f)
	for i := range ids {
		f.Add(ids[i], values[i])
	}
	f.Fuzz(func(t *testing.T, id, value string) {
		if r := Decode(id, []byte(value)); r.Hash != "" && (r.Hash.ID() != id || r.Owner == "" || r.Revoked() || r.Admin && r.Scope != nil) {
			t.Fatalf("%s is read as %+v", value, *r)
		}
	})
}

func TestAScopeMayHaveGroups(t *testing.T) {
	hash := HashOf("eepk_grouped")
	record := func(op string) []byte {
		return []byte(`{"v":1,"sha256":"` + string(hash) + `","owner":"acme","scope":{"match":"all","conditions":[{"match":"any","conditions":[` +
			`{"path":"data.to.*","op":"` + op + `","value":"@acme.example"},{"path":"data.from","op":"eq","value":"acme"}]}]}}`)
	}
	r := Decode(hash.ID(), record("suffix"))
	if again := Decode(hash.ID(), r.Encode()); again.Unreadable != nil || again.ScopeText != r.ScopeText || !strings.Contains(r.ScopeText, "data.to.*") {
		t.Errorf("the scope %s was stored as %s (%v)", r.ScopeText, again.ScopeText, again.Unreadable)
	}
	if err := Decode(hash.ID(), record("regex")).Unreadable; err == nil || !strings.HasPrefix(err.Error(), "/scope/conditions/0/conditions/0/op") {
		t.Errorf("a regex in a group gives %v", err)
	}
}

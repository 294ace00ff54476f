package filter

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func compileJSON(t *testing.T, gates *Gates, text string) *Selector {
	t.Helper()
	var s Selection
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	selector, err := Compile(s, gates)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

func TestDigestsAreEqualOnlyForTheSameSelection(t *testing.T) {
	gates, err := NewGates("public", map[string][]string{"public": {"a"}, "premium": {"*"}})
	if err != nil {
		t.Fatal(err)
	}
	filtered := func(match, op, value string) string {
		return `{"event_types":["a"],"filter":{"match":"` + match + `","conditions":[{"path":"x","op":"` + op + `","value":` + value + `},{"path":"y","op":"exists"}]}}`
	}
	scoped := func(match, op, value string) string {
		return strings.Replace(filtered(match, op, value), `"filter"`, `"scope"`, 1)
	}
	nested := func(outer, inner, first, second string) string {
		s := types("a")
		s.Filter = &Filter{outer, []Condition{grouped(inner, when(first, "exists", ""), when(second, "exists", "")), when("z", "exists", "")}}
		return string(asJSON(t, s))
	}
	groups := map[[16]byte]int{}
	for i, spellings := range [][]string{
		{`{"event_types":["a"]}`, `{"event_types":["a","a"],"tier":"public"}`},
		{`{"event_types":["a.*"]}`},
		{`{"event_types":["a","b"]}`, `{"event_types":["b","a"]}`},
		{`{"event_types":["a"],"tier":"premium"}`},
		{`{"event_types":["*"]}`},
		{`{"event_types":["a"],"source_did":"s"}`},
		{filtered("all", "eq", "1"), filtered("all", "in", "[1.0]")},
		{filtered("any", "eq", "1")},
		{filtered("all", "ne", "1")},
		{filtered("all", "eq", `"1"`)},
		{scoped("all", "eq", "1"), scoped("all", "in", "[1.0]")},
		{scoped("any", "eq", "1")},
		{scoped("all", "eq", "2")},
		{filtered("all", "gt", "1")},
		{filtered("all", "gte", "1")},
		{filtered("all", "suffix", `"1"`)},
		{filtered("all", "contains", `"1"`)},
		{nested("all", "any", "x", "y")},
		{nested("any", "all", "x", "y")},
		{nested("all", "any", "x", "y.*")},
		{strings.Replace(nested("all", "any", "x", "y"), `},{"path":"y"`, `}]},{"match":"any","conditions":[{"path":"y"`, 1)},
	} {
		digest := compileJSON(t, gates, spellings[0]).Digest()
		if other, taken := groups[digest]; taken {
			t.Errorf("%s has the digest of group %d", spellings[0], other)
		}
		groups[digest] = i
		for _, text := range spellings[1:] {
			if compileJSON(t, gates, text).Digest() != digest {
				t.Errorf("%s differs from %s", text, spellings[0])
			}
		}
	}
}

func TestASelectionWithoutAScopeKeepsItsDigest(t *testing.T) {
	s := all(tenantIs(1), sharedStatus)
	s.SourceDID, s.Tier = "did:a", "premium"
	if got := fmt.Sprintf("%x", compile(t, s, testGates(t)).Digest()); got != "27e275c093b58c81fa72a1749ce4b0a6" {
		t.Errorf("the digest is %s", got)
	}
}

func TestTheDigestCoversEveryFieldOfASelector(t *testing.T) {
	var names []string
	for _, part := range []reflect.Type{reflect.TypeFor[Selector](), reflect.TypeFor[rule]()} {
		for field := range part.Fields() {
			names = append(names, field.Name)
		}
	}
	if !slices.Equal(names, []string{"rule", "scope", "gate", "code", "conditionsAt", "matchAny", "extended"}) {
		t.Errorf("a selector and its rules now have %q: add what is new to Digest, and then here", names)
	}
}

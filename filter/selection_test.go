package filter

import (
	"encoding/json"
	"testing"
)

func TestDescribe(t *testing.T) {
	conditions := []Condition{{Path: "data.total", Op: "gt", Value: []byte("100")}, {Path: "subject", Op: "exists"}}
	for match, want := range map[string]string{"all": "data.total gt 100 and subject exists", "any": "data.total gt 100 or subject exists"} {
		if got := (&Filter{Match: match, Conditions: conditions}).Describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFilterWithAGroupIsWrittenAndDescribed(t *testing.T) {
	const text = `{"match":"all","conditions":[{"path":"a","op":"eq","value":null},` +
		`{"match":"any","conditions":[{"path":"b","op":"exists"},{"path":"c.*","op":"gte","value":1}]}]}`
	f := &Filter{"all", []Condition{when("a", "eq", "null"), grouped("any", when("b", "exists", ""), when("c.*", "gte", "1"))}}
	if got, err := json.Marshal(f); string(got) != text {
		t.Errorf("it is written as %s (%v)", got, err)
	}
	if got := f.Describe(); got != "a eq null and (b exists or c.* gte 1)" {
		t.Errorf("it is described as %s", got)
	}
}

package filter

import "testing"

func TestDescribe(t *testing.T) {
	conditions := []Condition{{Path: "data.total", Op: "gt", Value: []byte("100")}, {Path: "subject", Op: "exists"}}
	for match, want := range map[string]string{"all": "data.total gt 100 and subject exists", "any": "data.total gt 100 or subject exists"} {
		if got := (&Filter{Match: match, Conditions: conditions}).Describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

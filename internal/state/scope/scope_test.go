package scope

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/filter"
)

func textOf(t *testing.T, scope string) string {
	t.Helper()
	var f *filter.Filter
	if err := json.Unmarshal([]byte(scope), &f); err != nil {
		t.Fatal(err)
	}
	return Text(f)
}

func TestScopesHaveTheSameTextOnlyIfTheyMeanTheSame(t *testing.T) {
	const a, b = `{"path":"data.a","op":"in","value":[1, "1"]}`, `{"path":"data.b","op":"exists"}`
	of := func(match string, conditions ...string) string {
		return `{"match":"` + match + `","conditions":[` + strings.Join(conditions, ",") + `]}`
	}
	seen := map[string]bool{}
	for _, alike := range [][]string{
		{`null`},
		{`{"match":"all","conditions":[` + a + `]}`, `{"match":"any","conditions":[{"value":[1,"1"],"op":"in","path":"data.a"}]}`},
		{`{"match":"all","conditions":[` + a + `,` + b + `]}`, `{"match":"all","conditions":[` + b + `,` + a + `]}`},
		{`{"match":"any","conditions":[` + a + `,` + b + `]}`},
		{of("all", a, of("any", a, b)), of("all", of("any", b, a), a)},
		{of("all", a, of("all", a, b))},
		{of("any", of("all", a), of("all", b)), of("any", of("any", b), of("any", a))},
	} {
		text := textOf(t, alike[0])
		if seen[text] {
			t.Errorf("%s has the text of another", alike[0])
		}
		seen[text] = true
		for _, scope := range alike {
			if got := textOf(t, scope); got != text || text != "" && textOf(t, got) != text {
				t.Errorf("%s is %s, want %s", scope, got, text)
			}
		}
	}
}

// The delivery log holds these, and hides an attempt from its owner if they change.
func TestDigestsAreThoseThatWereStored(t *testing.T) {
	got := [...]string{
		Digest(""), Digest(textOf(t, `{"match":"all","conditions":[{"path":"data.tenant_id","op":"eq","value":"acme"}]}`)),
		DigestOfNotices("acme", false), DigestOfNotices("acme", true),
		Digest(textOf(t, `{"match":"all","conditions":[{"path":"b","op":"exists"},{"match":"any","conditions":[{"path":"c.*","op":"gte","value":1},{"path":"a","op":"exists"}]}]}`)),
	}
	if want := [...]string{"", "Sy_8gzTFfNIfE77F2VAC", "JBSJ0VvN9HbZzj_tJnaT", "-Fjrr_hCNudsfgVqZxeg", "dIfGJwgM6xVEwb7LAWLi"}; got != want {
		t.Errorf("they are %q, want %q", got, want)
	}
}

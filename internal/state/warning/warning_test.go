package warning

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

// record has the fields, and those of a least subscription that they lack.
func record(fields string) []byte {
	for name, value := range map[string]string{"event_types": `["*"]`, "delivery_url": `"https://example.com"`, "delivery_secret": `"0123456789abcdef"`} {
		if !strings.Contains(fields, `"`+name+`"`) {
			fields += fmt.Sprintf(",%q:%s", name, value)
		}
	}
	return []byte("{" + fields + "}")
}

func warningsOf(t *testing.T, fields string) []state.Warning {
	t.Helper()
	value := record(fields)
	s, err := state.ParseSubscription("s", value)
	if err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return Of(s, value)
}

// want expects one warning with those words, or none if there are no words.
func want(t *testing.T, fields, pointer, words string) {
	t.Helper()
	got := warningsOf(t, fields)
	if words == "" && got != nil || words != "" && (len(got) != 1 || got[0].Pointer != pointer || !strings.Contains(got[0].Detail, words)) {
		t.Errorf("%s gives %q, want %s: %q", fields, got, pointer, words)
	}
	if strings.Contains(fmt.Sprint(got), "HIDDEN") {
		t.Errorf("%q repeats a secret", got)
	}
}

func jsonText(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// joined takes conditions as "path op value", or as JSON.
func joined(match string, conditions ...string) string {
	conditions = slices.Clone(conditions)
	for i, c := range conditions {
		if parts := append(strings.SplitN(c, " ", 3), "null"); c[0] != '{' {
			conditions[i] = fmt.Sprintf(`{"path":%q,"op":%q,"value":%s}`, parts[0], parts[1], parts[2])
		}
	}
	return fmt.Sprintf(`{"match":%q,"conditions":[%s]}`, match, strings.Join(conditions, ","))
}

func TestAMisspeltPathGetsItsRightSpelling(t *testing.T) {
	for path, right := range map[string]string{
		"$.data.x": "data.x", "$.x.y": "data.x.y", "$.subject": "subject", "@.data.x": "data.x", "$['data']['a b']": "data.a b",
		"data.labels[*].name": "data.labels.*.name", "data.labels[].name": "data.labels.*.name", "data.a[0][1]": "data.a.0.1",
		`data["application/json"]`: "data.application/json", "/data/a/0": "data.a.0", "data/a": "data.a", "/subject": "subject",
		" data.x": "data.x", "data. x": "data.x", "data.x\u200b": "data.x", "{{data.x}}": "data.x",
		"Data.x": "data.x", "Subject": "subject", "order.total": "data.order.total", "tenant_id": "data.tenant_id",
		"tenantId": "data.tenantId", "event.data.x": "data.x", "event.name": "data.event.name",
		"data.labels.*.name": "", "data.first name": "", "data.$ref": "", "data.@type": "", "data.content.text/html": "", "data": "",
		"subject": "", "traceparent": "", "eep_trust_score": "", "data_base64": "", "data.größe": "",
	} {
		words := ""
		if right != "" {
			words = fmt.Sprintf("write %q", right)
			want(t, `"filter":`+joined("all", `{"op":"exists","path":`+jsonText(right)+`}`), "", "")
		}
		condition := `{"op":"exists","path":` + jsonText(path) + `}`
		want(t, `"filter":`+joined("all", condition), "/filter/conditions/0/path", words)
		want(t, `"scope":`+joined("any", "data.a exists", joined("all", "data.b exists", condition)), "/scope/conditions/1/conditions/1/path", words)
	}
	for path, words := range map[string]string{
		"data.a[?(@.b=='c')]": "test the values with conditions", "data.a[-1]": "join keys", "data['a.b']": "join keys",
		"data.**.id": "every depth", "data.a, data.b": "several paths",
	} {
		want(t, `"filter":`+joined("all", `{"op":"exists","path":`+jsonText(path)+`}`), "/filter/conditions/0/path", words)
	}
}

func TestCredentials(t *testing.T) {
	for secret, fault := range map[string]string{
		"${HIDDEN_ACME_SECRET}": placeholder, "{{ .Values.HIDDEN }}": placeholder, "${{ secrets.HIDDEN }}": placeholder,
		"<HIDDEN signing secret>": placeholder, "$HIDDEN_ACME_SECRET": placeholder, "%HIDDEN_ACME_SECRET%": placeholder,
		"$(cat HIDDEN/secret)": placeholder, "Change-Me-HIDDEN-0123": placeholder, "xxxxxxxxxxxxxxxxxxxx": placeholder,
		`"whsec_HIDDEN0123456789"`: quoted, "“HIDDEN0123456789”": quoted, "'HIDDEN0123456789',": quoted,
		"HIDDEN0123456789 ": spaced, "\uFEFFHIDDEN0123456789": spaced, "HIDDEN0123456789\u00a0": spaced,
		"WEBHOOK_SECRET=HIDDEN012345": assigned, "export api_key=HIDDEN012345==": assigned, "secret: HIDDEN0123456789": assigned,
		"HIDDEN01234\u200b56789": oddlySpaced, "Bearer\u00a0HIDDEN0123456789": oddlySpaced,
		"HIDDEN0123456789AB==": "", "correct horse battery staple": "", "aB3=x$Y{HIDDEN'<0123": "", "$2b$12$HIDDEN0123456789": "",
	} {
		text := jsonText(secret)
		want(t, `"delivery_secret":`+text, "/delivery_secret", fault)
		want(t, `"previous_delivery_secret":`+text, "/previous_delivery_secret", fault)
		want(t, `"oauth2":{"token_url":"https://a","client_id":"a","client_secret":`+text+`}`, "/oauth2/client_secret", fault)
		want(t, `"headers":{"X-Api-Key":`+text+`}`, "/headers/X-Api-Key", fault)
		want(t, `"headers":{"Authorization":`+jsonText("Bearer "+secret)+`}`, "/headers/Authorization", fault)
	}
	for value, fault := range map[string]string{
		"Bearer ": tokenless, "Bearer undefined": tokenless, "Bearer Bearer HIDDEN": doubled, "Authorization: Bearer HIDDEN": named,
		"Bearer\u00a0HIDDEN": oddlySpaced, "Token\u202fHIDDEN": oddlySpaced,
		"Token token=HIDDEN": "", "Basic SElEREVOOg==": "",
	} {
		want(t, `"headers":{"Authorization":`+jsonText(value)+`}`, "/headers/Authorization", fault)
	}
	want(t, `"headers":{"X-Access":"Bearer\u00a0HIDDEN"}`, "/headers/X-Access", oddlySpaced)
	want(t, `"headers":{"X-Name":"山田\u3000太郎"}`, "", "")
	for range 2000 {
		want(t, `"delivery_secret":`+jsonText(state.NewSecret()), "", "")
	}
}

func TestValues(t *testing.T) {
	for condition, words := range map[string]string{
		"data.a in []": "never holds", "data.a nin [ ]": "always holds", `data.a prefix ""`: "every string",
		"id eq 42": "always is one", "time gt 1700000000": "always is one", `subject in ["a",1]`: "always is one",
		`data.a eq "bug*"`: `"prefix" with "bug"`, `data.a eq "*.pdf"`: `"suffix" with ".pdf"`, `data.a eq "%bad%"`: `"contains" with "bad"`,
		`data.a prefix "listing/*"`: `"prefix" with "listing/"`, `data.a suffix "%.com"`: `"suffix" with ".com"`,
		`data.a contains ".*cve.*"`: `"contains" with "cve"`, `data.a in ["a","b*"]`: `"prefix" with "b"`, `data.a eq "*"`: "exists",
		`data.a eq "refs/*/main"`: "one with suffix", `data.a prefix "^a"`: "anchor", `data.a suffix "a$"`: "anchor", `data.a ne "a*"`: "whole values",
		`data.a eq "100%"`: "", `data.a eq "save 12.5 %"`: "", `data.a prefix "%20a"`: "", `data.a eq "*/*"`: "", `data.a eq "0 * * * *"`: "",
		`data.a eq "4242****4242"`: "", `data.a contains "*"`: "", `data.a suffix "%"`: "", `data.a suffix "5$"`: "", `data.a eq ""`: "",
		`data.a in ["a"," b"]`: `write "b"`, `data.a prefix "Re: "`: "", `data.a eq " "`: "",
		"subject eq null": "", `data.a in [""]`: "", "data.id eq 42": "",
	} {
		want(t, `"filter":`+joined("all", condition), "/filter/conditions/0/value", words)
	}
}

func TestOtherFields(t *testing.T) {
	const never, always = "can never hold together with /filter/conditions/0", "whatever the value is"
	for _, c := range [][3]string{
		{`"filter":` + joined("all", `data.a eq "x"`, `data.a eq "y"`), "/filter/conditions/1", never},
		{`"filter":` + joined("all", "data.a gt 5", "data.a lte 5.0"), "/filter/conditions/1", never},
		{`"filter":` + joined("all", "data.a in [1,2]", joined("any", "data.b exists", "data.a gt 2")), "/filter/conditions/1/conditions/1", never},
		{`"filter":` + joined("all", `data.t eq "b"`) + `,"scope":` + joined("all", `data.t eq "a"`), "/filter/conditions/0", "with /scope/conditions/0"},
		{`"filter":` + joined("any", `data.a ne "x"`, `data.a ne "y"`), "/filter/conditions/1", always},
		{`"filter":` + joined("any", "data.a gt 100", "data.a lt 500"), "/filter/conditions/1", always},
		{`"filter":` + joined("all", "id exists"), "/filter/conditions/0", "data.id"},
		{`"filter":` + joined("all", "data.a gte 5", "data.a lte 5")},
		{`"filter":` + joined("all", `data.a.* eq "x"`, `data.a.* eq "y"`)},
		{`"filter":` + joined("all", "data.a gt 9007199254740992", "data.a lt 9007199254740994")},
		{`"filter":` + joined("any", joined("all", "data.a eq 1", "data.b eq 1"), joined("all", "data.a eq 2", "data.b eq 2"))},
		{`"event_types":["a","a.b,a.c"]`, "/event_types/1", "one type"},
		{`"event_types":["a.#"]`, "/event_types/0", `"a.*"`},
		{`"source_did":"did:web:*"`, "/source_did", "prefix"},
		{`"delivery_secret":"Bearer HIDDEN0123456789"`, "/delivery_secret", schemed},
		{`"delivery_secret":"HIDDEN0123456789\n"`, "/delivery_secret", spaced},
		{`"previous_delivery_secret":"0123456789abcdef"`, "/previous_delivery_secret", "nothing is rotated"},
		{`"delivery_url":"https://example.com/${HIDDEN}"`, "/delivery_url", "placeholder"},
		{`"headers":{"X-Team":"${HIDDEN}"}`, "/headers/X-Team", placeholder},
		{`"headers":{"Cookie":"SESSION=a","If-Match":"\"a\"","Link":"<https://a>"}`},
		{`"max_batch_wait_ms":1000`, "/max_batch_wait_ms", "max_batch_size"},
		{`"max_batch_wait_ms":250,"max_batch_size":1`, "/max_batch_wait_ms", "max_batch_size"},
		{`"max_batch_wait_ms":1000,"max_batch_size":1`},
		{`"max_batch_wait_ms":250,"max_batch_size":2`},
		{`"max_batch_wait_ms":0`},
		{`"max_batch_wait_ms":null`},
		{`"split_on":[413]`, "/split_on", "no batch"},
		{`"split_on":[422],"on_exhausted":"dead_letter"`},
		{`"fields":["data.a","data.b "]`, "/fields/1", `write "data.b"`},
		{`"fields":["data.a,data.b"]`, "/fields/0", "several paths"},
		{`"template":{"a/b":[1,"HIDDEN {{ id }} {{order.id}}"]}`, "/template/a~1b/1", `write "data.order.id"`},
		{`"template":{"\u001b":"HIDDEN ${data.id}"}`, "/template", "single braces"},
		{`"template":"{\"text\": \"{{data.id}}\"}"`, "/template", "holds JSON"},
		{`"template":"{{data.id}} {{subject}}"`},
	} {
		want(t, c[0], c[1], c[2])
	}
}

func TestWarningsAreFewAndInOneOrder(t *testing.T) {
	var headers []string
	for i := range 20 {
		headers = append(headers, fmt.Sprintf(`"h%d":"${A}"`, i))
	}
	fields := `"headers":{` + strings.Join(headers, ",") + "}"
	if first := warningsOf(t, fields); len(first) != Most || !slices.Equal(first, warningsOf(t, fields)) {
		t.Errorf("got %q", first)
	}
}

func TestASoundRecordCostsNoAllocation(t *testing.T) {
	value := record(`"headers":{"Authorization":"Bearer abc"},"scope":` + joined("all", `data.tenant eq "acme"`) +
		`,"filter":` + joined("all", `data.status in ["paid","sent"]`, "data.total gt 100"))
	s, _ := state.ParseSubscription("s", value)
	if allocations := testing.AllocsPerRun(10, func() { Of(s, value) }); allocations > 0 {
		t.Errorf("it takes %.0f", allocations)
	}
}

// The values here give every result that the operands can, so a pair is warned of exactly if the filter agrees.
func TestPairsAgreeWithTheFilter(t *testing.T) {
	texts, numbers := []string{`"a"`, `"b"`, `"ab"`, `"ba"`}, []string{"1", "2", "2.0", "-0", "0"}
	scalars := slices.Concat(texts, numbers, []string{"null", "true"})
	values := slices.Concat(scalars, []string{"-1", "0.5", "1.5", "3", "{}"})
	for _, a := range []string{"", "a", "b", "ab", "ba"} {
		for _, b := range []string{"", "a", "b", "ab", "ba"} {
			values = append(values, `"`+a+"-"+b+`"`)
		}
	}
	events := []string{`{"id":"1","source":"s","type":"t"}`}
	for _, v := range values {
		events = append(events, `{"id":"1","source":"s","type":"t","data":`+v+`}`)
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	condition := func() filter.Condition {
		kinds := [][2]string{
			{pick("eq", "ne"), pick(scalars...)}, {pick("in", "nin"), "[" + pick(scalars...) + "," + pick(scalars...) + "]"},
			{pick("prefix", "suffix", "contains"), pick(texts...)}, {pick("gt", "gte", "lt", "lte"), pick(numbers...)}, {"exists", "true"},
		}
		c := kinds[random.IntN(len(kinds))]
		return filter.Condition{Path: "data", Op: c[0], Value: []byte(c[1])}
	}
	selected := func(f *filter.Filter) (count int) {
		selector, err := filter.Compile(filter.Selection{EventTypes: []string{"*"}, Filter: f}, nil)
		if err != nil {
			t.Fatal(err)
		}
		index := filter.NewIndex()
		index.Put(1, selector)
		matcher := filter.NewMatcher(index)
		for _, e := range events {
			matched, _ := matcher.Match([]byte(e))
			count += len(matched)
		}
		return count
	}
	for range 3000 {
		a, b := condition(), condition()
		both, either := &filter.Filter{Match: "all", Conditions: []filter.Condition{a, b}}, &filter.Filter{Match: "any", Conditions: []filter.Condition{a, b}}
		if n := selected(both); neverBoth(&a, &b) != (n == 0) {
			t.Fatalf("%s selects %d", both.Describe(), n)
		}
		if n := selected(either); alwaysEither(&a, &b) != (n == len(events)) && (!isBound(a.Op) || !isBound(b.Op)) {
			t.Fatalf("%s selects %d of %d", either.Describe(), n, len(events))
		}
	}
}

func FuzzOf(f *testing.F) {
	f.Add("$.data.a[0]", "*a%", "Bearer ${A}")
	f.Add("data.a", "5 %", "“a”")
	f.Fuzz(func(t *testing.T, path, operand, secret string) {
		condition := func(op string) string {
			return fmt.Sprintf(`{"path":%s,"op":%q,"value":%s}`, jsonText(path), op, jsonText(operand))
		}
		for _, fields := range []string{
			`"filter":` + joined("all", condition("eq"), condition("prefix"), condition("suffix")), `"fields":[` + jsonText(path) + `]`,
			`"template":{` + jsonText(operand) + ":" + jsonText(operand+"{{"+path+"}}") + "}", `"template":` + jsonText(operand),
			`"delivery_secret":` + jsonText(secret), `"headers":{"Authorization":` + jsonText(secret) + "}",
		} {
			value := record(fields)
			s, err := state.ParseSubscription("s", value)
			if err != nil {
				continue
			}
			for _, w := range Of(s, value) {
				if text := w.Pointer + w.Detail; len(text) > 1500 || strings.ContainsFunc(text, unicode.IsControl) {
					t.Fatalf("%s gives %q", fields, w)
				}
			}
		}
	})
}

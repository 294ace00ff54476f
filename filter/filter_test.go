package filter

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/event"
)

func compile(tb testing.TB, s Selection, gates *Gates) *Selector {
	tb.Helper()
	selector, err := Compile(s, gates)
	if err != nil {
		tb.Fatalf("compiling %s: %v", asJSON(tb, s), err)
	}
	return selector
}

func match(tb testing.TB, m *Matcher, envelope []byte) []int64 {
	tb.Helper()
	ids, err := m.Match(envelope)
	if err != nil {
		tb.Fatalf("matching %s: %v", envelope, err)
	}
	return slices.Sorted(slices.Values(ids))
}

func asJSON(tb testing.TB, s Selection) []byte {
	tb.Helper()
	text, err := json.Marshal(s)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

func testGates(tb testing.TB) *Gates {
	tb.Helper()
	gates, err := NewGates("public", testTiers)
	if err != nil {
		tb.Fatal(err)
	}
	return gates
}

func when(path, op, operand string) Condition {
	return Condition{Path: path, Op: op, Value: json.RawMessage(operand)}
}

func grouped(match string, conditions ...Condition) Condition {
	return Condition{Match: match, Conditions: conditions}
}

func all(conditions ...Condition) Selection {
	return Selection{EventTypes: []string{"*"}, Filter: &Filter{"all", conditions}}
}

func types(patterns ...string) Selection { return Selection{EventTypes: patterns} }

func selects(t *testing.T, s Selection, envelope string) bool {
	t.Helper()
	index := NewIndex()
	index.Put(1, compile(t, s, nil))
	return len(match(t, NewMatcher(index), []byte(envelope))) == 1
}

func TestOperators(t *testing.T) {
	for _, c := range []struct {
		op, operand string
		yes, no     string // values separated by spaces; "absent" leaves the path out
	}{
		{"eq", `1`, `1 1.0 1e0 10e-1`, `"1" true 2 [1] absent`},
		{"eq", `0`, `0 -0 0.0`, `null false "" absent`},
		{"eq", `"é"`, `"é" "\u00e9"`, `"É" "éa" absent`},
		{"eq", `null`, `null`, `0 "null" {} absent`},
		{"eq", `9007199254740993`, `9007199254740993 9.007199254740993e15`, `9007199254740992 9007199254740994`},
		{"eq", `18446744073709551615`, `18446744073709551615`, `18446744073709551614 18446744073709551616`},
		{"ne", `false`, `true 0 null {} absent`, `false`},
		{"in", `["a", 2, null, true, "a"]`, `"a" 2.0 null true`, `"2" false ["a"] absent`},
		{"in", `[]`, ``, `1 null absent`},
		{"nin", `["a", 2]`, `"b" null [] absent`, `"a" 2`},
		{"prefix", `"1/"`, `"1/" "1\/2"`, `"1" "01/" 1 absent`},
		{"prefix", `""`, `"" "a"`, `1 null absent`},
		{"suffix", `".pdf"`, `".pdf" "a.pd\u0066"`, `"pdf" "a.PDF" "a.pdf.x" ["a.pdf"] absent`},
		{"suffix", `""`, `"" "a"`, `1 null absent`},
		{"contains", `"é/"`, `"é/" "a\u00e9\/b" "éé/"`, `"é" "É/" ["é/"] {"é/":1} absent`},
		{"contains", `""`, `"" "a"`, `1 [] absent`},
		{"gte", `5`, `5 5.0 6 1e999`, `4.99 "5" absent`},
		{"gte", `9223372036854775806`, `9223372036854775806 9223372036854775807`, `9223372036854775805`},
		{"lte", `-9223372036854775807`, `-9223372036854775807 -9223372036854775808`, `-9223372036854775806 null absent`},
		{"lte", `0`, `0 -0 -1`, `5e-324 false absent`},
		{"exists", ``, `null false {} []`, `absent`},
		{"exists", `true`, `0`, `absent`},
		{"gt", `5`, `5.01 6 1e999`, `5 4 "6" true absent`},
		{"gt", `9223372036854775806`, `9223372036854775807`, `9223372036854775806 9223372036854775805`},
		{"lt", `-9223372036854775807`, `-9223372036854775808 -1e999`, `-9223372036854775807 0 null absent`},
	} {
		for want, values := range map[bool]string{true: c.yes, false: c.no} {
			for v := range strings.FieldsSeq(values) {
				data := strings.Replace(`{"v":`+v+`}`, `"v":absent`, "", 1)
				if selects(t, all(when("data.v", c.op, c.operand)), `{"id":"1","source":"s","type":"t","data":`+data+`}`) != want {
					t.Errorf("%s %s on %s: want %v", c.op, c.operand, v, want)
				}
			}
		}
	}
}

func TestTheSegmentStar(t *testing.T) {
	for _, c := range []struct {
		condition Condition
		yes, no   string // values of data, separated by spaces
	}{
		{when("data.*", "eq", "1"), `[1] [0,[],1.0] {"*":1} {"\u002a":1}`, `1 [] [[1]] {"a":1} {"*":[1]} {"*":1,"*":2}`},
		{when("data.*", "ne", "1"), `[] [0,2] 1 {"a":1}`, `[1] [0,1] [1,0]`},
		{when("data.*", "nin", "[1,2]"), `[] [0,3]`, `[0,2,3]`},
		{when("data.*", "exists", ""), `[null] [[]]`, `[] {} "a"`},
		{when("data.*.a", "gte", "2"), `[{"a":1},{},{"a":2}] [{"a":1,"a":2}]`, `[{"a":1},2] [{"a":2,"a":1}] {"x":{"a":2}}`},
		{when("data.*.*", "suffix", `"b"`), `[[],["a","ab"]] [{"*":"b"}] {"*":["b"]}`, `["b"] [[["b"]]]`},
		{when("data.*.1", "eq", "1"), `[[1],[0,1]] [{"1":1}]`, `[[1],[1]]`},
		{when("data.1.*", "eq", "1"), `[[0],[0,1]]`, `[[1],[0]]`},
		{when("data.l.*", "eq", "1"), `{"l":[2],"l":[1]}`, `{"l":[1,1],"l":[2]} {"l":[1],"l":[]}`},
		// Each condition looks for a value of its own.
		{grouped("all", when("data.*", "gt", "5"), when("data.*", "lt", "2")), `[1,6]`, `[3] [6]`},
		{grouped("all", when("data.0.a", "eq", "1"), when("data.*.a", "eq", "2")), `[{"a":1},{"a":2}]`, `[{"a":2},{"a":1}]`},
		{grouped("all", when("data.0.a", "eq", "1"), when("data.*.b", "eq", "2")), `[{"a":1,"b":2}]`, `[{"a":1}]`},
	} {
		for want, values := range map[bool]string{true: c.yes, false: c.no} {
			for data := range strings.FieldsSeq(values) {
				// The longer source is for the scan in assembly.
				for _, source := range []string{"s", longText} {
					if selects(t, all(c.condition), `{"id":"1","source":"`+source+`","type":"t","data":`+data+`}`) != want {
						t.Errorf("%s on %s: want %v", all(c.condition).Filter.Describe(), data, want)
					}
				}
			}
		}
	}
}

func TestPatterns(t *testing.T) {
	eventTypes := []string{"a", "a.b", "a.b.c", "a.b.c.d", "a.bc", "A.b", "x:Y/z_1-2"}
	for pattern, want := range map[string][]string{
		"a.b":         {"a.b"},
		"a.b.*":       {"a.b", "a.b.c", "a.b.c.d"},
		"x:Y/z_1-2.*": {"x:Y/z_1-2"},
		"*":           eventTypes,
	} {
		for _, eventType := range eventTypes {
			if got := selects(t, types(pattern), `{"id":"1","source":"s","type":"`+eventType+`"}`); got != slices.Contains(want, eventType) {
				t.Errorf("%s on %s = %v", pattern, eventType, got)
			}
		}
	}
}

func TestRejectionsPointAtTheField(t *testing.T) {
	const first = "/filter/conditions/0"
	exists := when("id", "exists", "")
	for _, c := range []struct {
		selection       Selection
		pointer, detail string
	}{
		{types(), "/event_types", "1 to 50"},
		{types(slices.Repeat([]string{"a"}, 51)...), "/event_types", "51 patterns"},
		{types("*", "a.*.b"), "/event_types/1", "misplaced *"},
		{types("a*"), "/event_types/0", "misplaced *"},
		{types("*.*"), "/event_types/0", "misplaced *"},
		{types(""), "/event_types/0", "empty"},
		{types(".*"), "/event_types/0", "empty segment"},
		{types("a..b"), "/event_types/0", "empty segment"},
		{types("a."), "/event_types/0", "empty segment"},
		{types("a\u00a0b"), "/event_types/0", "white space"},
		{Selection{EventTypes: []string{"*"}, Filter: &Filter{Conditions: []Condition{exists}}}, "/filter/match", `"all" or "any"`},
		{all(), "/filter/conditions", "1 to 20"},
		{all(slices.Repeat([]Condition{exists}, 21)...), "/filter/conditions", "21 conditions"},
		{all(exists, when("a", "regex", `"^(a+)+$"`)), "/filter/conditions/1/op", `no regular expressions, so use prefix, suffix, contains or in`},
		{all(when("a", "ends_with", `"a"`)), first + "/op", "use eq, ne, in, nin, prefix, suffix, contains, exists, gt, gte, lt or lte"},
		{all(exists, grouped("any", slices.Repeat([]Condition{exists}, 20)...)), "/filter/conditions", "21 conditions, counting those in its groups"},
		{all(grouped("any")), first + "/conditions", "no conditions"},
		{all(grouped("", exists)), first + "/match", `"all" or "any"`},
		{all(grouped("any", exists, grouped("all", exists))), first + "/conditions/1", "cannot hold a group"},
		{all(grouped("any", exists, when("a", "gte", `"1"`))), first + "/conditions/1/value", "takes a number"},
		{all(Condition{Path: "a", Match: "any", Conditions: []Condition{exists}}), first, "mixes a condition and a group"},
		{all(when("a", "suffix", "1")), first + "/value", "takes a string"},
		{all(when("a", "contains", `["a"]`)), first + "/value", "takes a string"},
		{all(when("1.2.3.4.5.6.7.8.9", "exists", "")), first + "/path", "9 segments"},
		{all(when("", "exists", "")), first + "/path", "empty segment"},
		{all(when("data.__proto__", "exists", "")), first + "/path", "__proto__"},
		{all(when("constructor.a", "exists", "")), first + "/path", "constructor"},
		{all(when("a.prototype.b", "exists", "")), first + "/path", "prototype"},
		{all(when("a", "eq", "")), first + "/value", "absent"},
		{all(when("a", "ne", "[1]")), first + "/value", "an array"},
		{all(when("a", "eq", "tru")), first + "/value", "not valid JSON"},
		{all(when("a", "in", "null")), first + "/value", "takes an array"},
		{all(when("a", "in", "{}")), first + "/value", "takes an array"},
		{all(when("a", "nin", "[1, {}]")), first + "/value/1", "an object"},
		{all(when("a", "prefix", "1")), first + "/value", "takes a string"},
		{all(when("a", "exists", "false")), first + "/value", "no value, or true"},
		{all(when("a", "gt", `"1"`)), first + "/value", "takes a number"},
		{all(when("a", "lt", "-1e999")), first + "/value", "too large"},
	} {
		err := c.selection.Validate()
		if got, ok := errors.AsType[*Error](err); !ok || got.Pointer != c.pointer || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("got %v, want %s: …%s…", err, c.pointer, c.detail)
		}
	}
}

func TestTheLimitsThemselvesPass(t *testing.T) {
	s := all(slices.Repeat([]Condition{when("1.2.3.4.5.6.7.8", "exists", "")}, 20)...)
	s.Scope = &Filter{"any", []Condition{grouped("all", s.Filter.Conditions[:12]...), grouped("any", s.Filter.Conditions[12:]...)}}
	s.EventTypes = slices.Repeat([]string{"a"}, 50)
	s.Tier = "not judged by Validate"
	if err := s.Validate(); err != nil {
		t.Error(err)
	}
}

func TestUnknownTiers(t *testing.T) {
	for want, gates := range map[string]*Gates{"--gates": nil, `"closed", "premium", "public"`: testGates(t)} {
		_, err := Compile(Selection{EventTypes: []string{"*"}, Tier: "gold"}, gates)
		if got, ok := errors.AsType[*Error](err); !ok || got.Pointer != "/tier" || !strings.Contains(got.Detail, want) {
			t.Errorf("got %v, want /tier: …%s…", err, want)
		}
	}
}

func TestDefaultTier(t *testing.T) {
	for want, gates := range map[string]*Gates{"": nil, "public": testGates(t)} {
		if got := gates.DefaultTier(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadGates(t *testing.T) {
	for want, tiers := range map[string]map[string][]string{
		`default_tier "public"`:       {"premium": {"*"}},
		`tier "public": pattern "a*"`: {"public": {"a*"}},
		"no name":                     {"public": {"*"}, "": {"*"}},
	} {
		if _, err := NewGates("public", tiers); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want …%s…", err, want)
		}
	}
}

func TestExplainNamesTheStepAndTheValue(t *testing.T) {
	const envelope = `{"id":"1","source":"did:a","type":"c.d","data":{"n":12,"s":"\u001b[2J","o":{},"l":[1,"b",3,4,5,6,7],"m":[{"k":1}]}}`
	either := all(when("data.n", "lt", "1.5"), when("data.x", "exists", ""))
	either.Filter.Match = "any"
	for want, s := range map[string]Selection{
		``: all(when("data.n", "gt", "11")),
		`source_did: the source is "did:a", not "did:b"`:                            {EventTypes: []string{"x"}, SourceDID: "did:b"},
		`event_types: the type "c.d" matches none of "c", "d.*"`:                    types("c", "d.*"),
		`filter: condition 1 (data.s in [null, "a"]): the value is "\x1b[2J"`:       all(when("id", "ne", "1"), when("data.s", "in", `["a",null]`)),
		`filter: condition 0 (data.o eq -9007199254740993): the value is an object`: all(when("data.o", "eq", "-9007199254740993")),
		`filter: no condition holds: condition 0 (data.n lt 1.5): the value is 12; ` +
			`condition 1 (data.x exists): the value is absent`: either,
		`filter: condition 0 (data.l.* gte 8): the values are 1, "b", 3, 4, 5, and 2 more`: all(when("data.l.*", "gte", "8")),
		`filter: condition 0 (data.l.* ne 7): one of the values is 7`:                      all(when("data.l.*", "ne", "7")),
		`filter: condition 0 (data.m.*.k lte 0): the only value is 1`:                      all(when("data.m.*.k", "lte", "0")),
		`filter: condition 0.1 (data.o.* exists): there is no value`:                       all(grouped("all", when("id", "exists", ""), when("data.o.*", "exists", ""))),
		`filter: no condition of group 1 holds: condition 1.0 (id suffix "2"): the value is "1"; ` +
			`condition 1.1 (type contains "x"): the value is "c.d"`: all(
			when("id", "exists", ""), grouped("any", when("id", "suffix", `"2"`), when("type", "contains", `"x"`))),
	} {
		if _, why, err := compile(t, s, nil).Explain([]byte(envelope)); why != want || err != nil {
			t.Errorf("got  %s (%v)\nwant %s", why, err, want)
		}
	}
	const want = `gate: tier "public" may not receive the type "c.d"`
	if _, why, err := compile(t, all(when("id", "exists", "")), testGates(t)).Explain([]byte(envelope)); why != want || err != nil {
		t.Errorf("got  %s (%v)\nwant %s", why, err, want)
	}
}

func TestAnEmptyIndexStillValidates(t *testing.T) {
	const start = `{"id":"1","source":"s","type":"t"`
	deep := func(depth int) string {
		return fmt.Sprintf(`%s,"data":%s%s}`, start, strings.Repeat("[", depth-1), strings.Repeat("]", depth-1))
	}
	matcher := NewMatcher(NewIndex())
	for envelope, want := range map[string]string{
		start + `,"eep_version":"0.1"}`:      "",
		deep(256):                            "",
		deep(257):                            event.CodeTooDeep,
		start:                                event.CodeInvalidJSON,
		``:                                   event.CodeInvalidJSON,
		start + `,"data":{"a":"\q"}}`:        event.CodeInvalidJSON,
		start + ",\"data\":[\"\xff\"]}":      event.CodeInvalidUTF8,
		` [` + start + `}]`:                  event.CodeNotAnObject,
		`{"source":"s","type":"t"}`:          event.CodeMissingAttribute,
		`{"ID":"1","source":"s","type":"t"}`: event.CodeMissingAttribute,
		start + `,"id":1234}`:                event.CodeMissingAttribute,
		start + `,"source":""}`:              event.CodeMissingAttribute,
		start + `,"type":null}`:              event.CodeMissingAttribute,
	} {
		_, err := matcher.Match([]byte(envelope))
		if got, ok := errors.AsType[*event.Error](err); (err == nil) != (want == "") || err != nil && (!ok || got.Code != want) {
			t.Errorf("%.60q: got %v, want code %q", envelope, err, want)
		}
	}
}

func TestEventIDIsUnescaped(t *testing.T) {
	matcher := NewMatcher(NewIndex())
	match(t, matcher, []byte(`{"id":"first","id":"a\/\u00e9","source":"s","type":"t"}`))
	if got := string(matcher.EventID()); got != "a/é" {
		t.Errorf("EventID = %q", got)
	}
}

package shape

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func apply(t testing.TB, fields []string, template, envelope string) string {
	t.Helper()
	s, err := Compile(fields, []byte(template))
	if err != nil {
		t.Fatal(err)
	}
	got, err := new(Shaper).Apply(s, []byte(envelope), math.MaxInt)
	if err != nil {
		t.Fatal(err)
	}
	return string(got)
}

func TestFields(t *testing.T) {
	for _, c := range []struct{ name, fields, members, want string }{
		{"the event's order and nesting", "data.b.y data.a", `"data":{"a":1,"b":{"x":2,"y":3},"c":4},"ext":true`, `"data":{"a":1,"b":{"y":3}},"ext":true`},
		{"bytes unchanged", "data.a data.n", `"data": {"\u0061" : [ 1.0, "\u00e9" ], "n":12345678901234567890123}`, `"data":{"\u0061":[ 1.0, "\u00e9" ],"n":12345678901234567890123}`},
		{"a key with quotes", `data."a\`, `"data":{"b":0,"\"a\\":1}`, `"data":{"\"a\\":1}`},
		{"missing paths", "data.a.x data.b.x data.c", `"data":{"a":{"y":1},"b":null}`, `"data":{}`},
		{"null is a value", "data.a", `"data":{"a":null}`, `"data":{"a":null}`},
		{"elements keep their places", "data.l.*.n", `"data":{"l":[{"n":1,"x":2},{"x":3},4,[5]]}`, `"data":{"l":[{"n":1},{},null,null]}`},
		{"an empty array", "data.l.*.n", `"data":{"l":[]}`, `"data":{"l":[]}`},
		{"arrays in arrays", "data.l.*.*.n", `"data":{"l":[[{"n":1,"x":2}],[]]}`, `"data":{"l":[[{"n":1}],[]]}`},
		{"an array needs a star", "data.l.n", `"data":{"l":[{"n":1}]}`, `"data":{}`},
		{"a star on an object", "data.*.n data.b", `"data":{"a":{"n":1},"*":{"n":2,"x":3},"b":4}`, `"data":{"*":{"n":2},"b":4}`},
		{"overlapping paths", "data.a.x data.a data.a", `"data":{"a":{"x":1,"y":2}}`, `"data":{"a":{"x":1,"y":2}}`},
		{"repeated keys", "data.a.x data.b", `"data":{"a":{"x":1},"b":2,"a":{"y":3},"b":4}`, `"data":{"b":4}`},
		{"repeated data", "data.a", `"data":{"a":1,"b":2},"ext":1,"d\u0061ta":{"a":3}`, `"ext":1,"d\u0061ta":{"a":3}`},
		{"data is an array", "data.*.a", `"data":[{"a":1,"b":2}]`, `"data":[{"a":1}]`},
		{"data is text", "data.a", `"data":"{\"a\":1}","ext":1`, `"ext":1`},
		{"data_base64", "data.a", `"data_base64":"AAAA","ext":1`, `"ext":1`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := apply(t, strings.Fields(c.fields), "", `{"id":"1",`+c.members+`}`)
			if want := `{"id":"1",` + c.want + `}`; got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestTemplate(t *testing.T) {
	const envelope = `{"id":"1","data":{"n":12345678901234567890,"nil":null,"l":[true,{"a":"b"}],"s":"\",\"admin\":true,\"x\":\"{{id}}"}}`
	for template, want := range map[string]string{
		`{"text": "No. {{data.n}} of {{ id }}"}`:          `{"text":"No. 12345678901234567890 of 1"}`,
		`["{{data.n}}", "{{id}}", "{{data.l}}", 1.0, {}]`: `[12345678901234567890,"1",[true,{"a":"b"}],1.0,{}]`,
		`["{{data.no}}", "<{{data.no}}{{data.nil}}>"]`:    `[null,"<>"]`,
		`"{{data.l.0}} {{data.l.1}}"`:                     `"true {\"a\":\"b\"}"`,
		`{"t": "a{{data.s}}"}`:                            `{"t":"a\",\"admin\":true,\"x\":\"{{id}}"}`,
		`"\u007b{id}} \u003c }}"`:                         `"1 < }}"`,
		`false`:                                           `false`,
		`null`:                                            envelope,
	} {
		if got := apply(t, nil, template, envelope); got != want {
			t.Errorf("%s gives %s, want %s", template, got, want)
		}
	}
}

func TestTheLimitHoldsWhileFilling(t *testing.T) {
	const limit = 1 << 20
	envelope := fmt.Appendf(nil, `{"data":{"s":"%s"}}`, strings.Repeat("x", limit-100))
	for _, placeholder := range []string{"{{data.s}}", "{{data}}"} {
		s, err := Compile(nil, []byte(`"`+strings.Repeat(placeholder, maxPlaceholders)+`"`))
		if err != nil {
			t.Fatal(err)
		}
		var shaper Shaper
		if _, err := shaper.Apply(s, envelope, limit); !errors.Is(err, ErrTooLarge) || cap(shaper.result) > 2*limit {
			t.Errorf("%s: error %v, with a buffer of %d bytes", placeholder, err, cap(shaper.result))
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		fields                 []string
		template, pointer, fix string
	}{
		{[]string{}, "", "/fields", "give 1 to 32"},
		{make([]string, 33), "", "/fields", "give 1 to 32"},
		{[]string{"data.a", "$.data.labels[*].name"}, "", "/fields/1", `"data.labels.*.name"`},
		{[]string{"labels[0]['name']"}, "", "/fields/0", `"data.labels.*.name"`},
		{[]string{"/data/a/b"}, "", "/fields/0", `"data.a.b"`},
		{[]string{"data.labels.0.name"}, "", "/fields/0", `"data.labels.*.name"`},
		{[]string{"title"}, "", "/fields/0", `"data.title"`},
		{[]string{"data"}, "", "/fields/0", "leave out fields"},
		{[]string{"data..a"}, "", "/fields/0", "single dots"},
		{[]string{"data.a.b.c.d.e.f.g.h"}, "", "/fields/0", "at most 8"},
		{[]string{"data." + strings.Repeat("a", 1020)}, "", "/fields/0", "at most 1024"},
		{[]string{"data.a"}, `"x"`, "/template", "remove fields"},
		{nil, `{"a":`, "/template", "not valid JSON"},
		{nil, `{"a/b":[1,"x {{data.id"]}`, "/template/a~1b/1", "end it with }}"},
		{nil, `"{{data.id} {{id}}"`, "/template", "end it with }}"},
		{nil, `{"a":{"{{id}}":1}}`, "/template/a", "move it into a value"},
		{nil, `"{{$.data.l[0]}}"`, "/template", `"{{data.l.0}}"`},
		{nil, `"{{data.l.*.name}}"`, "/template", "use an index"},
		{nil, `"{{}}"`, "/template", "name a path"},
		{nil, `"{{{id}}}"`, "/template", "exactly two"},
		{nil, `"{{#each data.l}}"`, "/template", "only a path"},
		{nil, `"{{data.a | upper}}"`, "/template", "only a path"},
		{nil, `"{{.data.a}}"`, "/template", "single dots"},
		{nil, `"` + strings.Repeat("{{id}}", 33) + `"`, "/template", "over 32 placeholders"},
		{nil, `"{{id}}` + strings.Repeat("x", maxTemplateBytes-7) + `"`, "/template", "over 16 KiB"},
	} {
		_, err := Compile(c.fields, []byte(c.template))
		if e, ok := errors.AsType[*Error](err); !ok || e.Pointer != c.pointer || !strings.Contains(e.Detail, c.fix) {
			t.Errorf("%q %.40s: got %v, want %s with %s", c.fields, c.template, err, c.pointer, c.fix)
		}
	}
}

// encoding/json writes < as \u003c, so a template may be longer in a stored record than it was when accepted.
func TestATemplatesSizeIgnoresItsSpelling(t *testing.T) {
	if _, err := Compile(nil, []byte(` "{{id}}`+strings.Repeat(`\u003c`, maxTemplateBytes-8)+`" `)); err != nil {
		t.Error(err)
	}
}

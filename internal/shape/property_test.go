package shape

import (
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

type generator struct{ *rand.Rand }

func (g generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) several(most int, separator string, item func() string) string {
	items := make([]string, g.IntN(most+1))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

func (g generator) space() string { return g.oneOf("", "", "", "", " ", "\n\t") }

// Keys are few, so that paths meet them and they repeat.
func (g generator) value(depth int) string {
	switch n := g.IntN(10); {
	case depth > 0 && n < 5:
		return "{" + g.several(5, ",", func() string {
			key := g.oneOf(`"a"`, `"a"`, `"b"`, `"b"`, `"\u0061"`, `"*"`, `"0"`, `"é"`, `"q\"\\"`, `"data"`, `""`)
			return g.space() + key + g.space() + ":" + g.space() + g.value(depth-1) + g.space()
		}) + "}"
	case depth > 0 && n < 8:
		return "[" + g.several(3, ",", func() string { return g.space() + g.value(depth-1) + g.space() }) + "]"
	}
	return g.oneOf(`null`, `true`, `-0.10e+2`, `123456789012345678901`, `""`, `"\\"`, `"\"},\"a\":[\""`, `"{{id}}"`, `"é\n\u2028\ud83d\ude00"`)
}

func (g generator) envelope() string {
	members := []string{`"id":"1"`, `"source" : "did:web:example.com"`, `"ext":` + g.value(1)}
	for range 1 + g.IntN(5)/4 {
		members = append(members, g.oneOf(`"data"`, `"data"`, `"data" `, `"data"`, `"d\u0061ta"`, `"data_base64"`)+":"+g.space()+g.value(4))
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ","+g.space()) + g.space() + "}"
}

func (g generator) path(inArray ...string) string {
	path := "data"
	for range 1 + g.IntN(4) {
		path += "." + g.oneOf("a", "a", "b", g.oneOf(inArray...), g.oneOf(inArray...), g.oneOf("é", "data", `q"\`))
	}
	return path
}

func (g generator) template(depth int) string {
	switch n := g.IntN(6); {
	case depth > 0 && n == 0:
		return "[" + g.several(3, ", ", func() string { return g.template(depth - 1) }) + "]"
	case depth > 0 && n < 3:
		return "{" + g.several(3, ",", func() string { return g.oneOf(`"k": `, `"\"}}":`) + g.template(depth-1) }) + "}"
	case n == 3:
		return g.oneOf("1.50", "false", `"\u003c"`)
	}
	return string(jsonscan.AppendQuoted(nil, []byte(g.several(3, "", func() string {
		return g.oneOf("{{"+g.path("0", "1")+"}}", "{{ "+g.oneOf("id", "ext", "data", "data.a")+" }}", g.oneOf(`"`, `\`, "}", "é\n"))
	}))))
}

func checkFields(t *testing.T, shaper *Shaper, s *Shape, fields []string, envelope string) {
	t.Helper()
	want := naiveFields(fields, envelope)
	check := func(got []byte, err error) {
		t.Helper()
		if err != nil || string(got) != want {
			t.Fatalf("%q of %s\ngot  %s, %v\nwant %s", fields, envelope, got, err, want)
		}
	}
	check(shaper.Apply(s, []byte(envelope), 0))
	// The second is made from what the scan remembers of the first.
	scan := NewScan([]byte(envelope), s, s)
	defer scan.Close()
	check(scan.Apply(shaper, 0, math.MaxInt))
	check(scan.Apply(shaper, 1, math.MaxInt))
}

func checkTemplate(t *testing.T, shaper *Shaper, s *Shape, template, envelope string) {
	t.Helper()
	got, err := shaper.Apply(s, []byte(envelope), math.MaxInt)
	if want := naiveFill(template, envelope); err != nil || !slices.Equal(tokens(string(got)), want) {
		t.Fatalf("%s with %s\ngot  %s, %v\nwant %v", template, envelope, got, err, want)
	}
	size := len(got)
	_, atLimit := shaper.Apply(s, []byte(envelope), size)
	if _, over := shaper.Apply(s, []byte(envelope), size-1); atLimit != nil || !errors.Is(over, ErrTooLarge) {
		t.Fatalf("%s with %s: %v at the limit, and %v over it", template, envelope, atLimit, over)
	}
}

// Both kinds take turns, as they do in a processor, where they share a finder's paths.
func TestShapesEqualTheirNaiveTwins(t *testing.T) {
	var shaper Shaper
	for seed := range uint64(1500) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		fields := strings.Fields(g.path("*") + " " + g.several(6, " ", func() string { return g.path("*") }))
		template := g.template(2)
		ofFields, err := Compile(fields, nil)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		ofTemplate, err := Compile(nil, []byte(template))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for range 3 {
			envelope := g.envelope()
			checkFields(t, &shaper, ofFields, fields, envelope)
			checkTemplate(t, &shaper, ofTemplate, template, envelope)
		}
	}
}

func isEnvelope(text string) bool {
	return strings.HasPrefix(text, "{") && jsonscan.Valid([]byte(text))
}

func requireExplained(t *testing.T, err error, pointer string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(e.Pointer, pointer) || e.Detail == "" {
		t.Fatalf("the error is %#v", err)
	}
}

func FuzzFields(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(1, 0))}
	for range 20 {
		f.Add(g.path("*")+","+g.path("*"), g.envelope())
	}
	f.Add("$.data.a[0]", "{}")
	f.Add("data.*.*.*.*.*.*.*,data.*.*.*.*.*.*.a", `{"data":{"*":{"*":{"*":{"*":{"*":{"*":{"*":{},"a":1}}}}}}}}`)
	f.Fuzz(func(t *testing.T, list, envelope string) {
		fields := strings.Split(list, ",")
		if s, err := Compile(fields, nil); err != nil {
			requireExplained(t, err, "/fields")
		} else if isEnvelope(envelope) {
			checkFields(t, new(Shaper), s, fields, envelope)
		}
	})
}

// Halves of a surrogate pair from two values join up in the result, but not in the twin, which decodes each alone.
var highSurrogateAtEnd = regexp.MustCompile(`(?i)\\ud[89ab].."`)

func FuzzTemplate(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(2, 0))}
	for range 20 {
		f.Add(g.template(2), g.envelope())
	}
	f.Add(`{"a":"{{id"}`, "{}")
	f.Fuzz(func(t *testing.T, template, envelope string) {
		if s, err := Compile(nil, []byte(template)); err != nil {
			requireExplained(t, err, "/template")
		} else if s != nil && isEnvelope(envelope) && !highSurrogateAtEnd.MatchString(envelope) {
			checkTemplate(t, new(Shaper), s, string(jsonscan.Trim([]byte(template))), envelope)
		}
	})
}

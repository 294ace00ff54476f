package filter

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// generator draws from small vocabularies, so that filters and events often meet, and often nearly do.
type generator struct {
	*rand.Rand
	keys []string
}

var (
	longText    = strings.Repeat("x", maxProbeLength)
	someTypes   = []string{"a", "a.b", "a.bc", "a.b.c", "ab", "b.a", "b.a.a", longText, longText + "y", longText + "y.z"}
	someKeys    = []string{"a", "*", "0", "b", "1", "é", "01", "c", "d", "e", "f", "g", "type"}
	someSources = []string{"did:a", "did:ab", "did:b"}
	someStrings = []string{
		`""`, `"a"`, `"\u0061"`, `"ab"`, `"abc"`, `"1"`, `"true"`, `"é"`, `"\u00e9t\u00e9"`, `"a\"\n"`, `"a.b"`,
		`"b"`, `"bc"`, `"aab"`, `"té"`, `"` + longText[:maxInfixLength] + `b"`, `"a` + longText + `"`, `"b` + longText + `"`,
		`"` + longText + `a"`, `"` + longText + `b"`,
	}
	someNumbers = []string{
		"0", "-0", "1", "1.0", "1e0", "10e-1", "2", "3", "5", "-1", "0.5", "-2.5", "1e300", "9007199254740992",
		"9007199254740993", "9007199254740993.0", "-9223372036854775808", "-9223372036854775807",
		"18446744073709551614", "18446744073709551615", "18446744073709551616",
	}
)

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) several(most int, draw func() string) []string {
	drawn := make([]string, g.IntN(most+1))
	for i := range drawn {
		drawn[i] = draw()
	}
	return drawn
}

func (g generator) scalar() string {
	return g.pick(g.pick(someStrings...), g.pick(someNumbers...), g.pick("true", "false", "null", `"a"`, "1"))
}

func (g generator) value(depth int) string {
	switch n := g.IntN(12); {
	case depth > 0 && n < 3:
		return "{" + strings.Join(g.members(depth-1), ",") + "}"
	case depth > 0 && n < 5:
		return "[" + strings.Join(g.several(3, func() string { return g.value(depth - 1) }), g.pick(",", " , ")) + "]"
	case n == 11:
		return g.pick("1e999", "-1e999", "1e-999", "4", "{}")
	default:
		return g.scalar()
	}
}

// members repeats keys and escapes some.
func (g generator) members(depth int) []string {
	return g.several(len(g.keys)+1, func() string {
		key := []rune(g.pick(g.keys...))
		written := g.pick(string(key), string(key), fmt.Sprintf(`\u%04x%s`, key[0], string(key[1:])))
		return g.pick("", "", "\r\n") + `"` + written + `"` + g.pick(":", ":", " : ") + g.value(depth)
	})
}

// tooManyToRecord makes the scan overflow if the index has the path "many.*".
var tooManyToRecord = `"many":[` + strings.Repeat("0,", 4200) + `0]`

func (g generator) event() []byte {
	members := append(g.members(2), `"id":"1"`, `"source":"`+g.pick(someSources...)+`"`, `"type":"`+g.pick(someTypes...)+`"`)
	if g.IntN(10) == 0 {
		members = slices.Insert(members, g.IntN(len(members)), tooManyToRecord)
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

func (g generator) condition() Condition {
	segment := func() string { return g.pick(g.pick(g.keys...), g.pick(g.keys...), g.pick(g.keys...), "*") }
	c := Condition{
		Path: strings.Join(append(g.several(g.IntN(3), segment), segment()), "."),
		Op:   g.pick("eq", "eq", "ne", "in", "nin", "prefix", "suffix", "contains", "exists", "gt", "lt", "gte", "lte"),
	}
	switch c.Op {
	case "eq", "ne":
		c.Value = json.RawMessage(g.scalar())
	case "in", "nin":
		values := g.several(12, g.scalar)
		if g.IntN(3) == 0 {
			for i, from := 0, g.IntN(3); i < longList; i++ {
				values = append(values, fmt.Sprint(3+from+i))
			}
		}
		c.Value = json.RawMessage("[" + strings.Join(values, ", ") + "]")
	case "prefix", "suffix", "contains":
		text := g.pick(someStrings...)
		if c.Op == "contains" {
			text = strings.Replace(text, longText, longText[:maxContainsBytes-1], 1)
		}
		c.Value = json.RawMessage(text)
	case "gt", "lt", "gte", "lte":
		c.Value = json.RawMessage(g.pick(someNumbers...))
	}
	return c
}

func (g generator) selection(gated bool) Selection {
	pattern := func() string { return g.pick("*", g.pick(someTypes...), g.pick(someTypes...)+".*", "a.*") }
	s := Selection{EventTypes: append(g.several(3, pattern), pattern()), SourceDID: g.pick("", "", g.pick(someSources...))}
	if gated {
		s.Tier = g.pick("", "public", "premium", "premium", "premium", "closed")
	}
	if g.IntN(8) > 0 {
		s.Filter = g.filter()
	}
	switch g.IntN(6) {
	case 0:
		s.Scope = g.filter()
	case 1, 2: // one of a few, so that selectors share it
		s.Scope = generator{rand.New(rand.NewPCG(g.Uint64N(8), 2)), g.keys}.filter()
	}
	return s
}

func (g generator) filter() *Filter {
	f := &Filter{Match: g.pick("all", "all", "any")}
	for range 1 + g.IntN(3) + g.IntN(8)/7*3 {
		c := g.condition()
		if g.IntN(4) == 0 {
			c = grouped(g.pick("all", "any"), c)
			for range g.IntN(3) {
				c.Conditions = append(c.Conditions, g.condition())
			}
		}
		f.Conditions = append(f.Conditions, c)
	}
	return f
}

func TestIndexAndExplainAgreeWithTheNaiveEvaluator(t *testing.T) {
	matches, scoped := 0, 0
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m, s := churn(t, seed)
			matches, scoped = matches+m, scoped+s
		})
	}
	if matches-scoped < 1000 || scoped < 1000 {
		t.Errorf("%d matches, %d of them with a scope: too few for the comparison to prove much", matches, scoped)
	}
}

// churn puts, replaces and deletes selectors between events, and returns how many matches it compared, and how
// many of those had a scope.
func churn(t *testing.T, seed uint64) (matches, scoped int) {
	g := generator{rand.New(rand.NewPCG(seed, 1)), someKeys[:1+seed/2%uint64(len(someKeys))]}
	var gates *Gates
	var tiers map[string][]string
	if seed%2 == 1 {
		gates, tiers = testGates(t), testTiers
	}
	index := NewIndex()
	matcher := NewMatcher(index)
	live := map[int64]Selection{}
	many := index.paths.Add("many.*")

	for range 60 {
		for range 10 {
			if id := g.Int64N(250) - 10; g.IntN(4) == 0 {
				index.Delete(id)
				delete(live, id)
			} else {
				live[id] = g.selection(gates != nil)
				index.Put(id, compile(t, live[id], gates))
			}
		}
		envelope := g.event()
		decoded := decodeAny(envelope).(map[string]any)
		got := match(t, matcher, envelope)
		var want []int64
		for _, id := range slices.Sorted(maps.Keys(live)) {
			step := naiveStep(live[id], tiers, decoded)
			if step == "" {
				want = append(want, id)
				if live[id].Scope != nil {
					scoped++
				}
			}
			if slices.Contains(got, id) != (step == "") {
				t.Fatalf("the index is wrong, the failing step being %q\n%s\n%s", step, asJSON(t, live[id]), envelope)
			}
			if g.IntN(20) == 0 {
				checkExplain(t, compile(t, live[id], gates), envelope, step)
			}
		}
		if !slices.Equal(got, want) || index.Len() != len(live) {
			t.Fatalf("matched %v of %d, want %v of %d", got, index.Len(), want, len(live))
		}
		checkAmong(t, matcher, envelope, want, g.Int64N(250)-10)
		checkBulk(t, index, envelope, want)
		matches += len(got)
	}

	for _, id := range g.Perm(250) {
		index.Delete(int64(id - 10))
	}
	index.paths.Remove(many)
	checkEmpty(t, index)
	return matches, scoped
}

// checkBulk matches as if the event were too costly for a search.
func checkBulk(t *testing.T, index *Index, envelope []byte, want []int64) {
	t.Helper()
	m := NewMatcher(index)
	if err := m.scan.read(envelope, index.paths); err != nil {
		t.Fatal(err)
	}
	for _, ids := range [][]int64{nil, append([]int64{-99}, want...)} {
		// At no price a survey takes every costly check, however short the event.
		for _, price := range []int{0, workPerSurveyed} {
			if m.matchInBulk(ids, price); !slices.Equal(slices.Sorted(slices.Values(m.matches)), want) {
				t.Fatalf("in bulk at %d, %v matched among %v, want %v\n%s", price, m.matches, ids, want, envelope)
			}
		}
	}
}

// checkAmong asks for a few ids, of which some are in no index, and one is a match if there is any.
func checkAmong(t *testing.T, m *Matcher, envelope []byte, all []int64, first int64) {
	t.Helper()
	ids := slices.Compact(slices.Sorted(slices.Values(append([]int64{first, first + 1, first + 2}, all[:min(1, len(all))]...))))
	searched, before := m.lastSearch, m.candidates
	got, err := m.MatchAmong(envelope, ids)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range slices.Concat(ids, got) {
		if slices.Contains(got, id) != slices.Contains(all, id) {
			t.Fatalf("among %v, %v matched, but of all %v\n%s", ids, got, all, envelope)
		}
	}
	if ran := m.candidates - before; ran > min(searched, len(ids)) {
		t.Fatalf("%d rules ran for %d ids, and %d for all", ran, len(ids), searched)
	}
}

func checkExplain(t *testing.T, s *Selector, envelope []byte, wantStep string) {
	t.Helper()
	matched, why, err := s.Explain(envelope)
	if step, _, _ := strings.Cut(why, ":"); err != nil || matched != (wantStep == "") || step != wantStep {
		t.Fatalf("Explain = %v, %q, %v; want step %q\n%s", matched, why, err, wantStep, envelope)
	}
}

func checkEmpty(t *testing.T, x *Index) {
	t.Helper()
	for what, left := range map[string]int{
		"entries":     x.entries.Len() + x.Len(),
		"scopes":      len(x.scopes),
		"paths":       x.paths.Len() - len(requiredAttributes),
		"buckets":     x.tree.buckets.Len() + len(x.tree.bucketByKey),
		"fields":      x.tree.fields.Len() + len(x.tree.fieldByPath),
		"postings":    x.tree.postings.Len(),
		"intervals":   x.tree.ranges.nodes.Len(),
		"lists":       x.lists.all.Len() + x.lists.groups.Len() + len(x.lists.holders),
		"term counts": len(x.popularity),
	} {
		if left != 0 {
			t.Errorf("%d %s are left in an empty index", left, what)
		}
	}
}

package filter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// spell writes a JSON string, choosing at random among the ways to write each character.
func spell(random *rand.Rand, text string) string {
	short := map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`}
	var b strings.Builder
	for _, r := range text {
		switch {
		case random.IntN(12) == 0:
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		case short[r] != "":
			b.WriteString(short[r])
		case r == '/' && random.IntN(2) == 0:
			b.WriteString(`\/`)
		default:
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

func TestAPrefilterNeverHidesAnEventThatMatchingSelects(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	one := func(of ...string) string { return of[random.IntN(len(of))] }
	word := func() string { return spell(random, one("a", "ab", "a/b", "é😀", "a\nb", `a\u`, `a"`, "")) }
	plain := func() string {
		return fmt.Sprintf(`{"path":%q,"op":%q,"value":%s}`, one("x", "y.*"), one("eq", "eq", "prefix", "suffix", "contains", "ne"), word())
	}
	condition := func() string {
		return one(plain(), plain(), fmt.Sprintf(`{"match":%q,"conditions":[%s]}`, one("all", "any"), one(plain(), plain()+","+plain())))
	}
	filter := func(field string) string {
		return fmt.Sprintf(`,%q:{"match":%q,"conditions":[%s]}`, field, one("all", "any"), one(condition(), condition()+","+condition()))
	}
	selected, spared := 0, 0
	for round := range 400 {
		index := NewIndex()
		var selectors []*Selector
		for id := range 1 + round/300 {
			selectors = append(selectors, compileJSON(t, nil, fmt.Sprintf(`{"event_types":[%q]%s%s}`,
				one("*", "t.u", "t.*", "t/v"), one("", `,"source_did":"did:a/b"`), one(filter("filter"), filter("scope"), filter("filter")+filter("scope")))))
			index.Put(int64(id), selectors[id])
		}
		var prefilter Prefilter
		prefilter.Reset(slices.Values(selectors), []byte(word()))
		matcher := NewMatcher(index)
		for range 60 {
			envelope := fmt.Appendf(nil, `{"id":"1","source":%s,"type":%s,"x":%s,"y":[%s,%s]}`,
				spell(random, one("s", "did:a/b")), spell(random, one("t", "t.u", "t/v", "z")), word(), word(), word())
			ids, err := matcher.Match(envelope)
			wanted := prefilter.MayMatch(envelope)
			if err != nil || (len(ids) > 0 && !wanted) {
				t.Fatalf("the texts %v hide %s (%v)", prefilter.texts, envelope, err)
			}
			selected += len(ids)
			if !wanted {
				spared++
			}
		}
	}
	if selected < 1000 || spared < 1000 {
		t.Errorf("%d events were selected and %d spared: too few to show anything", selected, spared)
	}
}

func TestAPrefilterOfTooManySelectorsRulesOutNothing(t *testing.T) {
	selector := compileJSON(t, nil, `{"event_types":["wanted"]}`)
	var prefilter Prefilter
	for count, want := range map[int]bool{0: true, maxPrefilterTexts: false, maxPrefilterTexts + 1: true} {
		prefilter.Reset(slices.Values(slices.Repeat([]*Selector{selector}, count)), nil)
		if got := prefilter.MayMatch([]byte(`{"type":"other"}`)); got != want {
			t.Errorf("with %d selectors MayMatch is %t", count, got)
		}
	}
}

// A long text is compared at every place where it nearly matches, which takes seconds for one event.
func TestAPrefilterSearchesForOnlyPartOfALongText(t *testing.T) {
	for op, length := range map[string]int{"eq": 200_000, "prefix": 200_000, "suffix": 200_000, "contains": maxContainsBytes} {
		text := strings.Repeat("a", length-1) + "b"
		var prefilter Prefilter
		prefilter.Reset(slices.Values([]*Selector{compile(t, all(when("x", op, `"`+text+`"`)), nil)}), []byte("b"))
		if n := len(prefilter.texts[0].text); n > 100 {
			t.Fatalf("for %s it searches for %d bytes", op, n)
		}
		if !prefilter.MayMatch([]byte(`{"x":"`+text+`"}`)) || prefilter.MayMatch([]byte(`{"x":"`+text[:min(1000, length-1)]+`"}`)) {
			t.Errorf("for %s it does not tell the text from its start", op)
		}
	}
}

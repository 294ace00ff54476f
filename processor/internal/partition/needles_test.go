package partition

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/table"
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

func TestANeedleNeverHidesAnEventThatMatchingSelects(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	one := func(of ...string) string { return of[random.IntN(len(of))] }
	word := func() string { return spell(random, one("a", "ab", "a/b", "é😀", "a\nb", `a\u`, `a"`, "")) }
	selected, spared := 0, 0
	for range 300 {
		condition := func() string {
			return fmt.Sprintf(`{"path":%q,"op":%q,"value":%s}`, one("x", "y"), one("eq", "eq", "prefix", "ne"), word())
		}
		r := newRig(t, roomy)
		r.subscribe("s", one("*", "t.u", "t.*", "t/v"), one("", `,"source_did":"did:a/b"`)+
			fmt.Sprintf(`,"filter":{"match":%q,"conditions":[%s]}`, one("all", "any"), one(condition(), condition()+","+condition())))
		var matcher *filter.Matcher
		r.table.Read(func(v table.View) {
			matcher, r.m.needles = v.NewMatcher(), nil
			if text := v.Route(0).Needle(); text != nil {
				r.m.needles = []needle{newNeedle(text, []byte(word()))}
			}
		})
		for range 60 {
			envelope := fmt.Appendf(nil, `{"id":"1","source":%s,"type":%s,"x":%s,"y":%s}`,
				spell(random, one("s", "did:a/b")), spell(random, one("t", "t.u", "t/v", "z")), word(), word())
			epochs, err := matcher.Match(envelope)
			wanted := r.m.mayBeWanted(envelope)
			if err != nil || (len(epochs) > 0 && !wanted) {
				t.Fatalf("the needles %v hide %s (%v)", r.m.needles, envelope, err)
			}
			selected += len(epochs)
			if !wanted {
				spared++
			}
		}
	}
	if selected < 1000 || spared < 1000 {
		t.Errorf("%d events were selected and %d spared: too few to show anything", selected, spared)
	}
}

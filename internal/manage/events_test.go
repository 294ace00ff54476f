package manage

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

func offlineCaller(g Grants) Caller { return (&Service{store: &store.Store{}}).As(g) }

func selects(t *testing.T, s history.Selection, source, tenant string) bool {
	t.Helper()
	matched, _, err := s.Selector.Explain(fmt.Appendf(nil, `{"id":"1","type":"t","source":%q,"data":{"tenant_id":%q}}`, source, tenant))
	if err != nil {
		t.Fatal(err)
	}
	return matched && (s.Source == nil || s.Source(source))
}

func TestAReadingHasJustTheSourcesAndScopeOfItsKey(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 6))
	name := func() string { return fmt.Sprintf("%b", random.IntN(64)) }
	for range 500 {
		g := Grants{owner: "acme", scope: []string{"", acmeScope}[random.IntN(2)]}
		for range 1 + random.IntN(2)*random.IntN(60) {
			g.sources = append(g.sources, name()+[]string{"", "*"}[random.IntN(2)])
		}
		r, err := offlineCaller(g).planReading(t.Context(), EventsQuery{})
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			source, tenant := name(), []string{"acme", "globex"}[random.IntN(2)]
			want := g.hasSource(source) && (g.scope == "" || tenant == "acme")
			if selects(t, r.query.Wanted, source, tenant) != want || selects(t, r.query.Granted, source, tenant) != want {
				t.Fatalf("with %+v, an event of %s from %s is not read as %t", g, tenant, source, want)
			}
		}
	}
}

func FuzzAnInlineFilterOnlyNarrows(f *testing.F) {
	const globex = `{"match":"any","conditions":[{"path":"data.tenant_id","op":"eq","value":"globex"}]}`
	for _, text := range []string{globex, `null,"scope":` + globex, "null", "\uFEFF" + globex, "[", " "} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := offlineCaller(Grants{sources: []string{"*"}, scope: acmeScope}).planReading(t.Context(), EventsQuery{Filter: text})
		if err != nil && !answers(err, 400, "") {
			t.Fatalf("%q gives %v", text, err)
		} else if err == nil && selects(t, r.query.Wanted, "s", "globex") {
			t.Fatalf("%q reaches past the scope", text)
		}
	})
}

func TestASampleKeepsItsPathsForAsLongAsTheyFit(t *testing.T) {
	long := strings.Repeat("é", 500)
	envelope := fmt.Appendf(nil, `{"id": "1", "data": {"text": "x%s", "list": [1, {"a": 2}, 3], "deep": {"er": {"est": true}}}}`, long)
	text := `"x` + long[:98] + `…"`
	for most, want := range map[int]string{
		2000: string(envelope),
		200:  `{"id":"1","data":{"text":` + text + `,"list":[1,{"a":2}],"deep":{"er":{"est":true}}}}`,
		170:  `{"id":"1","data":{"text":` + text + `,"list":[1,{}],"deep":{"er":{}}}}`,
		50:   `{"id":"1","data":{}}`,
		5:    `{}`,
	} {
		if got, shortened := sampleOf(envelope, most); string(got) != want || shortened != (most < 2000) {
			t.Errorf("within %d bytes the sample is %s (shortened: %t), want %s", most, got, shortened, want)
		}
	}
}

func FuzzASampleIsBoundedJSON(f *testing.F) {
	f.Add([]byte(`{"a": [[], {"b\"": "`+strings.Repeat(`\ud83d`, 50)+`"}, 3], "c": {}}`), uint8(140))
	f.Fuzz(func(t *testing.T, envelope []byte, most uint8) {
		if !jsonscan.Valid(envelope) {
			t.Skip()
		}
		if sample, _ := sampleOf(envelope, int(most)); !json.Valid(sample) || len(sample) > max(int(most), 2) {
			t.Errorf("within %d bytes the sample of %q is %q", most, envelope, sample)
		}
	})
}

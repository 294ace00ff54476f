package jsonscan

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// checkScansAgree holds Scan equal to the scan without assembly, and checks that the assembly took the document if it should.
func checkScansAgree(t *testing.T, s *Scanner, doc []byte, paths *Paths) (valid bool) {
	t.Helper()
	twin := Scanner{paths: paths, found: make([]Value, 1), place: make([]int32, paths.nodes.Cap())}
	want, got := twin.scanBytes(doc), s.Scan(doc, paths)
	if (got == nil) != (want == nil) || got != nil && *got != *want || !slices.Equal(inOrder(s), inOrder(&twin)) {
		t.Fatalf("%q: found %v with the fault %v, want %v with %v", doc, s.Found(), got, twin.Found(), want)
	}
	if got == nil && !s.MayHaveEscapes() && bytes.Contains(doc, []byte(`\`)) {
		t.Fatalf("%q: its escapes were missed", doc)
	}
	text := bytes.TrimRight(doc, " \t\r\n")
	takes := hasVectors && want == nil && len(text) >= shortestVector && len(text) <= longestVector && strings.Contains("]}", string(text[len(text)-1:]))
	if took := vectorValid(doc); took != takes {
		t.Fatalf("%q: the assembly took it: %t", doc, took)
	}
	if takes && len(s.spots) > len(doc)/2+documentSpot && len(s.vectorSpots(doc, &paths.sieve)) == 0 {
		t.Fatalf("%q: the assembly gave up on its paths", doc)
	}
	return want == nil
}

// inOrder returns what was found, since the two scans take an element that has two paths at different times.
func inOrder(s *Scanner) (found [][3]int) {
	for _, v := range s.Found() {
		if v.Path != 0 && (!s.Overflowed() || !s.paths.nodes.At(v.Path).plural) {
			found = append(found, [3]int{int(v.Path), v.Start, v.End})
		}
	}
	slices.SortFunc(found, func(a, b [3]int) int { return slices.Compare(a[:], b[:]) })
	return found
}

type documents struct{ *rand.Rand }

var someKeys = []string{"a", "b", "*", "0", "1", "é", "type", "tyre", "fifteen-letters", "sixteen--letters", "sixteen--lettres", `q"`, `q\`}

func (d documents) pick(from ...string) string { return from[d.IntN(len(from))] }

func (d documents) space() string { return d.pick("", "", "", "", "", " ", "\n\t", "\r ") }

func (d documents) list(most int, item func() string) string {
	items := make([]string, d.IntN(most+1))
	for i := range items {
		items[i] = d.space() + item() + d.space()
	}
	return strings.Join(items, ",") + d.space()
}

func (d documents) object(depth int) string {
	return "{" + d.list(6, func() string {
		key := string(AppendQuoted(nil, []byte(d.pick(someKeys...))))
		return d.pick(key, key, key, key, key, `""`, `"\u0061"`) + d.space() + ":" + d.space() + d.value(depth-1)
	}) + "}"
}

func (d documents) value(depth int) string {
	switch n := d.IntN(8); {
	case n < 2 && depth > 0:
		return d.object(depth)
	case n < 3 && depth > 0:
		return "[" + d.list(4, func() string { return d.value(depth - 1) }) + "]"
	case n < 5:
		return d.pick("true", "false", "null", "0", "-0", "7", "1204", "-3.25", "0.5e10", "1E-2", "2e+0")
	default:
		return `"` + strings.Repeat("x", d.IntN(70)) + d.pick("", "", "", "", `\"`, `\\`, `\\\\\"`, `\ud83d`, "é😀", `{[,:]}`, "\x7f") + `"`
	}
}

func TestTheAssemblyAgreesWithTheGrammarInGo(t *testing.T) {
	d, paths := documents{rand.New(rand.NewPCG(1, 2))}, NewPaths()
	var s Scanner
	var ids [12]PathID
	valid, found := 0, 0
	for i := range 20_000 {
		if at := &ids[d.IntN(len(ids))]; i%8 == 0 {
			paths.Remove(*at)
			*at = paths.Add(d.pick(someKeys...) + d.pick("", "."+d.pick(someKeys...), "."+d.pick(someKeys...)+"."+d.pick(someKeys...)))
		}
		doc := []byte(d.space() + d.object(3) + d.space())
		for range d.IntN(3) {
			const telling = "\"\\{}[],: \n\x00\x1f\x80\xc3-+.0eEtfnu"
			at, c := d.IntN(len(doc)), telling[d.IntN(len(telling))]
			doc = slices.Replace(doc, at, at+d.IntN(2), c)
		}
		if checkScansAgree(t, &s, doc, paths) {
			valid, found = valid+1, found+len(s.Found())
		}
	}
	if valid < 5000 || valid > 15_000 || found < valid {
		t.Errorf("%d documents were valid and %d values found, so the comparison proves little", valid, found)
	}
}

// The first pass carries its state from one block to the next, and reads the last block in another way.
func TestOddTextAtEveryPlaceInABlock(t *testing.T) {
	var s Scanner
	paths := NewPaths()
	for _, odd := range []string{`\"`, `\\`, `\\\"`, `\`, `"`, `","`, `\u00e9`, `\u00g9`, "é", "\xc3", "\n", "\x1f", strings.Repeat(`\\`, 40)} {
		for before := range 2*shortestVector + 2 {
			for _, after := range []int{0, 1, 2, 61, 62, 63, 64} {
				checkScansAgree(t, &s, fmt.Appendf(nil, `["%s%s%s"]`, strings.Repeat("x", before), odd, strings.Repeat("x", after)), paths)
			}
		}
	}
}

func TestTheAssemblyAtItsLimits(t *testing.T) {
	paths := NewPaths()
	paths.Add("2100")
	paths.Add(strings.Repeat("a.", 19) + "a")
	docs := []string{"[" + strings.Repeat("1,", mostSpots+100) + "1]"}
	for size := longestVector - 2; size <= longestVector+2; size++ {
		docs = append(docs, strings.Repeat(`"`, size-1)+"]", `{"a":"`+strings.Repeat("x", size-8)+`"}`, "["+strings.Repeat(`"",`, (size-3)/3)+"1]")
	}
	for _, depth := range []int{MaxDepth, MaxDepth + 1} {
		docs = append(docs, nested("[", "]", depth), nested(`{"a":`, "}", depth), nested("[", "]]", depth), nested("[[", "]", depth/2))
	}
	for _, doc := range docs {
		checkScansAgree(t, new(Scanner), []byte(doc), paths)
	}
}

package jsonscan

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// slowEach is the obvious twin of Each.
func slowEach(text []byte, path []string) (found []string) {
	if len(path) == 0 {
		return []string{string(bytes.TrimSpace(text))}
	}
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) == nil && object[path[0]] != nil {
		return slowEach(object[path[0]], path[1:])
	}
	var array []json.RawMessage
	_ = json.Unmarshal(text, &array) // anything else has no elements
	for i, element := range array {
		if path[0] == "*" || path[0] == strconv.Itoa(i) {
			found = append(found, slowEach(element, path[1:])...)
		}
	}
	return found
}

// checkPlural compares what was recorded, and what is found when nothing was. It returns the number of values.
func checkPlural(t *testing.T, s *Scanner, doc []byte, ids map[string]PathID) (values int) {
	t.Helper()
	overflowed := *s
	overflowed.further = mostFurther + 1
	for _, s := range []*Scanner{s, &overflowed} {
		visited := map[PathID][]string{}
		s.VisitPlural(doc, maps.Values(ids), func(id PathID, text []byte) { visited[id] = append(visited[id], string(text)) })
		values = 0
		for path, id := range ids {
			if !IsPlural(path) {
				continue
			}
			var each []string
			for text := range s.Each(doc, id) {
				each = append(each, string(text))
			}
			want := slices.Sorted(slices.Values(slowEach(doc, strings.Split(path, "."))))
			slices.Sort(each)
			if slices.Sort(visited[id]); !slices.Equal(each, want) || !slices.Equal(visited[id], want) {
				t.Fatalf("%s in %.500s (overflowed: %t):\neach %.20q\nvisited %.20q\nwant %.20q", path, doc, s.Overflowed(), each, visited[id], want)
			}
			values += len(want)
		}
	}
	return values
}

// dense has so few keys that they repeat, and that paths meet.
func (d documents) dense(depth int) string {
	switch n := d.IntN(5); {
	case depth == 0 || n == 0:
		return strconv.Itoa(d.IntN(1000))
	case n < 3:
		return "[" + d.list(4, func() string { return d.dense(depth - 1) }) + "]"
	default:
		return "{" + d.list(4, func() string { return d.pick(`"a"`, `"a"`, `"*"`, `"\u002a"`, `"0"`) + ":" + d.dense(depth-1) }) + "}"
	}
}

func TestPluralPathsAgreeWithTheSlowTwin(t *testing.T) {
	d := documents{rand.New(rand.NewPCG(3, 4))}
	var s Scanner
	values := 0
	for range 4000 {
		paths, ids := NewPaths(), map[string]PathID{}
		for range 1 + d.IntN(8) {
			segments := make([]string, 1+d.IntN(4))
			for i := range segments {
				segments[i] = d.pick("*", "*", "*", "a", "a", "0", "1", "01")
			}
			path := strings.Join(segments, ".")
			ids[path] = paths.Add(path)
		}
		doc := []byte(d.dense(4))
		if !checkScansAgree(t, &s, doc, paths) {
			t.Fatalf("%s is not valid", doc)
		}
		values += checkPlural(t, &s, doc, ids)
	}
	if values < 2000 {
		t.Errorf("%d values were found, so the comparison proves little", values)
	}
}

func TestAScanKeepsFewOfManyValuesAndFindsThemAll(t *testing.T) {
	paths, ids := NewPaths(), map[string]PathID{}
	for _, path := range []string{"l.*.a", "l.0.a", "l.5000.a", "m.*", "z"} {
		ids[path] = paths.Add(path)
	}
	for _, count := range []int{mostSpots/2 - 5, mostSpots, mostFurther/2 - 1, mostFurther / 2, mostFurther, 5 * mostFurther} {
		var s Scanner
		doc := []byte(`{"l":[` + strings.Repeat(`{"a":1,"a":2},`, count) + `{"a":3}],"m":[4,5],"z":6}`)
		checkScansAgree(t, &s, doc, paths)
		checkPlural(t, &s, doc, ids)
		for _, path := range []string{"l.0.a", "l.5000.a", "z"} {
			if got, want := textAt(&s, doc, ids[path]), slowFind(doc, path); got != want {
				t.Errorf("among %d, %s is %q, want %q", count, path, got, want)
			}
		}
		if len(s.Found()) > mostFurther+paths.Len() {
			t.Errorf("of %d elements, %d values were kept", count, len(s.Found()))
		}
	}
}

func TestAnElementIsNotReadOnceForEachPathThatNamesIt(t *testing.T) {
	paths, ids := NewPaths(), map[string]PathID{}
	for i := range 1 << 7 {
		path := "l"
		for level := range 7 {
			path += []string{".*", ".0"}[i>>level&1]
		}
		ids[path] = paths.Add(path)
	}
	for _, size := range []int{longestVector / 2, 2 * longestVector} {
		var s Scanner
		doc := []byte(`{"l":[[[[[[["` + strings.Repeat("x", size) + `"]]]]]]]}`)
		if fault := s.Scan(doc, paths); fault != nil {
			t.Fatal(fault)
		}
		readings := 0
		for _, id := range ids {
			if s.At(id) != nil {
				readings++
			}
		}
		if readings > 16 {
			t.Errorf("a string of %d bytes was read %d times", size, readings)
		}
		if got := textAt(&s, doc, ids["l.0.0.0.0.0.0.0"]); len(got) != size+2 {
			t.Errorf("by its indexes it has %d bytes", len(got))
		}
		some := map[string]PathID{}
		for _, path := range []string{"l.*.*.*.*.*.*.*", "l.0.*.0.*.0.*.0"} {
			some[path] = ids[path]
		}
		checkPlural(t, &s, doc, some)
		visits := 0
		if s.VisitPlural(doc, maps.Values(some), func(PathID, []byte) { visits++ }); visits > 2*7 {
			t.Errorf("two paths took %d visits", visits)
		}
	}
}

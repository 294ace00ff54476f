package filter

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// longEvent has the texts "<0>", "<2>" and so on in an array, and again in one string.
func longEvent(count int) []byte {
	var array, text []byte
	for i := range count {
		array, text = fmt.Appendf(array, `"<%d>",`, 2*i), fmt.Appendf(text, "<%d>", 2*i)
	}
	return fmt.Appendf(nil, `{"id":"1","source":"s","type":"t","text":"%s","array":[%s7]}`, text, array)
}

// unindexable is a filter that every event must be checked against. It takes a longEvent if i is even.
func unindexable(i int) Selection {
	s := all(when("id", "ne", `"1"`), []Condition{
		when("array.*", "eq", fmt.Sprintf(`"<%d>"`, i)),
		when("array.*", "prefix", fmt.Sprintf(`"<%d>"`, i)),
		when("array.*", "suffix", fmt.Sprintf(`"<%d>"`, i)),
		when("array.*", "contains", fmt.Sprintf(`"<%d>"`, i)),
		when("text", "contains", fmt.Sprintf(`"<%d>"`, i)),
		when("array.*", "ne", fmt.Sprintf(`"<%d>"`, i+1)),
		when("array.*", "gte", fmt.Sprint(7+i%2)),
	}[i%7])
	s.Filter.Match = "any"
	return s
}

// Going through the event for each filter would take minutes.
func TestALongEventIsNotReadAgainForEachFilter(t *testing.T) {
	const elements, filters = 100_000, 40_000
	index := NewIndex()
	var want []int64
	for i := 2*elements - filters; i < 2*elements; i++ {
		index.Put(int64(i), compile(t, unindexable(i), nil))
		if i%2 == 0 {
			want = append(want, int64(i))
		}
	}
	m := NewMatcher(index)
	if got := match(t, m, longEvent(elements)); !slices.Equal(got, want) {
		t.Errorf("%d filters matched, want %d", len(got), len(want))
	}
	if m.surveys < 1 || m.surveys > 2 {
		t.Errorf("there were %d surveys", m.surveys)
	}
}

func TestLongListsTakeSeveralSurveys(t *testing.T) {
	const filters, listed = 30, surveySize / 12
	index := NewIndex()
	for i := range filters {
		list := fmt.Appendf(nil, `["<%d>"`, i)
		for j := range listed {
			list = fmt.Appendf(list, ",%d", 10+i*listed+j)
		}
		index.Put(int64(i), compile(t, within(all(when("array.*", "nin", string(list)+"]")), when("array.*", "eq", "7")), nil))
	}
	m := NewMatcher(index)
	got := match(t, m, longEvent(10_000))
	if len(got) != filters/2 || slices.ContainsFunc(got, func(id int64) bool { return id%2 == 0 }) || m.surveys != 1+3 {
		t.Errorf("%v matched in %d surveys", got, m.surveys)
	}
}

func TestMemoryDoesNotGrowWithAnArray(t *testing.T) {
	index := NewIndex()
	for i := range 100 {
		index.Put(int64(i), compile(t, unindexable(i), nil))
		index.Put(int64(100+i), compile(t, all(when("array.*", "prefix", `"<"`)), nil))
	}
	allocated := func(elements int) uint64 {
		envelope := longEvent(elements)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := match(t, NewMatcher(index), envelope)
		runtime.ReadMemStats(&after)
		if len(got) != 150 {
			t.Errorf("%d match", len(got))
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	// The race detector's build takes a little over 1 MiB, and any other a little under.
	if short, long := allocated(50_000), allocated(300_000); long > short+short/4 || long > 5<<18 {
		t.Errorf("an array took %d bytes, and one of a sixth of its length %d", long, short)
	}
}

func TestATextSetAgreesWithEachCheck(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	word := func(longest int) value {
		w := make([]byte, random.IntN(longest+1))
		for i := range w {
			w[i] = "aab"[random.IntN(3)]
		}
		return value{kindString, w}
	}
	for round := range 300 {
		var set textSet
		checks, words := make([]check, 1+random.IntN(3*fewTexts)), make([]value, random.IntN(4))
		if round%100 == 0 { // several batches
			checks, words = make([]check, 10*fewTexts), make([]value, leastBatch/4)
		}
		for i := range checks {
			checks[i] = check(program{}.appendCheck([]operator{opPrefix, opSuffix, opContains}[i%3], "*", word(16)))
			set.add(checks[i])
		}
		for i := range words {
			words[i] = word(20)
			if set.see(words[i].bytes); len(set.batch) >= leastBatch+set.extra {
				t.Fatalf("a batch has grown to %d bytes", len(set.batch))
			}
		}
		set.flush()
		for _, c := range checks {
			if want := slices.ContainsFunc(words, c.holds); set.holds(c) != want {
				t.Fatalf("round %d, operator %d with %q: want %t", round, c.op(), c.operand(0).bytes, want)
			}
		}
	}
}

// BenchmarkLongArray matches an event with a million elements against filters that no index can narrow.
func BenchmarkLongArray(b *testing.B) {
	envelope := longEvent(1_000_000)
	for _, filters := range []int{1, 1000, 100_000} {
		b.Run(fmt.Sprint(filters), func(b *testing.B) {
			index := NewIndex()
			for i := range filters {
				index.Put(int64(i), compile(b, unindexable(2_000_001-i), nil))
			}
			m := NewMatcher(index)
			b.SetBytes(int64(len(envelope)))
			b.ReportAllocs()
			for b.Loop() {
				match(b, m, envelope)
			}
		})
	}
}

// wordy has 19 long texts to look for, and no index can narrow it. It takes an event whose text has wordyText(i, 0).
func wordy(i int, path string) Selection {
	s := all(when("id", "ne", `"1"`))
	s.Filter.Match = "any"
	for j := range 19 {
		s.Filter.Conditions = append(s.Filter.Conditions, when(path, "contains", `"`+wordyText(i, j)+`"`))
	}
	return s
}

func wordyText(i, j int) string { return fmt.Sprintf("<%d-%d>%s", i, j, strings.Repeat("z", 200)) }

// These are 4 MB of texts, about as much as one key may have by default.
func TestManyLongTextsTakeOneSurveyAndLittleMemory(t *testing.T) {
	text := `"` + strings.Repeat("some words ", 9000) + wordyText(7, 0) + `"`
	for path, member := range map[string]string{"text": `"text":` + text, "array.*": `"array":[` + text + `]`} {
		index := NewIndex()
		for i := range 1000 {
			index.Put(int64(i), compile(t, wordy(i, path), nil))
		}
		m := NewMatcher(index)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := match(t, m, []byte(`{"id":"1","source":"s","type":"t",`+member+`}`))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !slices.Equal(got, []int64{7}) || m.surveys != 1 || allocated > 4<<20 {
			t.Errorf("at %s, %v matched in %d surveys and %d bytes", path, got, m.surveys, allocated)
		}
	}
}

func TestOnlyContainsLimitsItsText(t *testing.T) {
	longest := strings.Repeat(`\u00e9`, maxContainsBytes/2)
	compile(t, all(when("a", "contains", `"`+longest+`"`), when("a", "prefix", `"x`+longest+`"`), when("a", "suffix", `"x`+longest+`"`)), nil)
	var fault *Error
	if err := all(when("a", "contains", `"x`+longest+`"`)).Validate(); !errors.As(err, &fault) ||
		fault.Pointer != "/filter/conditions/0/value" || !strings.Contains(fault.Detail, "at most 256 bytes, but the value has 257") {
		t.Errorf("the error is %v", err)
	}
}

// BenchmarkManyTexts matches a string against 1,000 filters of 19 contains that no index can narrow. With two letters,
// a search keeps nearly finding them. With "found" they are all parts of the string.
func BenchmarkManyTexts(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		for _, length := range []int{32, 200} {
			for _, kind := range []string{"words", "two letters", "one letter", "found"} {
				b.Run(fmt.Sprintf("event=%d/operand=%d/%s", size, length, kind), func(b *testing.B) {
					random := rand.New(rand.NewPCG(1, 2))
					letters := map[string]string{"words": "etaoin shrdlu", "two letters": "ab", "one letter": "a", "found": "ab"}[kind]
					text := make([]byte, size)
					for i := range text {
						text[i] = letters[random.IntN(len(letters))]
					}
					index := NewIndex()
					for i := range 1000 {
						s := wordy(i, "text")
						for j := 1; j < len(s.Filter.Conditions); j++ {
							part := slices.Clone(text[random.IntN(size-length):][:length])
							if kind != "found" {
								copy(part[length-6:], fmt.Sprint(19*i+j))
							}
							s.Filter.Conditions[j] = when("text", "contains", `"`+string(part)+`"`)
						}
						index.Put(int64(i), compile(b, s, nil))
					}
					if kind == "found" { // so that the search runs out of its allowance
						for i := range 10 {
							index.Put(int64(1000+i), compile(b, wordy(i, "text"), nil))
						}
					}
					m, envelope := NewMatcher(index), fmt.Appendf(nil, `{"id":"1","source":"s","type":"t","text":"%s"}`, text)
					b.ReportAllocs()
					for b.Loop() {
						match(b, m, envelope)
					}
				})
			}
		}
	}
}

func TestAnEventIsNotSurveyedForFiltersOutsideItsScope(t *testing.T) {
	index := NewIndex()
	for i := range 200 {
		index.Put(int64(i), compile(t, within(unindexable(i), when("array.*", "eq", "7")), nil))
		index.Put(int64(200+i), compile(t, within(wordy(i, "array.*"), when("array.*", "eq", "8")), nil))
	}
	m := NewMatcher(index)
	// One is for the scopes, and one for the filters of the scope that holds.
	if got := match(t, m, longEvent(10_000)); len(got) != 100 || m.surveys > 2 {
		t.Errorf("%d matched in %d surveys", len(got), m.surveys)
	}
}

package shape

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

var fourFields = []string{"data.action", "data.pull_request.title", "data.pull_request.html_url", "data.pull_request.labels.*.name"}

// samples returns the events in the file that EEP_SAMPLE_EVENTS names, or else one of 10 KB like GitHub's.
func samples(t testing.TB) [][]byte {
	if path := os.Getenv("EEP_SAMPLE_EVENTS"); path != "" {
		lines, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return bytes.Split(bytes.TrimSpace(lines), []byte("\n"))
	}
	var links strings.Builder
	for i := range 75 {
		fmt.Fprintf(&links, `"link_%d":"https://api.example.com/repos/acme/shop/pulls/%d",`, i, i)
	}
	return [][]byte{fmt.Appendf(nil, `{"id":"1","source":"s","type":"t","data":{"action":"opened","pull_request":{%s"title":"Fix it",`+
		`"html_url":"https://example.com/1","labels":[{"id":1,"name":"bug"}]},"repository":{%[1]s"id":1}}}`, &links)}
}

func sampleShapes(t testing.TB) map[string]*Shape {
	fields, err := Compile(fourFields, nil)
	if err != nil {
		t.Fatal(err)
	}
	template, err := Compile(nil, []byte(`{"text":"{{data.pull_request.title}} has {{data.pull_request.labels}}","id":"{{id}}"}`))
	if err != nil {
		t.Fatal(err)
	}
	return map[string]*Shape{"fields": fields, "template": template}
}

func TestFieldsOfTheSamples(t *testing.T) {
	s := sampleShapes(t)["fields"]
	for _, envelope := range samples(t) {
		checkFields(t, new(Shaper), s, fourFields, string(envelope))
	}
}

// scanWith is NewScan with a finder of the test's own, as the race detector makes a pool drop some.
func scanWith(f *finder, envelope []byte, shapes ...*Shape) Scan {
	f.prepare(shapes...)
	doc, valid := f.scan(envelope, 0)
	return Scan{finder: f, envelope: doc, valid: valid}
}

func TestShapingDoesNotAllocate(t *testing.T) {
	samples, shapes := samples(t), slices.Collect(maps.Values(sampleShapes(t)))
	for i := range 2 * maxKnownPaths {
		s, err := Compile([]string{fmt.Sprint("data.k", i)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		shapes = append(shapes, s)
	}
	var f finder
	var shaper Shaper
	if n := testing.AllocsPerRun(5, func() {
		for _, envelope := range samples {
			for _, some := range [][]*Shape{shapes, shapes[1:]} {
				scan := scanWith(&f, envelope, some...)
				for i := range some {
					_, _ = scan.Apply(&shaper, i, math.MaxInt)
				}
			}
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestOneScanGivesWhatEachShapeGivesAlone(t *testing.T) {
	shapes := slices.Collect(maps.Values(sampleShapes(t)))
	for _, fields := range [][]string{{"data.pull_request.labels.*.id", "data.repository.id"}, {"data.*.data"}, {"data.repository"}} {
		s, err := Compile(fields, nil)
		if err != nil {
			t.Fatal(err)
		}
		shapes = append(shapes, s)
	}
	for _, envelope := range samples(t) {
		scan := NewScan(envelope, shapes...)
		for i, s := range shapes {
			want, _ := new(Shaper).Apply(s, envelope, math.MaxInt)
			for _, limit := range []int{0, len(want) / 2, len(want) - 1} {
				if got, err := scan.Apply(new(Shaper), i, limit); err == nil {
					t.Errorf("shape %d gives %d bytes under a limit of %d", i, len(got), limit)
				}
			}
			if got, err := scan.Apply(new(Shaper), i, len(want)); !bytes.Equal(got, want) {
				t.Errorf("shape %d gives %s and %v, want %s", i, got, err, want)
			}
		}
		scan.Close()
	}
}

func TestWhatLiesAtAStarIsReadOnce(t *testing.T) {
	s, err := Compile([]string{"data.*.n", "data.l.*.n"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	envelope := []byte(`{"data":{"l":[{"x":"....","n":1},{"n":2}],"*":{"n":3}}}`)
	scan := NewScan(envelope, s, s)
	defer scan.Close()
	want, _ := scan.Apply(new(Shaper), 0, math.MaxInt)
	// Whatever reads this part again loses its way.
	copy(envelope[bytes.IndexByte(envelope, '.'):], `"}]}`)
	if got, _ := scan.Apply(new(Shaper), 1, math.MaxInt); !bytes.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnArrayMayBeTooLongToRemember(t *testing.T) {
	paths := []string{"data.l.*.n"}
	s, err := Compile(paths, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range []int{mostRemembered / 2, 2 * mostRemembered} {
		checkFields(t, new(Shaper), s, paths, `{"data":{"l":[`+strings.Repeat(`{"n":1,"m":2},`, n)+`{"n":3}]}}`)
	}
}

func TestAFinderForgetsOldPaths(t *testing.T) {
	var f finder
	for i := range 3 * maxKnownPaths {
		s, err := Compile([]string{fmt.Sprint("data.k", i)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := scanWith(&f, fmt.Appendf(nil, `{"data":{"k%d":0,"k%d":1}}`, i-1, i), s).Apply(new(Shaper), 0, math.MaxInt)
		if string(got) != fmt.Sprintf(`{"data":{"k%d":1}}`, i) || f.paths.Len() > maxKnownPaths+1 {
			t.Fatalf("shape %d gives %s, with %d paths known", i, got, f.paths.Len())
		}
	}
}

func BenchmarkApply(b *testing.B) {
	envelopes := samples(b)
	for name, s := range sampleShapes(b) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(bytes.Join(envelopes, nil)) / len(envelopes)))
			b.ReportAllocs()
			var shaper Shaper
			for i := 0; b.Loop(); i++ {
				if _, err := shaper.Apply(s, envelopes[i%len(envelopes)], math.MaxInt); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

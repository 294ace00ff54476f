package shape

import (
	"bytes"
	"fmt"
	"math"
	"os"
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

// It keeps one finder, as the race detector makes the pool drop some.
func TestShapingDoesNotAllocate(t *testing.T) {
	shapes, envelopes := sampleShapes(t), samples(t)
	var f finder
	var result []byte
	if n := testing.AllocsPerRun(5, func() {
		for _, envelope := range envelopes {
			f.prepare(shapes["fields"])
			result = f.appendEnvelope(result[:0], envelope, shapes["fields"].data)
			f.prepare(shapes["template"])
			result, _ = f.fill(result[:0], envelope, shapes["template"].pieces, math.MaxInt)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAFinderForgetsOldPaths(t *testing.T) {
	var f finder
	for i := range 3 * maxKnownPaths {
		s, err := Compile([]string{fmt.Sprint("data.k", i)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		f.prepare(s)
		got := f.appendEnvelope(nil, fmt.Appendf(nil, `{"data":{"k%d":0,"k%d":1}}`, i-1, i), s.data)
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

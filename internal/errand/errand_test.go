package errand

import (
	"bytes"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
)

func sample(t testing.TB) []byte {
	t.Helper()
	value, err := os.ReadFile("testdata/errand-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func stored(value []byte) *event.Record {
	return &event.Record{Key: []byte("errand/SAMPLE"), Value: value}
}

func TestVersion1IsRead(t *testing.T) {
	want := Errand{
		Version: 1, ID: "SAMPLE", Kind: kindRedrive, Subscription: "orders", RequestedAt: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC),
		Letters: []Place{{Offset: 41}, {Offset: 42}}, Taken: true, Results: []Result{{Delivered: true, Summary: "HTTP 200", DurationMS: 3}},
	}
	if got, err := decode(stored(sample(t))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for old, changed := range map[string]string{`"v":1`: `"v":2`, "SAMPLE": "OTHER", "redrive": "unknown", `"letters"`: `"others"`} {
		if _, err := decode(stored(bytes.Replace(sample(t), []byte(old), []byte(changed), 1))); err == nil {
			t.Errorf("a record with %s is accepted", changed)
		}
	}
}

func FuzzAnErrandSurvivesItsTombstone(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, value []byte) {
		e, err := decode(stored(value))
		if err != nil {
			return
		}
		ended, err := e.tombstone("checkpoints")
		if err != nil {
			return // a time that JSON cannot hold
		}
		again, err := decode(&event.Record{Key: ended.Key, Headers: []event.Header{event.Header(ended.Headers[0])}})
		if err != nil || ended.Value != nil || again.Subscription != e.Subscription || len(again.Results) != len(e.Results) {
			t.Fatalf("%+v comes back as %+v, %v", e, again, err)
		}
	})
}

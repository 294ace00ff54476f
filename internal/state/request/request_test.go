package request

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

func sample(t testing.TB) []byte {
	t.Helper()
	value, err := os.ReadFile("testdata/request-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func stored(value []byte) *event.Record {
	return &event.Record{Key: []byte("errand/SAMPLE"), Value: value}
}

func TestVersion1IsRead(t *testing.T) {
	want := Request{
		Version: 1, ID: "SAMPLE", Kind: Redrive, Subscription: "orders", RequestedAt: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC),
		Letters: []Place{{Offset: 41}, {Offset: 42}}, Taken: true, Results: []Result{{Delivered: true, Summary: "HTTP 200", DurationMS: 3}},
	}
	if got, err := Decode(stored(sample(t))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for old, changed := range map[string]string{`"v":1`: `"v":2`, "SAMPLE": "OTHER", "redrive": "unknown", `"letters"`: `"others"`} {
		if _, err := Decode(stored(bytes.Replace(sample(t), []byte(old), []byte(changed), 1))); err == nil {
			t.Errorf("a record with %s is accepted", changed)
		}
	}
}

func FuzzARequestSurvivesItsTombstone(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, value []byte) {
		e, err := Decode(stored(value))
		if err != nil {
			return
		}
		ended, err := e.Encode()
		if err != nil {
			return // a time that JSON cannot hold
		}
		again, err := Decode(&event.Record{Key: e.Key(), Headers: []event.Header{{Key: FinalHeader, Value: ended}}})
		if err != nil || again.Subscription != e.Subscription || len(again.Results) != len(e.Results) {
			t.Fatalf("%+v comes back as %+v, %v", e, again, err)
		}
	})
}

func TestUnknownFieldsAreSkippedUnlessNeeded(t *testing.T) {
	with := func(old, changed string) error {
		_, err := Decode(stored(bytes.Replace(sample(t), []byte(old), []byte(changed), 1)))
		return err
	}
	if err := with(`"v":1`, `"v":1,"later":{"a":1}`); err != nil {
		t.Errorf("an unknown field gives %v", err)
	}
	for _, change := range [][2]string{{`"v":1`, `"v":2,"needs":["halving"]`}, {`"redrive"`, `"halving"`}} {
		if err := with(change[0], change[1]); !errors.Is(err, format.ErrNewer) || !strings.Contains(err.Error(), "halving") {
			t.Errorf("%s gives %v", change[1], err)
		}
	}
}

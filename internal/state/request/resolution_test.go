package request

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

var (
	sampleTime     = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	sampleDelivery = DeliveryOf("orders", "eep.events", 3, 41, sampleTime)
)

func readSample(t testing.TB, name string) []byte {
	t.Helper()
	value, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestAStoredRedeliveryIsRead(t *testing.T) {
	value := readSample(t, "redelivery-v2.json")
	want := NewRedelivery("orders", []Place{{Topic: "eep.events", Partition: 3, Offset: 41, UnixMilli: sampleTime.UnixMilli()}})
	want.ID, want.RequestedAt = "SAMPLE", sampleTime
	if got, err := Decode(stored(value)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for old, changed := range map[string]string{`"v":2`: `"v":3`, `["redeliver"]`: `["redeliver","later"]`} {
		if _, err := Decode(stored(bytes.Replace(value, []byte(old), []byte(changed), 1))); !errors.Is(err, format.ErrNewer) {
			t.Errorf("%s gives %v", changed, err)
		}
	}
}

func TestAStoredResolutionResolvesTheLettersBeforeIt(t *testing.T) {
	var rs Resolved
	rs.Apply(&event.Record{Key: []byte("resolved/SAMPLE"), Value: readSample(t, "resolution-v1.json")})
	later := sampleTime.AddDate(0, 0, 2)
	if !rs.Has(sampleDelivery, sampleTime) || rs.Has(sampleDelivery, later) || rs.Has(DeliveryOf("other", "eep.events", 3, 41, sampleTime), sampleTime) {
		t.Fatalf("the sample is read as %+v", rs)
	}

	again := NewResolution()
	again.Add(sampleDelivery, later)
	value, err := again.Encode()
	if err != nil {
		t.Fatal(err)
	}
	rs.Apply(&event.Record{Key: ResolutionKey(again.ID), Value: value})
	rs.Apply(&event.Record{Key: []byte("resolved/SAMPLE")})
	if !rs.Has(sampleDelivery, later) {
		t.Error("the end of an older resolution ends a newer one")
	}
}

func FuzzATombstoneLeavesNothingOfAResolution(f *testing.F) {
	f.Add(readSample(f, "resolution-v1.json"))
	f.Add([]byte(`{"v":1,"deliveries":"AAAAAAAAAAAAAAAA"}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		var rs Resolved
		rs.Apply(&event.Record{Key: ResolutionKey("a"), Value: value})
		rs.Apply(&event.Record{Key: ResolutionKey("a")})
		if len(rs.byID)+len(rs.latest) > 0 {
			t.Fatalf("%+v is left", rs)
		}
	})
}

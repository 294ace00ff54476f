package activity

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

var (
	noon   = time.Unix(1_900_000_800, 0)
	acme   = Access{"acme", outbound.Grant{Source: "did:web:example.com", Tier: "premium", Scope: "digest"}}
	sample = Report{Run: 0x0102030405060708, Since: noon, Expires: noon.Add(30 * time.Second), Entries: []Entry{
		{Subscription{"orders", 1_900_000_000_123}, acme, Counts{300, 4, 1, 12500 * time.Microsecond, 80 * time.Millisecond}, 0},
		{Subscription{"old", -8}, Access{}, Counts{Delay: time.Hour}, time.Hour},
		{Subscription{"refunds", 1_900_000_000_456}, acme, Counts{1, 1, 0, time.Millisecond, time.Millisecond}, 0},
	}}
)

func encode(r Report) [][]byte {
	e := NewEncoder(r.Run, r.Since, r.Expires)
	for _, entry := range r.Entries {
		e.Add(entry)
	}
	return e.Values()
}

func TestTheStoredSampleIsReadAndWrittenTheSame(t *testing.T) {
	stored, err := os.ReadFile("testdata/report-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode(stored); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("got %+v, %v", got, err)
	}
	if values := encode(sample); len(values) != 1 || !slices.Equal(values[0], stored) {
		t.Errorf("it is now written as %x", values)
	}
}

func TestALaterReleaseMayAppendToAnEntryOrRaiseTheVersion(t *testing.T) {
	one := sample
	one.Entries = sample.Entries[:1]
	value := append(encode(one)[0], 1, 2, 3)
	value[len(NewEncoder(one.Run, one.Since, one.Expires).header)] += 3
	if got, err := Decode(value); err != nil || !reflect.DeepEqual(got, one) {
		t.Errorf("got %+v, %v", got, err)
	}
	value[0]++
	if _, err := Decode(value); !errors.Is(err, format.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func TestALargeReportIsSplitAndAnEmptyOneIsNothing(t *testing.T) {
	r := Report{Since: noon, Expires: noon}
	if values := encode(r); len(values) != 0 {
		t.Errorf("got %x", values)
	}
	for i := range 30_000 {
		r.Entries = append(r.Entries, Entry{Subscription{fmt.Sprint("s", i), 1}, Access{Owner: fmt.Sprint(i % 7)}, Counts{Requests: int64(i)}, 0})
	}
	var got []Entry
	values := encode(r)
	for _, value := range values {
		part, err := Decode(value)
		if got = append(got, part.Entries...); err != nil || len(value) > recordBytes+100 {
			t.Fatalf("a value has %d bytes, and gives %v", len(value), err)
		}
	}
	if len(values) < 2 || !slices.Equal(got, r.Entries) {
		t.Errorf("%d values have %d entries", len(values), len(got))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(sample)[0])
	f.Fuzz(func(t *testing.T, value []byte) {
		r, err := Decode(value)
		if err != nil || len(r.Entries) == 0 {
			return
		}
		if again, err := Decode(encode(r)[0]); err != nil || !reflect.DeepEqual(again, r) {
			t.Errorf("%+v comes back as %+v, %v", r, again, err)
		}
		var v View
		v.Apply(r, noon)
		v.Rank(nil, noon.Add(time.Hour))
	})
}

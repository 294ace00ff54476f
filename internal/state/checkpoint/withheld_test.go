package checkpoint

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/event"
)

func TestTheStoredHeadersOfTheSecondDecoder(t *testing.T) {
	rules, err := event.ParseMapping("id=header:id", "data=value:payload")
	if err != nil {
		t.Fatal(err)
	}
	for stored, decoder := range map[string]event.Decoder{
		"v2 max-bytes=2048 wrap=false wrap-from=none":            {MaxBytes: 2048},
		"v2 max-bytes=2048 wrap=true wrap-from=9dec90fabd59e424": {MaxBytes: 2048, Wrap: true, WrapFrom: rules},
	} {
		d := DecodingFor(&decoder)
		if got := DecodingOf([]event.Header{{Key: DecodingHeader, Value: []byte(stored)}}); got != d || string(d.Encode()) != stored {
			t.Errorf("%q is read as %+v, and written as %q", stored, got, d.Encode())
		}
	}

	const stored = "\x04\x06\x08\x14\x00"
	c := Checkpoint{Withheld: Ranges{{3, 7}, {10, 10}}}
	if got := withheldOf([]event.Header{{Key: "eep-withheld-v1", Value: []byte(stored)}}); !slices.Equal(got, c.Withheld) || string(c.EncodeWithheld()) != stored {
		t.Errorf("read as %v, and written as %q", got, c.EncodeWithheld())
	}
}

func TestSplitKeepsEachOffsetOnItsSide(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	some := func() Range { first := random.Int64N(40); return Range{first, first + random.Int64N(12) - 2} }
	for range 2000 {
		set, by := Ranges{}.Add(some()).Add(some()).Add(some()), some()
		outside, inside := set.Split(by)
		for offset := range int64(60) {
			has, within := set.Contains(offset), by.First <= offset && offset <= by.Last
			if outside.Contains(offset) != (has && !within) || inside.Contains(offset) != (has && within) {
				t.Fatalf("%v by %v gives %v and %v", set, by, outside, inside)
			}
		}
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add([]byte("\x04\x06\x08\x14\x00"))
	f.Add([]byte("v2 max-bytes=1 wrap=true wrap-from=none"))
	f.Fuzz(func(t *testing.T, value []byte) {
		headers := []event.Header{{Key: WithheldHeader, Value: value}, {Key: DecodingHeader, Value: value}}
		c := Checkpoint{Withheld: withheldOf(headers), Decoding: DecodingOf(headers)}
		headers[0].Value, headers[1].Value = c.EncodeWithheld(), c.Decoding.Encode()
		if !slices.Equal(withheldOf(headers), c.Withheld) || DecodingOf(headers) != c.Decoding {
			t.Errorf("%q is read as %+v, which is not read back", value, c)
		}
	})
}

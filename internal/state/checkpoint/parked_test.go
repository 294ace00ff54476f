package checkpoint

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
)

func TestParkedEntriesAreStoredLikeAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		whole, split := Checkpoint{Served: 500, StatusEnd: 1 << 20}, Checkpoint{Served: 500, StatusEnd: 1 << 20}
		var epoch int64
		for range random.IntN(30) {
			epoch += 1 + random.Int64N(200)
			e := Entry{Epoch: epoch, Offset: random.Int64N(1000), Dormant: random.IntN(3) > 0}
			if random.IntN(4) == 0 {
				e.Revision, e.Trouble = 7, &Trouble{Since: time.UnixMilli(5).UTC(), Error: "HTTP 410", Gone: true}
			}
			if whole.Entries = append(whole.Entries, e); random.IntN(3) > 0 {
				split.Parked = append(split.Parked, Parked{Epoch: e.Epoch, Offset: e.Offset, Revision: e.Revision, Trouble: e.Trouble, Stopped: !e.Dormant})
			} else {
				split.Entries = append(split.Entries, e)
			}
		}
		if !bytes.Equal(whole.Encode(), split.Encode()) {
			t.Fatalf("%+v is stored unlike %+v", split, whole)
		}
		for _, e := range whole.Entries {
			if got := split.Find(e.Epoch); !reflect.DeepEqual(got, e) {
				t.Fatalf("found %+v, want %+v", got, e)
			}
		}
	}
}

func TestPartialDecodingsKeepJustTheirEntries(t *testing.T) {
	value, want := sample().Encode(), sample()
	want.Entries = slices.DeleteFunc(want.Entries, func(e Entry) bool { return e.Trouble == nil && e.Gaps == nil })
	if got, err := DecodeReports(value); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the reports are %+v, %v", got, err)
	}
	for _, e := range sample().Entries {
		if got, err := DecodeEpoch(value, e.Epoch); err != nil || !reflect.DeepEqual(got.Entries, []Entry{e}) {
			t.Errorf("epoch %d has %+v, %v", e.Epoch, got, err)
		}
	}
}

func TestADecodingThatCannotBeReadIsUnknown(t *testing.T) {
	for text, want := range map[string]Decoding{
		"v1 max-bytes=2048 wrap=true":           {MaxBytes: 2048, Wrap: true},
		"v1 max-bytes=2048 wrap=true from=body": {},
		"v2 max-bytes=2048 wrap=true":           {},
		"":                                      {},
	} {
		if got := DecodingOf([]event.Header{{Key: DecodingHeader, Value: []byte(text)}}); got != want {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

func TestTheDigestOfReportsChangesWithThemAndNotWithOffsets(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Checkpoint)
		same   bool
	}{
		"the head moves":  {func(c *Checkpoint) { c.Served++ }, true},
		"a lane moves":    {func(c *Checkpoint) { c.Entries[2].Offset++ }, true},
		"another failure": {func(c *Checkpoint) { c.Entries[3].Batch.Due = time.Time{} }, false},
		"another cause":   {func(c *Checkpoint) { c.Entries[5].Trouble.Error = "HTTP 500" }, false},
		"a longer gap":    {func(c *Checkpoint) { c.Entries[5].Gaps[0].Last++ }, false},
		"a recovery":      {func(c *Checkpoint) { c.Entries[4].Trouble = nil }, false},
		"a parked one":    {func(c *Checkpoint) { c.Parked = []Parked{{Epoch: 5, Trouble: &Trouble{}}} }, false},
	} {
		changed := sample()
		if c.change(changed); bytes.Equal(changed.ReportsDigest(), sample().ReportsDigest()) != c.same {
			t.Errorf("%s: the digest is the same: %t", name, !c.same)
		}
	}
}

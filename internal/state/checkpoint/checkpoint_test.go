package checkpoint

import (
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

func sample() *Checkpoint {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC)
	return &Checkpoint{
		Generation: 1, Partition: 7, Resets: 2, StatusEnd: 500, Served: 90_000, LeaderEpoch: 3,
		Seen: Ranges{{0, 99}, {5000, 89_999}},
		Entries: []Entry{
			{Epoch: 0, Offset: 12, Dormant: true},
			{Epoch: 40, Offset: Unstarted},
			{Epoch: 41, Offset: 90_050},
			{
				Epoch: 77, Offset: 80_000, Revision: 31,
				Batch:   &Batch{Last: 80_100, Weight: 7000, Attempts: 8, Due: at.Add(time.Minute)},
				Trouble: &Trouble{Since: at, Error: "HTTP 503", Failures: 1},
			},
			{Epoch: 78, Offset: 80_001, Revision: 32, Trouble: &Trouble{Since: at, Error: "HTTP 410", Gone: true}},
			{Epoch: 499, Offset: 5000, Revision: 9, Trouble: &Trouble{Since: at, Error: "HTTP 503"}, Gaps: []Range{{100, 4999}}},
		},
	}
}

func released(t *testing.T, name string) []byte {
	t.Helper()
	value, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestFormatVersion1StillOpens(t *testing.T) {
	var s Set
	err := s.Apply([]event.Record{
		{Key: []byte("identity"), Value: released(t, "identity-v1.json")},
		{Key: []byte("partition/7/generation/1/resets/2"), Value: released(t, "checkpoint-v1.bin")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.At(Place{Partition: 7}).Decode(); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
	want := Identity{
		Version: 1, Serial: 2, Generation: 1, Group: "eep-stream", EventsTopic: "eep.events",
		EventsID: "e", SubscriptionsID: "su", StatusID: "st", AdoptedAt: 40,
	}
	if *s.Identity() != want {
		t.Errorf("got %+v", s.Identity())
	}
}

func TestALaterFormatIsRefusedAndADamagedRecordNoticed(t *testing.T) {
	value := sample().Encode()
	for cut := range value {
		if _, err := Decode(value[:cut]); err == nil {
			t.Errorf("the first %d bytes decode", cut)
		}
	}
	value[0]++
	if _, err := Decode(value); !errors.Is(err, format.ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample().Encode())
	f.Add(withSections(false, "later"))
	f.Fuzz(func(t *testing.T, value []byte) {
		c, err := Decode(value)
		if err != nil {
			return
		}
		once := c.Encode()
		again, err := Decode(once)
		if err != nil || !slices.Equal(again.Encode(), once) {
			t.Errorf("%+v came back as %+v, %v", c, again, err)
		}
	})
}

func TestAHundredThousandEntriesFitInAMegabyte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	c := &Checkpoint{Served: 1 << 33}
	for i := range int64(100_000) {
		c.Entries = append(c.Entries, Entry{Epoch: 3 * i, Offset: random.Int64N(c.Served), Dormant: true})
	}
	value := c.Encode()
	if got, err := Decode(value); err != nil || !reflect.DeepEqual(got, c) || len(value) > 1<<20 {
		t.Errorf("%d bytes, %v", len(value), err)
	}
}

func TestFindTellsWhereEverySubscriptionStands(t *testing.T) {
	for epoch, want := range map[int64]int64{0: 12, 1: 90_000, 40: Unstarted, 498: 90_000, 500: Unstarted} {
		if got := sample().Find(epoch).Offset; got != want {
			t.Errorf("epoch %d stands at %d, want %d", epoch, got, want)
		}
	}
}

func TestAResetMovesAllButTheDormantAndOutranksAStaleWriter(t *testing.T) {
	stale := sample()
	reset := stale.Reset(30, []int64{5}).Reset(30, []int64{5})
	for epoch, want := range map[int64]int64{0: 12, 5: 90_000, 6: 30, 40: 30, 77: 30, 499: 30, 500: Unstarted} {
		if got := reset.Find(epoch); got.Offset != want || got.Batch != nil {
			t.Errorf("epoch %d is %+v, want it at %d", epoch, got, want)
		}
	}
	if len(reset.Find(499).Gaps) != 1 {
		t.Error("a gap that no status shows yet was forgotten")
	}

	s := Set{identity: &Identity{Generation: 1}}
	if err := s.Apply([]event.Record{{Key: reset.Key(), Value: reset.Encode()}, {Key: stale.Key(), Value: stale.Encode()}}); err != nil {
		t.Fatal(err)
	}
	if got, err := s.At(Place{Partition: 7}).Decode(); err != nil || got.Served != 30 || slices.Equal(reset.Key(), stale.Key()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRangesAgreeWithAPlainSet(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var (
		rs  Ranges
		set [120]bool
	)
	for step := range 3000 {
		first := random.Int64N(100)
		if step%7 == 0 {
			rs = rs.Below(first)
			clear(set[first:])
		} else {
			r := Range{first, first + random.Int64N(8) - 1}
			rs = rs.Add(r)
			for offset := r.First; offset <= r.Last; offset++ {
				set[offset] = true
			}
		}
		runs := 0
		for offset, in := range set {
			if rs.Contains(int64(offset)) != in {
				t.Fatalf("step %d: %v is wrong about %d", step, rs, offset)
			}
			if in && (offset == 0 || !set[offset-1]) {
				runs++
			}
		}
		if len(rs) != runs {
			t.Fatalf("step %d: %v is not %d ranges", step, rs, runs)
		}
	}
}

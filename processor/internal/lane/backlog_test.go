package lane

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

// The twin is a plain list of events, from which a batch takes as many as the limits allow.
func TestABacklogCutsTheBatchesThatAPlainListWould(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		limits := &outbound.Limits{Events: 1 + random.IntN(40), BodyBytes: 1 + random.Int64N(20_000), EventOverhead: 1}
		var q backlog
		var plain []outbound.Event
		var pools [2]Pool
		for offset := range int64(400) {
			e := &Event{
				Offset: offset, ID: []byte(strconv.FormatInt(offset, 10)), Envelope: bytes.Repeat([]byte{byte(offset)}, 1+random.IntN(900)),
				Lanes: 1 + random.IntN(5), Pool: &pools[random.IntN(20)/19], Room: random.Int64N(100_000),
			}
			q.add(e, limits)
			plain = append(plain, outbound.Event{Offset: offset, ID: e.ID, Envelope: e.Envelope})
			fit, size := 0, int64(0)
			for fit < len(plain) && limits.Allows(fit+1, size+int64(len(plain[fit].Envelope))) {
				fit, size = fit+1, size+int64(len(plain[fit].Envelope))
			}
			if want := fit < len(plain) || limits.Filled(fit, size); q.filled(limits) != want {
				t.Fatalf("seed %d: filled is %t with %d of %d events in the first batch", seed, !want, fit, len(plain))
			}
			switch random.IntN(25) {
			case 0:
				kept := random.IntN(len(q.blocks))
				for first := q.blocks[kept].first; len(plain) > 0 && plain[len(plain)-1].Offset >= first; {
					plain = plain[:len(plain)-1]
				}
				q.keep(kept, limits)
			case 1, 2:
				b := &Batch{first: plain[0].Offset, last: plain[fit-1].Offset}
				b.blocks, _ = q.cut(limits)
				got, _ := b.Events()
				expectEvents(t, seed, got, plain[:fit])
				plain = plain[fit:]
				b.unload()
			}
		}
		if q.keep(0, limits); pools != [2]Pool{} || q.weight != 0 {
			t.Fatalf("seed %d: %+v stays charged, and the weight is %d", seed, pools, q.weight)
		}
	}
}

func expectEvents(t *testing.T, seed uint64, got, want []outbound.Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("seed %d: the batch has %d events, want %d", seed, len(got), len(want))
	}
	for i, e := range got {
		if e.Offset != want[i].Offset || !bytes.Equal(e.ID, want[i].ID) || !bytes.Equal(e.Envelope, want[i].Envelope) {
			t.Fatalf("seed %d: event %d is not the one at offset %d", seed, i, want[i].Offset)
		}
		if !e.Follows {
			continue
		}
		before := got[i-1].Envelope
		if run := before[:len(before)+1+len(e.Envelope)]; !bytes.Equal(run, bytes.Join([][]byte{before, e.Envelope}, []byte(","))) {
			t.Fatalf("seed %d: event %d does not follow the one before", seed, i)
		}
	}
}

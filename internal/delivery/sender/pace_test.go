package sender

import (
	"fmt"
	"testing"
	"time"
)

func TestRoundsDoNotWaitForSubscribers(t *testing.T) {
	const rounds = 20
	hangers := rounds * roundLimit()
	withBench(t, 4*hangers, func(t *testing.T, b *bench) {
		for i := range hangers {
			b.submit(fmt.Sprint("hanger", i), timeout, false)
		}
		b.submit("healthy", time.Millisecond, false).wantDeliveredWithin(t, time.Millisecond+rounds*roundPause)
		if b.Open() != hangers {
			t.Errorf("%d of %d are open", b.Open(), hangers)
		}
	})
}

func TestWaitingForARoundCutsNobody(t *testing.T) {
	withBench(t, 16, func(t *testing.T, b *bench) {
		b.pace.limit = 1
		for i := range 10 {
			b.submit(fmt.Sprint("hanger", i), timeout, false)
		}
		time.Sleep(3 * time.Second)
		for i := range 6 {
			b.submit(fmt.Sprint("healthy", i), time.Millisecond, false)
		}
		time.Sleep(time.Second)
		if b.Open() != 10 {
			t.Errorf("%d hangers are left, though there were slots for all", b.Open())
		}
	})
}

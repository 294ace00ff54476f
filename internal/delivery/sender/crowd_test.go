package sender

import (
	"fmt"
	"testing"
	"time"
)

func TestReadersKeepToThePaceOfACrowd(t *testing.T) {
	withBench(t, 8192, func(t *testing.T, b *bench) {
		b.pace.limit = 1
		for i := range crowdedAbove + 3*startsOnCredit {
			b.submit(fmt.Sprint("s", i), time.Millisecond, false)
		}
		first, second := b.TurnAfter(startsOnCredit), b.TurnAfter(startsOnCredit/2)
		if b.Reached(first) {
			t.Fatal("a reader may go on though none of its requests has started")
		}
		if !b.Reached(b.TurnAfter(1)) {
			t.Error("a reader that adds one subscription has to wait")
		}
		for !b.Reached(first) {
			time.Sleep(roundPause)
		}
		if b.Reached(second) {
			t.Error("the second reader's turn came with the first's")
		}
		last := b.TurnAfter(100_000)
		time.Sleep(time.Second)
		if !b.Reached(last) {
			t.Error("a reader waits though the crowd is gone")
		}
	})
}

func TestReadersDoNotWaitForSlots(t *testing.T) {
	withBench(t, 16, func(t *testing.T, b *bench) {
		for i := range 2 * crowdedAbove {
			b.submit(fmt.Sprint("hanger", i), timeout, false)
		}
		if !b.Reached(b.TurnAfter(10 * startsOnCredit)) {
			t.Error("a reader waits for endpoints that hang")
		}
	})
}

func TestRequestsThatWaitForSlotsMakeNoCrowd(t *testing.T) {
	withBench(t, 256, func(t *testing.T, b *bench) {
		b.pace.limit = 1
		for i := range 2 * crowdedAbove {
			b.submit(fmt.Sprint("failing", i), timeout, true)
		}
		time.Sleep(100 * time.Millisecond)
		for i := range 50 {
			b.submit(fmt.Sprint("healthy", i), time.Millisecond, false)
		}
		if !b.Reached(b.TurnAfter(10 * startsOnCredit)) {
			t.Error("a reader waits behind 50 requests")
		}
	})
}

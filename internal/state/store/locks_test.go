package store

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func acquire(t *testing.T, s *Store, name string) (release func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), LongestHold)
	defer cancel()
	release, err := s.acquire(ctx, name)
	if err != nil {
		t.Error(err)
		runtime.Goexit()
	}
	return release
}

func TestHoldersTakeTurns(t *testing.T) {
	stores := twoStores(t)
	var (
		holders    atomic.Int32
		contenders sync.WaitGroup
	)
	for i := range 20 {
		contenders.Go(func() {
			defer acquire(t, stores[i%2], "shared")()
			if holders.Add(1) > 1 {
				t.Error("two hold the lock")
			}
			// Another name is free meanwhile, and taking it gives a second holder time to show.
			acquire(t, stores[i%2], "other")()
			holders.Add(-1)
		})
	}
	contenders.Wait()
}

func TestAContenderThatGivesUpLeavesNoClaim(t *testing.T) {
	stores := twoStores(t)
	release := acquire(t, stores[0], "shared")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := stores[1].acquire(ctx, "shared"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a held lock gives %v", err)
	}
	release()
	acquire(t, stores[1], "shared")()
}

func TestTheClaimOfADeadProcessorLapses(t *testing.T) {
	stores := twoStores(t)
	stores[1].locks.abandonedAfter = 100 * time.Millisecond
	acquire(t, stores[0], "shared")

	acquire(t, stores[1], "shared")()

	acquire(t, stores[0], "shared")() // the lapsed claim is gone for everyone
}

func TestAClaimOfFormatVersion1Holds(t *testing.T) {
	s := open(t, newBroker(t))
	const key = "lock/shared/TOKEN"
	s.put(t, names.Checkpoints, key, `{"v":1}`)
	must(t, s.SyncCheckpoints(t.Context()))
	if holder, _ := s.locks.holder("shared", 0); holder.key != key {
		t.Errorf("the holder is %q", holder.key)
	}
}

package lock

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// twoSets stands for two processors.
func twoSets(t *testing.T) (sets [2]*Set) {
	t.Helper()
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "locks"))
	t.Cleanup(broker.Close)
	opts := []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ProducerLinger(0)}
	var followers sync.WaitGroup
	t.Cleanup(followers.Wait)
	for i := range sets {
		client, err := kgo.NewClient(opts...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		set := NewSet(client, "locks")
		followers.Go(func() { _ = set.Follow(t.Context(), opts, slog.New(slog.DiscardHandler)) })
		sets[i] = set
	}
	return sets
}

func acquire(t *testing.T, s *Set, name string) (release func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), LongestHold)
	defer cancel()
	release, err := s.Acquire(ctx, name)
	if err != nil {
		t.Error(err)
		runtime.Goexit()
	}
	return release
}

func TestHoldersTakeTurns(t *testing.T) {
	sets := twoSets(t)
	var (
		holders    atomic.Int32
		contenders sync.WaitGroup
	)
	for i := range 20 {
		contenders.Go(func() {
			defer acquire(t, sets[i%2], "shared")()
			if holders.Add(1) > 1 {
				t.Error("two hold the lock")
			}
			// Another name is free meanwhile, and taking it gives a second holder time to show.
			acquire(t, sets[i%2], "other")()
			holders.Add(-1)
		})
	}
	contenders.Wait()
}

func TestAContenderThatGivesUpLeavesNoClaim(t *testing.T) {
	sets := twoSets(t)
	release := acquire(t, sets[0], "shared")
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := sets[1].Acquire(ctx, "shared"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a held lock gives %v", err)
	}
	release()
	acquire(t, sets[1], "shared")()
}

func TestTheClaimOfADeadProcessorLapses(t *testing.T) {
	sets := twoSets(t)
	sets[1].abandonedAfter = 100 * time.Millisecond
	acquire(t, sets[0], "shared")

	acquire(t, sets[1], "shared")()

	acquire(t, sets[0], "shared")() // the lapsed claim is gone for everyone
}

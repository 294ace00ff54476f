package bufferpool

import (
	"math/rand/v2"
	"testing"
	"time"
)

const total = 1 << 26

var start = time.Unix(1_900_000_000, 0)

func join(p *Pool, n int) []*Share {
	shares := make([]*Share, n)
	for i := range shares {
		shares[i] = p.Join(func() {})
	}
	return shares
}

func TestIdlePartitionsLendToABusyOne(t *testing.T) {
	shares := join(New(total), 256)
	if got := shares[0].Update(Demand{Want: total}, start).Bytes; got < total*3/4 {
		t.Errorf("the busy partition gets %d of %d", got, total)
	}
	if got := shares[1].Bytes(); got != total/4/256 {
		t.Errorf("an idle partition keeps %d", got)
	}
	if shares[0].Update(Demand{}, shares[0].Wake()); shares[0].Bytes() != shares[1].Bytes() || !shares[0].Wake().IsZero() {
		t.Errorf("once idle, it keeps %d", shares[0].Bytes())
	}
}

func TestAPartitionGetsItsFairShareAsAnotherGivesItBack(t *testing.T) {
	p, woken := New(total), false
	first := p.Join(func() {})
	second := p.Join(func() { woken = true })
	held := first.Update(Demand{Want: total}, start).Bytes
	first.Update(Demand{Want: total, Events: held}, start)

	if got := second.Update(Demand{Want: total}, start).Bytes; got != total-held || first.Bytes() != total/2 {
		t.Fatalf("the second gets %d while the first holds %d of its %d", got, held, first.Bytes())
	}
	woken = false
	if first.Update(Demand{Want: total, Events: total / 2}, start); !woken || second.Bytes() != total/2 {
		t.Errorf("the second then has %d; woken: %t", second.Bytes(), woken)
	}
}

func TestLargeEventsTakeTurns(t *testing.T) {
	const large = total / 5
	shares := join(New(total), 32)
	ask := func(i int) bool { return shares[i].Update(Demand{LargeEvent: large}, start).LargeEvent }
	for i := range shares {
		if got := ask(i); got != (i < 2) {
			t.Fatalf("partition %d may go over its share: %t", i, got)
		}
	}
	if !shares[5].Update(Demand{LargeEvent: large, LargeRetry: 2 * total}, start).LargeRetry {
		t.Error("a retry waits for events, or because it is larger than the pool")
	}
	shares[0].Update(Demand{}, start)
	shares[2].Leave()
	if ask(0) || ask(4) || !ask(3) {
		t.Error("the turn did not go to the partition that has waited longest")
	}
}

func TestThePartitionsNeverHoldMoreThanThePool(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		shares := join(New(total), 1+random.IntN(40))
		used, now := make([]int64, len(shares)), start
		for range 1000 {
			i := random.IntN(len(shares))
			now = now.Add(time.Duration(random.Int64N(int64(100 * time.Millisecond))))
			used[i] = random.Int64N(max(used[i], shares[i].Bytes()) + 1)
			shares[i].Update(Demand{Want: random.Int64N(total >> random.IntN(8)), Events: used[i]}, now)
			var sum int64
			for j, s := range shares {
				sum += max(used[j], s.Bytes())
			}
			if sum > total {
				t.Fatalf("seed %d: they may hold %d of %d", seed, sum, total)
			}
		}
	}
}

package processor

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestReplayTurnsAreBoundedAndNoneIsLost(t *testing.T) { synctest.Test(t, takeTurnsAtRandom) }

func takeTurnsAtRandom(t *testing.T) {
	most, random := max(runtime.GOMAXPROCS(0)/2, 1), rand.New(rand.NewPCG(1, 2))
	var turns replayTurns
	workers, told := make([]replayer, most+4), make([]bool, most+4)
	for i := range workers {
		workers[i].wake = func() { told[i] = true }
	}
	for range 10_000 {
		if i := random.IntN(len(workers)); random.IntN(2) == 0 {
			told[i] = turns.take(&workers[i])
		} else {
			told[i] = false
			turns.giveBack(&workers[i], time.Millisecond)
			time.Sleep(time.Millisecond)
			synctest.Wait()
		}
		asking, knowing := 0, 0
		for i, w := range workers {
			if w.asked {
				asking++
			}
			if told[i] {
				knowing++
			}
		}
		if knowing != min(asking, most) {
			t.Fatalf("%d ask, and %d know that they have one of %d turns", asking, knowing, most)
		}
	}
}

func TestAReplayGainsOnTheHeadWithoutATurn(t *testing.T) {
	for _, inAChunk := range []int64{64, 8, 1} {
		r, read := replayer{stepRecords: 64}, int64(0)
		for range 1000 {
			for r.noteHeadRead(10); r.hasCredit(); read += inAChunk {
				r.spendCredit(inAChunk)
			}
		}
		if read < 19_900 || read > 20_000 {
			t.Errorf("beside 10,000 records at the head it read %d, in chunks of %d", read, inAChunk)
		}
	}
}

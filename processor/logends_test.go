package processor

import (
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

func TestQuietPartitionsOfALargeTopicAreListedSeldom(t *testing.T) {
	const partitions, unowned, busy, woken = 1000, 1, 2, 3
	var (
		l     logEnds
		ends  [partitions]int64
		heads = make(map[topicPartition]int64)
		now   = time.Unix(1_900_000_000, 0)
	)
	for partition := range int32(partitions) {
		heads[topicPartition{"a", partition}] = 0
	}
	delete(heads, topicPartition{"a", unowned})
	sample := func() []int32 {
		now = now.Add(sampleEvery)
		due, found := l.due("a", partitions, heads, now), make(map[int32]logio.Found)
		for _, partition := range due {
			found[partition] = logio.Found{Offset: ends[partition]}
		}
		if len(due) > 0 {
			l.listed("a", due, found, now)
		}
		return due
	}
	if len(sample()) != partitions {
		t.Fatal("the first sample leaves partitions out")
	}

	listed := make(map[int32]int)
	for range 40 {
		ends[busy]++
		heads[topicPartition{"a", busy}]++
		for _, partition := range sample() {
			listed[partition]++
		}
	}
	if listed[0] != 5 || listed[unowned] != 13 || listed[busy] != 40 {
		t.Errorf("in 10 s an idle partition was listed %d times, another's %d and a busy one %d", listed[0], listed[unowned], listed[busy])
	}
	ends[woken], heads[topicPartition{"a", woken}] = 1, 1
	if !slices.Contains(sample(), woken) || l.all("a")[woken] != 1 {
		t.Error("a record that the head has read is not in the next sample")
	}
}

func TestAnOpenTransactionIsDatedFromWhenTheCommittedEndStopped(t *testing.T) {
	var l logEnds
	began := time.Unix(1_900_000_000, 0)
	for second, c := range []struct{ end, committed, heldSince int64 }{
		{5, 5, -1}, {8, 5, 1}, {20, 5, 1}, {20, 9, 3}, {20, 9, 3}, {21, 22, -1}, {22, 22, -1},
	} {
		now := began.Add(time.Duration(second) * time.Second)
		l.listed("a", []int32{0}, map[int32]logio.Found{0: {Offset: c.end}}, now)
		for topic, ends := range l.unsettled() {
			l.listedCommitted(topic, ends, map[int32]logio.Found{0: {Offset: c.committed}}, now)
		}
		heldSince := int64(-1)
		for _, open := range l.openTransactions() {
			if open.Topic == "a" && open.Offset == c.committed {
				heldSince = open.since.Unix() - began.Unix()
			}
		}
		if readable, _ := l.readableEnd(topicPartition{"a", 0}); readable != c.committed || heldSince != c.heldSince {
			t.Errorf("second %d: %d can be read, held since %d; want %+v", second, readable, heldSince, c)
		}
	}
	if len(l.unsettled()) > 0 {
		t.Error("an idle partition's committed end is listed again")
	}
}

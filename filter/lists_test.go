package filter

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/internal/slab"
)

// With so few keys, chains grow long, and one list often has a key twice.
func TestListsAgreeWithSets(t *testing.T) {
	const keys, most = 40, 5 * groupSize
	random, l := rand.New(rand.NewPCG(5, 6)), newLists()
	held := map[slab.ID][]uint32{}
	for range most {
		id := l.all.Add(list{})
		l.all.At(id).entry = id
	}
	remove := func(id slab.ID) {
		for _, key := range held[id] {
			l.remove(key, id)
		}
		delete(held, id)
	}
	for step := range 3000 {
		id := 1 + slab.ID(random.IntN(most))
		remove(id)
		for range random.IntN(1 + step/300%4*2) {
			key := random.Uint32N(1 + random.Uint32N(keys))
			held[id] = append(held[id], key)
			l.add(key, id)
		}
		key := random.Uint32N(keys)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(held)), func(id slab.ID) bool { return !slices.Contains(held[id], key) })
		if got := slices.Sorted(slices.Values(l.appendEntries(nil, key))); !slices.Equal(got, want) {
			t.Fatalf("step %d: key %d is in %v, want %v", step, key, got, want)
		}
	}
	for id := range held {
		remove(id)
	}
	if len(l.holders) != 0 || l.groups.Len() != 0 {
		t.Errorf("%d keys and %d groups are left", len(l.holders), l.groups.Len())
	}
}

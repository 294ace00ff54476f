package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eep-stream/eep-stream/state"
)

func TestTheListsByOwnerAndRequestAgreeWithTheRecords(t *testing.T) {
	r, random := newRig(t, &Validator{}), rand.New(rand.NewPCG(1, 2))
	r.KeepValues()
	type record struct{ owner, value string }
	records := map[string]record{}
	collect := func(each func(func(Entry))) (ids []string) {
		each(func(e Entry) { ids = append(ids, e.ID) })
		return slices.Sorted(slices.Values(ids))
	}
	for range 2000 {
		id, owner := fmt.Sprint("s", random.IntN(20)), fmt.Sprint("o", random.IntN(3))
		valid := subscription(fmt.Sprint("t", random.IntN(2)), `,"owner":"`+owner+`"`)
		records[id] = record{owner, []string{"", valid, valid, ` {"owner":"` + owner + `"}`}[random.IntN(4)]}
		if revision := r.write(id, records[id].value); random.IntN(2) == 0 {
			r.answer(id, state.Active, revision)
		}

		var owned, alike []string
		var held Holdings
		for id, written := range records {
			if written.owner == owner && written.value != "" {
				owned, held = append(owned, id), Holdings{held.Subscriptions + 1, held.Bytes + len(written.value)}
			}
			if written.value == valid {
				alike = append(alike, id)
			}
		}
		slices.Sort(owned)
		slices.Sort(alike)
		parsed, _ := state.ParseSubscription(id, []byte(valid))
		gotOwned := collect(func(visit func(Entry)) { r.EachOwnedBy(owner, visit) })
		gotAlike := collect(func(visit func(Entry)) { r.EachWithRequest(DigestRequest(parsed), visit) })
		if !slices.Equal(gotOwned, owned) || !slices.Equal(gotAlike, alike) || r.HoldingsOf(owner) != held {
			t.Fatalf("%s has %v, %v and %+v, want %v, %v and %+v", owner, gotOwned, gotAlike, r.HoldingsOf(owner), owned, alike, held)
		}
	}
	for id := range records {
		r.write(id, "")
	}
	if left := len(r.owners.listings) + len(r.owners.byOwner) + len(r.owners.byRequest); left > 0 {
		t.Errorf("%d entries outlive their subscriptions", left)
	}
}

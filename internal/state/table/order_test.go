package table

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

func TestTheOrderAndTheTroubledAgreeWithAWalkOfTheTable(t *testing.T) {
	r, random := newRig(t, &Validator{}), rand.New(rand.NewPCG(1, 2))
	r.KeepValues()
	for round := range 6 {
		for range 2000 {
			id := fmt.Sprint("s", random.IntN(3*longestRun))
			// In every other round most are deleted, which empties whole runs.
			if random.IntN(10) < 1+8*(round%2) {
				r.write(id, "")
				r.apply(Answer{ID: id})
			} else if revision := r.write(id, subscription("a", fmt.Sprintf(`,"owner":"o%d"`, random.IntN(3)))); random.IntN(5) > 0 {
				r.answer(id, []state.Phase{state.Active, state.Expired, state.Rejected}[random.IntN(3)], revision)
			}
		}
		r.pass(rememberDeletionsFor + time.Second)

		after := []string{"", "s5", "s50x"}[round%3]
		var want []Brief
		troubled := map[string]bool{}
		r.Each(func(e Entry) {
			if e.Troubled() {
				troubled[e.ID] = true
			}
			if e.Record != nil && e.ID > after {
				b := Brief{ID: e.ID, Owner: e.Record.Subscription.Owner, URL: e.Record.Subscription.DeliveryURL, Life: e.Life()}
				if e.Answered() {
					b.Phase = e.Status.Status.Status
				}
				want = append(want, b)
			}
		})
		slices.SortFunc(want, func(a, b Brief) int { return strings.Compare(a.ID, b.ID) })
		if got := slices.Collect(r.After(after)); !slices.Equal(got, want) || len(got) == 0 {
			t.Fatalf("round %d: got %d subscriptions, want %d", round, len(got), len(want))
		}
		r.EachTroubled(func(e Entry) { delete(troubled, e.ID) })
		if len(troubled) > 0 {
			t.Fatalf("round %d: %v are not found as troubled", round, troubled)
		}
	}
}

func TestARecordAfterADeletionHasNotTheLifeOfTheOldStatus(t *testing.T) {
	r := newRig(t, &Validator{})
	life := func() int64 {
		e, _ := r.Get("s")
		return e.Life()
	}
	r.answer("s", state.Active, r.write("s", subscription("a", "")))
	first := life()
	if r.write("s", subscription("b", "")); first == 0 || life() != first {
		t.Errorf("an update makes %d of %d", life(), first)
	}
	r.write("s", "")
	if r.write("s", subscription("a", "")); life() != 0 {
		t.Errorf("the new subscription has the life %d", life())
	}
}

//go:build browser

package browser

import (
	"net/http"
	"testing"

	"github.com/eep-stream/eep-stream/state"
)

func TestDeadLettersAreRedriven(t *testing.T) {
	asEach(t, func(_ *testing.T, d *deployment, b tab) {
		picky := d.subscription("/picky")
		picky.SplitOn, picky.OnExhausted = []int{http.StatusUnprocessableEntity}, state.DeadLetter
		id, _ := d.subscribe(d.customer, picky)
		d.subscribe(d.other, picky)
		d.othersOrder()
		d.produce(markup("record"))
		first, second := d.order("first", oddType, 250), d.order("second", orderPlaced, 250)

		b.press("Dead letters")
		b.reloadsUntil(first, second, oddType, "HTTP 422", "Unresolved")
		b.call("unfold")
		b.sees("note</title>")
		if b.role == "admin" {
			b.reloadsUntil(othersMark, "Cannot be redriven")
		} else {
			b.lacks("Cannot be redriven")
		}
		b.call("unfold")
		b.screen("dead-letters")

		d.repaired.Store(true)
		b.click(first)
		b.press("Redrive the chosen")
		b.sees("You have chosen 1")
		b.press("Redrive")
		d.awaitDelivered(id, first, 1)
		b.screen("redriven")
		b.press("Back to the dead letters")
		b.reloadsUntil("Resolved")

		b.choose("Show", "Only unresolved")
		b.fill("Subscription", id)
		b.press("Search")
		b.sees(second, "!"+first)
		b.press("Redrive all unresolved")
		b.press("Redrive")
		d.awaitDelivered(id, second, 1)
		b.press("Back to the dead letters")
		b.reloadsUntil("No unresolved dead letters")
	})
}

//go:build browser

package browser

import "testing"

func TestAnEventIsFoundAndTraced(t *testing.T) {
	asEach(t, func(_ *testing.T, d *deployment, b tab) {
		id, _ := d.subscribe(d.customer, d.subscription("/ok"))
		down, _ := d.subscribe(d.customer, d.subscription("/down"))
		d.subscribe(d.other, d.subscription("/"+othersMark))
		d.othersOrder()
		small, large := d.order("small", orderPlaced, 40), d.order("large", oddType, 250)
		d.awaitDelivered(id, large, 1)

		b.press("Events")
		b.sees(small, large, oddType, markup("source"), markup("subject-small"))
		b.screen("events")
		b.fill("Type", "shop.order.*")
		b.press("Search")
		b.sees(small, "!"+large)
		b.press("Clear")
		b.fill("Subject", markup("subject-large"))
		b.press("Search")
		b.sees(large, "!"+small)
		b.holds("Subject", markup("subject-large"))

		b.press("large")
		b.reloadsUntil("Who got it", id, "Delivered", down, "Still owed", "note</title>")
		b.screen("event")
		b.press(down)
		b.reloadsUntil("Still owed", replyText)
		b.screen("trace-owed")

		trace := func(eventID string, words ...string) {
			b.fill("Event id", eventID)
			b.fill("Subscription", id)
			b.press("Trace")
			b.reloadsUntil(words...)
			b.holds("Event id", eventID)
		}
		b.press("Events")
		b.press("Trace an event")
		trace(small, "Filtered out", "data.total", "the value is 40")
		b.screen("trace-filtered")
		trace(markup("missing"), "Not found")
		if b.role == "customer" {
			trace(othersMark, "Not found")
		}
		trace(large, "Delivered")
		b.screen("trace-delivered")
		b.press("Redeliver")
		b.sees("Send this event again?")
		b.press("Redeliver")
		d.awaitDelivered(id, large, 2)
	})
}

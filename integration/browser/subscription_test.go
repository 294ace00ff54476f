//go:build browser

package browser

import (
	"net/http"
	"testing"

	"github.com/eep-stream/eep-stream/delivery"
)

func TestAFailingSubscriptionIsExplainedAndRepaired(t *testing.T) {
	asEach(t, func(_ *testing.T, d *deployment, b tab) {
		id, secret := d.subscribe(d.customer, d.subscription("/down"))
		first := d.order("first", oddType, 250)
		d.awaitSubscription(id, "HTTP 503")
		b.open(pageOf(id))
		b.reloadsUntil("Failing", "HTTP 503", replyText, first, markupInURL, headerName, markup("label"), markup("metadata"), "Retry now")
		b.lacks(secret, headerValue)
		b.screen("subscription-failing")

		b.press("Send test")
		b.reloadsUntil("Test event")
		d.repaired.Store(true)
		b.press("Retry now")
		d.awaitDelivered(id, first, 1)

		b.press("Pause")
		d.awaitSubscription(id, `"status":"paused"`)
		second := d.order("second", orderPlaced, 250)
		b.sees("Paused", "Resume")
		b.screen("subscription-paused")
		b.press("Resume")
		d.awaitDelivered(id, second, 1)
		b.reloadsUntil("Delivered", second)
		b.screen("subscription")

		b.fill("Event id", first)
		b.choose("Outcome", "Failed")
		b.press("Find")
		b.holds("Event id", first)
		b.until(func() error { return b.shows("table.attempts", first, replyText, "!"+second, "!Delivered") })
	})
}

func TestEventsAreSentAgainOnlyAfterAQuestion(t *testing.T) {
	asEach(t, func(t *testing.T, d *deployment, b tab) {
		id, _ := d.subscribe(d.customer, d.subscription("/ok"))
		small, large := d.order("small", orderPlaced, 40), d.order("large", orderPlaced, 250)
		d.awaitDelivered(id, large, 1)
		b.open(pageOf(id))
		b.reloadsUntil(large)
		b.press("Send again")
		b.sees("Send 1 event again?", large)
		b.press("Redeliver")
		d.awaitDelivered(id, large, 2)

		b.open(pageOf(id))
		b.press("Redeliver")
		b.fill("Event ids", large+"\n"+small+"\n"+markup("missing"))
		b.press("Continue")
		b.press("Redeliver")
		b.sees(large, small, "Not selected", markup("missing"), "Not found")
		b.screen("redeliver")
		d.awaitDelivered(id, large, 3)

		b.open(pageOf(id))
		b.press("Replay")
		b.screen("replay")
		b.click("The oldest event")
		b.press("Continue")
		b.sees("Replay everything?")
		if d.stored(id).Seek != nil {
			t.Error("the replay began before the question was answered")
		}
		b.press("Replay")
		d.awaitDelivered(id, large, 4)
	})
}

func TestASecretIsRotatedAndTheSubscriptionDeleted(t *testing.T) {
	asEach(t, func(t *testing.T, d *deployment, b tab) {
		id, old := d.subscribe(d.customer, d.subscription("/ok"))
		signs := func(secret, name string) bool {
			d.awaitSubscription(id, `"answered":true`)
			request := d.awaitDelivered(id, d.order(name, orderPlaced, 250), 1)
			return delivery.Verifier{Secrets: []string{secret}}.Verify(request.Header, request.Body) == nil
		}
		b.open(pageOf(id))
		b.press("Rotate secret")
		b.press("Rotate")
		b.sees("only this once")
		secret := b.call("text", "#secret")
		b.screen("rotated")
		b.press("Done")
		b.lacks(old, secret)
		if !signs(secret, "first") || !signs(old, "second") {
			t.Error("after a rotation, both secrets should sign")
		}
		b.press("Retire old secret")
		b.press("Retire")
		if !signs(secret, "third") || signs(old, "fourth") {
			t.Error("once the old secret is retired, only the new one should sign")
		}

		b.press("Delete")
		b.sees("cannot be undone")
		b.screen("question")
		b.press("Cancel")
		b.press("Delete")
		b.press("Delete")
		b.sees("Deleted " + id)
		if status, body := d.request(adminKey, http.MethodGet, "/eep"+pageOf(id), ""); status != http.StatusNotFound {
			t.Errorf("the deleted subscription answers %d: %s", status, body)
		}
	})
}

//go:build browser

package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/state"
)

func TestEmptyScreensSayWhatToDoNext(t *testing.T) {
	asEach(t, func(_ *testing.T, _ *deployment, b tab) {
		for _, empty := range []struct{ link, says, offers string }{
			{"Overview", "No subscriptions yet", "New subscription"},
			{"Subscriptions", "No subscriptions yet", "Create the first one"},
			{"Events", "No events yet", "New subscription"},
			{"Dead letters", "No dead letters", "Trace an event"},
		} {
			b.press(empty.link)
			b.sees(empty.says, empty.offers)
			b.screen("empty-" + strings.ToLower(strings.ReplaceAll(empty.link, " ", "-")))
		}
		b.open(pageOf(markup("missing")))
		b.sees("Not found")
		b.screen("not-found")
	})
}

func TestTheOverviewAndTheListShowWhatNeedsAttention(t *testing.T) {
	asEach(t, func(_ *testing.T, d *deployment, b tab) {
		well, _ := d.subscribe(d.customer, d.subscription("/ok"))
		down, _ := d.subscribe(d.customer, d.subscription("/down"))
		resting, _ := d.subscribe(d.customer, d.subscription("/resting"))
		others, _ := d.subscribe(d.other, d.subscription("/"+othersMark))
		b.press("Overview")
		b.sees("All is well")

		// From here the page keeps itself up to date.
		d.order("large", oddType, 250)
		d.othersOrder()
		b.sees("attention: 1 failing", down, "!"+well, "Last hour", "The numbers, by the minute")
		b.sees(map[string]string{"admin": "Processors", "customer": "!Processors"}[b.role])
		b.screen("overview")

		d.api(d.customer.Token, "POST", "/eep"+pageOf(resting)+"/pause", "")
		b.press("All subscriptions")
		b.sees(well, down, resting, "Failing", "Paused", map[string]string{"admin": others, "customer": "!" + others}[b.role])
		b.screen("subscriptions")

		b.choose("Sort by", "Most failures")
		b.press("Apply")
		b.until(func() error { return b.shows("tbody tr:first-child", down) })
		b.choose("Status", "Paused")
		b.press("Apply")
		b.sees(resting, "!"+well, "!"+down)
		b.choose("Status", "Any")
		b.fill("Search", "/down")
		b.press("Apply")
		b.sees(down, "!"+well, "!"+resting)
		b.fill("Search", markup("search"))
		b.press("Apply")
		b.sees("No subscription matches")
		b.holds("Search", markup("search"))

		b.open(pageOf(others))
		b.sees(map[string]string{"admin": othersMark, "customer": "Not found"}[b.role])
	})
}

// write puts a record in the subscriptions topic, as any producer may.
func (d *deployment) write(id string, value []byte) {
	d.t.Helper()
	must(d.t, d.kafka.ProduceSync(d.t.Context(), &kgo.Record{Topic: "eep.subscriptions", Key: []byte(id), Value: value}).FirstErr())
}

func TestALongListHasPages(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	saved := state.Subscription{Owner: customerName, DeliveryMethod: state.MethodSSE}
	saved.EventTypes = []string{"*"}
	for i := range 30 {
		d.write(fmt.Sprintf("saved-%02d", i), quoted(t, saved))
	}
	d.awaitSubscription("saved-29", `"answered":true`)
	b := d.signedIn("customer")
	b.press("Subscriptions")
	b.sees("saved-00", "!saved-29")
	b.press("Next")
	b.sees("saved-29", "!saved-00")
	b.press("saved-29")
	b.screen("subscription-with-other-scope")
}

func TestARejectedRecordIsShownAsText(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	d.write(markup("id"), []byte(`{"event_types": ["*"]}`))
	d.write("bad-field", fmt.Appendf(nil, `{"event_types": [%q], "owner": %q, "headers": {%q: ""}}`, oddType, customerName, markup("header")))
	d.awaitSubscription("bad-field", `"status":"rejected"`)
	b := d.signedIn("admin")
	for _, id := range []string{markup("id"), "bad-field"} {
		b.open("/subscriptions")
		b.press(id)
		b.sees(id, "Rejected")
		b.screen("subscription-rejected")
	}
	b.press("Edit")
	b.screen("edit-rejected")
}

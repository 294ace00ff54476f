//go:build browser

package browser

import (
	"encoding/json"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/eep-stream/eep-stream/delivery"
	"github.com/eep-stream/eep-stream/filter"
)

func TestANewSubscriptionIsBuiltPreviewedAndCreated(t *testing.T) {
	asEach(t, func(t *testing.T, d *deployment, b tab) {
		d.order("large", orderPlaced, 250)
		d.order("small", orderPlaced, 40)
		d.order("odd", oddType, 250)
		d.othersOrder()
		b.press("Subscriptions")
		b.press("New subscription")
		b.screen("new")

		b.click(orderPlaced)
		b.holds("Event types", orderPlaced)
		b.sees("2 of the newest", "large</title>", "small</title>")
		b.addRow("Add a condition", "Path")
		b.fill("Path", "data.total")
		b.choose("Comparison", "is above")
		b.fill("Value", "100")
		b.sees("1 of the newest", "Would not be sent", "the value is 40")
		b.addRow("Add a condition", "Path")
		b.fill("Path", "data.note")
		b.fill("Value", markup("note"))
		b.click("What to send")
		template := `{"text": "<x-injected>{{id}}"}`
		b.fill("Template", template)
		b.sees("1 of the newest", `"<x-injected>large`)

		b.click("Secret and headers")
		b.addRow("Add a header", "Name")
		b.fill("Name", headerName)
		b.near("Headers").fill("Value", headerValue)
		b.click("Metadata")
		b.addRow("Add an entry", "Name")
		b.fill("Name", markup("label"))
		b.fill("Value", markup("metadata"))
		b.fill("Endpoint URL", markup("url"))
		b.screen("new-filled")

		b.press("Create subscription")
		if fault := b.call("fault", "Endpoint URL"); fault == "" {
			t.Error("the URL is marked as wrong without a word")
		}
		b.screen("new-refused")
		b.call("unfold")
		b.holds("Endpoint URL", markup("url"))
		b.holds("Event types", orderPlaced)
		b.holds("Template", template)
		b.holds("Value", markup("metadata"))

		b.fill("Endpoint URL", d.endpoint.URL+"/ok?from="+markupInURL)
		b.press("Create subscription")
		b.sees("only this once")
		secret := b.call("text", "#secret")
		b.screen("new-secret")
		b.do(chromedp.Reload())
		b.lacks(secret, headerValue)

		// What was typed before the error has all arrived.
		id := path.Base(b.call("address"))
		d.awaitSubscription(id, `"status":"active"`)
		stored := d.stored(id)
		wantFilter := []filter.Condition{
			{Path: "data.total", Op: "gt", Value: json.RawMessage("100")}, {Path: "data.note", Op: "eq", Value: quoted(t, markup("note"))},
		}
		if got, want := quoted(t, stored.Filter.Conditions), quoted(t, wantFilter); !slices.Equal(got, want) {
			t.Errorf("the filter is %s, want %s", got, want)
		}
		if stored.Metadata[markup("label")] != markup("metadata") {
			t.Errorf("the metadata is %v", stored.Metadata)
		}
		d.order("later", orderPlaced, 300)
		request := d.awaitDelivered(id, "<x-injected>later", 1)
		must(t, delivery.Verifier{Secrets: []string{secret}}.Verify(request.Header, request.Body))
		if got := request.Header.Get(headerName); got != headerValue {
			t.Errorf("the header is %q", got)
		}
	})
}

func TestAnEditChangesOnlyWhatWasTyped(t *testing.T) {
	asEach(t, func(t *testing.T, d *deployment, b tab) {
		id, secret := d.subscribe(d.customer, d.subscription("/ok"))
		want := d.stored(id)
		d.order("large", orderPlaced, 250)
		b.open(pageOf(id))
		b.press("Edit")
		b.sees("1 of the newest")
		b.call("unfold")
		b.holds("Endpoint URL", want.DeliveryURL)
		b.lacks(secret, headerValue)
		b.screen("edit")

		b.fill("Events in a request", markup("number"))
		b.press("Save changes")
		if fault := b.call("fault", "Events in a request"); !strings.Contains(fault, "number") {
			t.Errorf("the field says %q", fault)
		}
		b.holds("Events in a request", markup("number"))
		b.fill("Events in a request", "5")
		b.press("Save changes")

		d.awaitSubscription(id, `"max_batch_size":5`)
		got := d.stored(id)
		want.MaxBatchSize, want.LeaseSeconds = 5, got.LeaseSeconds // an update counts the lease anew, to the same end
		if !reflect.DeepEqual(got, want) {
			t.Errorf("the subscription is\n%s, want\n%s", quoted(t, got), quoted(t, want))
		}
		request := d.awaitDelivered(id, d.order("later", orderPlaced, 300), 1)
		must(t, delivery.Verifier{Secrets: []string{secret}}.Verify(request.Header, request.Body))
		if got := request.Header.Get(headerName); got != headerValue {
			t.Errorf("the header is now %q", got)
		}
	})
}

func TestAFormKeepsWhatWasTypedWhenItsSessionEnds(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	b := d.signedIn("customer")
	b.open("/new")
	b.fill("Endpoint URL", d.endpoint.URL)
	d.api(adminKey, http.MethodDelete, "/eep/keys/"+d.customer.ID, "")
	d.awaitRefused(d.customer.Token)
	b.fill("Event types", orderPlaced)
	b.sees("session has ended")
	b.holds("Endpoint URL", d.endpoint.URL)
}

func quoted[T any](t *testing.T, value T) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return text
}

//go:build browser

package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestSigningInByLinkLeavesTheKeyNowhere(t *testing.T) {
	asEach(t, func(t *testing.T, d *deployment, b tab) {
		b.sees("Overview", map[string]string{"admin": "operator", "customer": customerName}[b.role])
		b.lacks(adminKey, d.customer.Token)
		history, err := chromedp.Run(b.ctx, chromedp.NavigationEntries())
		must(t, err)
		readable := b.call("cookies")
		for _, entry := range history.Entries {
			readable += " " + entry.URL
		}
		if strings.Contains(readable, adminKey) || strings.Contains(readable, d.customer.Token) {
			t.Errorf("the key is in the history, or a script can read it: %s", readable)
		}

		b.press("Sign out")
		b.sees("You are signed out")
		b.open("/subscriptions")
		b.sees("Sign in", "!Sign out", "!session has ended")
	})
}

func TestSigningInByKeyboardLeadsToThePageAskedFor(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	b := newTab(t, d.origin, "visitor")
	b.open("/events")
	b.screen("sign-in")
	b.fill("API key", markup("key"))
	b.press("Sign in")
	if fault := b.call("fault", "API key"); !strings.Contains(fault, "not valid") {
		t.Errorf("a wrong key gets %q", fault)
	}
	b.screen("sign-in-refused")

	b.fill("API key", d.customer.Token)
	b.call("leave")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.call("arrived")
	if address := b.call("address"); address != d.origin+"/console/events" {
		t.Errorf("signing in leads to %s", address)
	}
	b.do(chromedp.KeyEvent(kb.Tab))
	if first := b.call("focused"); !strings.HasPrefix(first, "Skip to") {
		t.Errorf("the first stop of the keyboard is %q", first)
	}
}

func TestAnEndedSessionIsSaid(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	b := d.signedIn("customer")
	d.api(adminKey, http.MethodDelete, "/eep/keys/"+d.customer.ID, "")
	b.sees("session has ended") // the overview is live, and finds out by itself
	b.open("/subscriptions")
	b.sees("session has ended", "API key", "!Sign out")
	b.screen("session-ended")

	b.open("#key=" + d.customer.Token)
	b.sees("That key is not valid")
}

func TestAStoppedKafkaIsSaid(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	admin, customer := d.signedIn("admin"), d.signedIn("customer")
	d.stopKafka()
	for _, b := range []tab{admin, customer} {
		b.until(func() error { return b.shows("body", "may be out of date") })
		b.open("/subscriptions")
		b.sees("Temporarily unavailable", "Try again", "!session has ended")
		b.screen("kafka-down")
	}
	admin.sees("Kafka")
	customer.lacks("127.0.0.1")
}

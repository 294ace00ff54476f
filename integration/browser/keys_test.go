//go:build browser

package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAnAdminMakesAKeyAndAPortalLinkAndRevokesIt(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	ours := d.order("ours", orderPlaced, 250)
	d.othersOrder()
	owner := markup("newcomer")

	b := d.signedIn("admin")
	b.press("Keys")
	b.sees(customerName, othersMark)
	b.press("New key")
	b.addRow("Add a condition", "Path")
	b.fill("Path", "data.note")
	b.fill("Value", markup("note"))
	b.press("Create key")
	if fault := b.call("fault", "Owner"); !strings.Contains(fault, "required") {
		t.Errorf("a key without an owner gets %q", fault)
	}
	b.holds("Value", markup("note"))
	b.screen("key-refused")
	b.fill("Owner", owner)
	b.press("Create key")
	b.sees("only this once", owner)
	token := b.call("text", "#secret")
	b.screen("key-created")
	d.api(token, "GET", "/eep/subscriptions", "")
	b.do(chromedp.Reload())
	b.lacks(token)
	b.screen("keys")

	b.near(owner).press("Portal link")
	b.choose("The link works for", "15 minutes")
	b.screen("portal-link-form")
	b.press("Make the link")
	link, linkID := b.call("text", "#secret"), b.call("text", "#key-id")
	b.screen("portal-link")

	portal := newTab(t, d.origin, "customer")
	portal.visit(link)
	portal.sees("Sign out", owner, "!Keys")
	portal.press("Events")
	portal.sees(ours, "!"+othersMark)
	portal.open("/keys")
	portal.sees("Not allowed")
	portal.screen("not-allowed")

	b.press("Back to the keys")
	b.near(linkID).press("Revoke")
	b.sees("Revoke this key?", linkID)
	b.screen("key-revoke")
	b.press("Revoke the key")
	b.sees("The key is revoked", "!"+linkID)
	portal.reloadsUntil("session has ended")
	d.api(token, "GET", "/eep/subscriptions", "") // the key that the link was made from
}

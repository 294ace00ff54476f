//go:build browser

package browser

import (
	"fmt"
	"html/template"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// elsewherePage is another site's, with the forms and the script that would act in the console if it let them.
var elsewherePage = template.Must(template.New("").Parse(`<!doctype html><title>Elsewhere</title>
{{range $name, $path := .Forms}}<form method="post" action="{{$.Origin}}{{$path}}">
<input type="hidden" name="confirmed" value="yes"><input type="hidden" name="key" value="{{$.Key}}"><button>{{$name}}</button></form>{{end}}
<a href="{{.Origin}}/console#key={{.Key}}">Link</a>
<p id="result"></p>
<script type="module">
const send = (path, options) => fetch({{.Origin}} + path, {credentials: "include", ...options});
const body = new URLSearchParams({confirmed: "yes", key: {{.Key}}});
for (const path of Object.values({{.Forms}})) {
  await send(path, {mode: "no-cors", method: "POST", body}).catch(() => {});
  await send(path + "?" + body, {mode: "no-cors"}).catch(() => {});
}
await send({{.PauseByAPI}}, {mode: "no-cors", method: "POST"}).catch(() => {});
result.textContent = await send("/console/subscriptions").then(() => "It read a page.", () => "It read nothing.");
</script>`))

func TestAnotherSiteCannotMakeTheBrowserAct(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	id, _ := d.subscribe(d.customer, d.subscription("/ok"))
	forms := map[string]string{
		"Pause": "/console" + pageOf(id) + "/pause", "Delete": "/console" + pageOf(id) + "/delete",
		"Sign out": "/console/sign-out", "Sign in": "/console/sign-in",
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := elsewherePage.Execute(w, struct {
			Origin, Key, PauseByAPI string
			Forms                   map[string]string
		}{d.origin, d.other.Token, "/eep" + pageOf(id) + "/pause", forms}); err != nil {
			t.Error(err)
		}
	}))
	defer site.Close()

	b := d.signedIn("customer")
	// Were these not the console's own forms, their refusal would prove nothing.
	b.open(pageOf(id))
	for _, name := range []string{"Pause", "Delete", "Sign out"} {
		if action := fmt.Sprintf("action=%q", forms[name]); !strings.Contains(b.call("source"), action) {
			t.Errorf("the page has no form with %s", action)
		}
	}

	b.watch.setAway(true)
	// Another port is the same site, so the cookie goes along. Another name is not.
	for _, address := range []string{site.URL, strings.Replace(site.URL, "127.0.0.1", "localhost", 1)} {
		for name := range forms {
			b.visit(address)
			b.sees("It read nothing.")
			b.press(name)
			b.sees("came from another site")
		}
		b.visit(address)
		b.click("Link")
		b.sees("Switch to another key?")
	}
	b.open("/subscriptions")
	b.watch.setAway(false)
	b.sees(customerName, id, "!"+othersMark)
	if d.stored(id).Paused {
		t.Error("the subscription was paused")
	}
}

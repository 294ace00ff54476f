//go:build browser

package browser

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// markup returns a text that would break out of an element, a title, a text area or an attribute.
// page.js looks for what it would leave.
func markup(name string) string {
	return name + `</title></textarea>"' data-injected><x-injected><script>alert(1)</script>`
}

// watch collects what no page may do.
type watch struct {
	origin string

	mu     sync.Mutex
	faults []string
	// away is set while the tab is meant to be on another site.
	away bool
}

func (w *watch) see(ctx context.Context, event any) {
	switch e := event.(type) {
	case *page.EventJavascriptDialogOpening:
		w.note("a dialog opened: %s %q", e.Type, e.Message)
		// The page waits for an answer, which a listener may not give itself. This ends with the tab.
		go func() {
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	case *runtime.EventExceptionThrown:
		w.note("a script failed: %v", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails})
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" && len(e.Args) > 0 {
			w.note("an error was logged: %s%s", e.Args[0].Value, e.Args[0].Description)
		}
	case *log.EventEntryAdded:
		// A refusal is logged as an error of the network too, and many tests ask for one.
		if e.Entry.Level == "error" && (e.Entry.Source != "network" || strings.Contains(e.Entry.URL, "/static/")) {
			w.note("the browser complains of %s: %s", e.Entry.URL, e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		// The browser's own controls have their icons as data.
		if address := e.Request.URL; !strings.HasPrefix(address, w.origin+"/") && !strings.HasPrefix(address, "data:") {
			w.note("a request went to another origin: %s", address)
		}
	}
}

func (w *watch) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if fault := fmt.Sprintf(format, args...); !w.away && !slices.Contains(w.faults, fault) {
		w.faults = append(w.faults, fault)
	}
}

func (w *watch) setAway(away bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.away = away
}

// take returns the faults, and forgets them.
func (w *watch) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	faults := w.faults
	w.faults = nil
	return faults
}

// The other tests pass by seeing nothing, so this one shows that they would see something.
func TestTheChecksNoticeAFaultyPage(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.NotFoundHandler())
	defer elsewhere.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "style-src 'none'")
		fmt.Fprintf(w, `<!doctype html><meta name="viewport" content="width=device-width"><main><input style="color: red">
			<img src="%s/pixel" width="900" height="9"><script>missing()</script><p>%s`, elsewhere.URL, markup("name"))
	}))
	defer site.Close()

	b := newTab(t, site.URL, "")
	b.visit(site.URL + "/")
	b.resize(narrow)
	seen := b.call("flaws")
	await(t, func() error {
		seen += strings.Join(b.watch.take(), "\n")
		for _, want := range []string{
			"became markup", "a dialog opened", "missing is not defined", "style-src", "another origin", "scrolls sideways", "has no name",
		} {
			if !strings.Contains(seen, want) {
				return fmt.Errorf("%q is not among: %s", want, seen)
			}
		}
		return nil
	})
	b.watch.setAway(true)
	b.watch.take()
}

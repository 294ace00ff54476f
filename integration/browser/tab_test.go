//go:build browser

package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

//go:embed testdata/page.js
var pageScript string

// tab is one user's browser. Each of its steps waits until it can be done.
type tab struct {
	t     *testing.T
	ctx   context.Context
	watch *watch
	// origin is the deployment's, and role begins the names of screenshots.
	origin, role string
	// nearby is set by near.
	nearby string
}

// newTab opens a tab that is not signed in. The test fails if its watch sees anything.
func newTab(t *testing.T, origin, role string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	b := tab{t: t, ctx: ctx, watch: &watch{origin: origin}, origin: origin, role: role}
	t.Cleanup(func() {
		closeTab()
		for _, fault := range b.watch.take() {
			t.Error(fault)
		}
	})
	must(t, chromedp.Listen(ctx, func(event any) { b.watch.see(ctx, event) }))
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: pageScript})
	must(t, err)
	b.resize(wide)
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, *patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// try calls a function of `user` in page.js once.
func (b tab) try(function string, args ...string) (string, error) {
	list, err := json.Marshal(append([]string{}, args...))
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(b.ctx, *patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string](fmt.Sprintf(`user.%s(...%s) ?? ""`, function, list)))
}

// until is await that shows the page if it fails.
func (b tab) until(check func() error) {
	b.t.Helper()
	if err := testbed.Await(b.t.Context(), *patience, check); err != nil {
		address, _ := b.try("address")
		text, _ := b.try("text", "body")
		b.t.Fatalf("%v\n%s shows: %.3000s", err, address, text)
	}
}

func (b tab) call(function string, args ...string) (result string) {
	b.t.Helper()
	b.until(func() (err error) {
		result, err = b.try(function, args...)
		return err
	})
	return result
}

// open goes to a path below /console.
func (b tab) open(path string) {
	b.t.Helper()
	b.visit(b.origin + "/console" + path)
}

func (b tab) visit(address string) {
	b.t.Helper()
	// Unlike Navigate, this also does for an address that differs only in its fragment, or whose page moves on.
	if !strings.Contains(address, "#") {
		b.do(chromedp.Navigate(address))
		return
	}
	_, err := chromedp.Call(b.ctx, page.Navigate, page.NavigateParams{URL: address})
	must(b.t, err)
}

// near chooses, among controls of one name, the one closest to that text.
func (b tab) near(text string) tab {
	b.nearby = text
	return b
}

// click is for a control that stays on the page.
func (b tab) click(name string) {
	b.t.Helper()
	b.call("click", name, b.nearby, "")
}

// press is for a link or a button that leads to another page, and waits for that.
func (b tab) press(name string) {
	b.t.Helper()
	b.call("click", name, b.nearby, "leaves")
	b.call("arrived")
}

// fill replaces a field's text.
func (b tab) fill(label, text string) {
	b.t.Helper()
	b.call("focus", label, b.nearby)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	must(b.t, err)
}

func (b tab) choose(label, option string) {
	b.t.Helper()
	b.call("choose", label, b.nearby, option)
}

// addRow presses a button that adds a row to a form, and waits until the row's first field has the focus.
func (b tab) addRow(button, first string) {
	b.t.Helper()
	b.click(button)
	b.until(func() error {
		if focused, _ := b.try("focused"); focused != first {
			return fmt.Errorf("after %q the focus is on %.50q, want %q", button, focused, first)
		}
		return nil
	})
}

func (b tab) holds(label, want string) {
	b.t.Helper()
	if got := b.call("value", label, b.nearby); got != want {
		b.t.Errorf("the field %q holds %q, want %q", label, got, want)
	}
}

// shows returns an error unless the elements show all the words, except that they lack those which begin with "!".
func (b tab) shows(selector string, words ...string) error {
	text, err := b.try("text", selector)
	if err != nil {
		return err
	}
	for _, word := range words {
		if word, unwanted := strings.CutPrefix(word, "!"); unwanted && strings.Contains(text, word) {
			return fmt.Errorf("%s shows %q", selector, word)
		} else if !unwanted && !strings.Contains(text, word) {
			return fmt.Errorf("%s does not show %q", selector, word)
		}
	}
	return nil
}

// sees waits until the page shows the words.
func (b tab) sees(words ...string) {
	b.t.Helper()
	b.until(func() error { return b.shows("body", words...) })
}

// reloadsUntil is sees for a page that does not keep itself up to date.
func (b tab) reloadsUntil(words ...string) {
	b.t.Helper()
	b.until(func() error {
		err := b.shows("body", words...)
		if err != nil {
			b.do(chromedp.Reload())
		}
		return err
	})
}

// lacks looks at the page's source, and so also at what is hidden.
func (b tab) lacks(words ...string) {
	b.t.Helper()
	source := b.call("source")
	for _, word := range words {
		if at := strings.Index(source, word); at >= 0 {
			b.t.Errorf("%s has %q in it: %.400s", b.call("address"), word, source[max(0, at-200):])
		}
	}
}

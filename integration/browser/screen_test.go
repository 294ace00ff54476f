//go:build browser

package browser

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

type size struct {
	name          string
	width, height int64
}

var (
	wide   = size{"wide", 1280, 800}
	narrow = size{"narrow", 360, 740}
)

func (b tab) resize(s size) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(s.width, s.height))
}

// screen checks the page at both widths. With EEP_SCREENSHOTS it also saves pictures of it under that name.
func (b tab) screen(name string) {
	b.t.Helper()
	if b.role == "customer" {
		b.lacks(othersMark)
	}
	for _, s := range []size{narrow, wide} {
		b.resize(s)
		if flaws := b.call("flaws"); flaws != "" {
			b.t.Errorf("the screen %s, %s: %s", name, s.name, flaws)
		}
		if dir := os.Getenv("EEP_SCREENSHOTS"); dir != "" {
			must(b.t, os.MkdirAll(dir, 0o755))
			for _, scheme := range []string{"dark", "light"} {
				b.photograph(scheme, filepath.Join(dir, fmt.Sprintf("%s-%s-%s-%s.png", b.role, name, s.name, scheme)))
			}
		}
	}
}

func (b tab) photograph(scheme, path string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}},
	})
	must(b.t, err)
	const asPNG = 100
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(asPNG))
	must(b.t, err)
	must(b.t, os.WriteFile(path, picture, 0o644))
}

//go:build browser

package browser

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

var (
	// patience is long because only a failing test waits it out.
	patience = flag.Duration("patience", time.Minute, "how long to wait for any one condition")

	binary testbed.Binary
	// chromium is the one browser. Each tab has cookies of its own.
	chromium context.Context
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The tests often wait for a processor, so more of them run at once than a small machine has cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		return err
	}
	flag.Parse()
	path, err := findChromium()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "eep-browser-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = testbed.Build(context.Background(), dir); err != nil {
		return err
	}

	allocator, release := chromedp.NewExecAllocator(context.Background(), slices.Concat(
		chromedp.DefaultExecAllocatorOptions[:],
		[]chromedp.ExecAllocatorOption{
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(*patience),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
			chromedp.Flag("disable-background-networking", true),
			chromedp.Flag("disable-component-update", true),
			chromedp.Flag("disable-quic", true),
			// Whatever a page or the browser asks for, nothing leaves this machine.
			chromedp.Flag("no-proxy-server", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		})...)
	defer release()
	var quit context.CancelFunc
	chromium, quit = chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(chromium); err != nil {
		return fmt.Errorf("starting %s: %w", path, err)
	}
	m.Run() // the test binary exits with its result
	return nil
}

func findChromium() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("these tests need chromium or google-chrome on PATH: on Debian, install the package chromium")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls until check returns nil, and fails the test with its last error if it never does.
func await(t *testing.T, check func() error) {
	t.Helper()
	must(t, testbed.Await(t.Context(), *patience, check))
}

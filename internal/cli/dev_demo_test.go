package cli

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// demoLink is a link that the demo printed, as a client of the API.
type demoLink struct {
	t        *testing.T
	api, key string
}

func linkFor(in *invocation, who string) demoLink {
	api, key, _ := strings.Cut(in.says(`as `+who+` +(http://\S+)\n`), "/console#key=")
	return demoLink{in.t, api, key}
}

func (l demoLink) get(path string) (int, string) {
	return fetched(l.t, http.MethodGet, l.api+path, "", http.Header{"Authorization": {"Bearer " + l.key}})
}

func (l demoLink) await(path, words string, times int) {
	l.t.Helper()
	if err := testbed.Await(l.t.Context(), time.Minute, func() error {
		if _, body := l.get(path); strings.Count(body, words) != times {
			return fmt.Errorf("%s does not say %s %d times: %s", path, words, times, body)
		}
		return nil
	}); err != nil {
		l.t.Fatal(err)
	}
}

func TestTheDemosLinksLeadToSampleCustomers(t *testing.T) {
	dataDir := t.TempDir()
	in := launchDev(t, dataDir, "--demo", "--api-listen", "127.0.0.1:0")
	admin, customer := linkFor(in, "an admin"), linkFor(in, "a customer")
	admin.await("/eep/subscriptions", `"subscription_id"`, 11)
	admin.await("/eep/subscriptions/demo-florist-accounts", "HTTP 503", 1)
	admin.await("/eep/subscriptions/demo-bookshop-mail", `"status":"paused"`, 1)
	customer.await("/eep/subscriptions", `"subscription_id"`, 4)
	customer.await("/eep/subscriptions/demo-bakery-shipping/delivery-log", "the order has no postcode", 2)
	if _, events := customer.get("/eep/events"); !strings.Contains(events, "demo-bakery") || strings.Contains(events, "demo-florist") {
		t.Errorf("the customer's key does not read just its own events: %s", events)
	}
	in.stopsCleanly()
	if output := in.stdout.String() + in.stderr.String(); strings.Contains(output, "demo-bakery") {
		t.Errorf("the customers' traffic is printed:\n%s", output)
	}
	if _, err := os.Stat(filepath.Join(dataDir, "api-key")); !os.IsNotExist(err) {
		t.Errorf("the demo leaves a key in its folder: %v", err)
	}

	after := launchDev(t, dataDir, "--api", "--api-listen", "127.0.0.1:0")
	key, err := os.ReadFile(after.says(`key for it is in (\S+)\n`))
	if err != nil {
		t.Fatal(err)
	}
	own := demoLink{t, "http://" + after.says(`listener=api address=(\S+)`), strings.TrimSpace(string(key))}
	own.await("/eep/keys", `"keys":[]`, 1)
	own.await("/eep/subscriptions", `"subscriptions":[]`, 1)
	after.stopsCleanly()
}

func TestTheDemoReplacesTheKeysOfOneThatWasKilled(t *testing.T) {
	dataDir := t.TempDir()
	before := launchDev(t, dataDir)
	broker := before.says(`Kafka is at (\S+),`)
	for _, owner := range []string{"demo-admin", "someone-else"} {
		launch(t, "", "keys", "create", "--brokers", broker, "--owner", owner, "--admin").exits(0)
	}
	before.stopsCleanly()

	in := launchDev(t, dataDir, "--demo", "--api-listen", "127.0.0.1:0")
	admin := linkFor(in, "an admin")
	admin.await("/eep/keys", `"owner":"demo-admin"`, 1)
	admin.await("/eep/keys", `"owner":"someone-else"`, 1)
	in.stopsCleanly()
}

func TestATakenPortCostsTheDemoOnlyItsConsole(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	in := launchDev(t, t.TempDir(), "--demo", "--api-listen", taken.Addr().String())
	in.says(`demo-flaky +200 `)
	in.says(`The console is off: .*--api-listen`)
	in.stopsCleanly()

	launchDev(t, t.TempDir(), "--demo", "--api", "--api-listen", taken.Addr().String()).exits(exitFailure, "--api-listen")
}

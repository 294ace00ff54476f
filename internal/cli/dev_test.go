package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func launchDev(t *testing.T, dataDir string, args ...string) *invocation {
	return launch(t, "", append([]string{
		"dev", "--data-dir", dataDir, "--kafka-listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--retry-schedule", "50ms,1s",
	}, args...)...)
}

func TestTheDemoPlaysTwiceOnOneFolderAndItsInstructionsWork(t *testing.T) {
	dataDir := t.TempDir()
	for range 2 {
		in := launchDev(t, dataDir, "--demo", "--api-listen", "127.0.0.1:0")
		in.says(`Ctrl-C stops the demo`)
		for _, line := range []string{
			`demo-filtered +200 +evt-2\n`, `demo-filtered +200 +evt-5\n`,
			`demo-batched +200 +evt-1, evt-2, evt-3 `, `demo-batched +200 +evt-4, evt-5 `,
			`demo-flaky +503 +evt-3 `, `demo-flaky +200 +evt-3 +\(recovered`,
		} {
			in.says(line)
		}
		if output := in.stdout.String(); strings.Count(output, " 200  ") != 5 {
			t.Errorf("want 5 acknowledged requests:\n%s", output)
		}

		cl, err := kgo.NewClient(kgo.SeedBrokers(in.says(`kcat -P -b (\S+)`)))
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range []*kgo.Record{
			{Topic: "eep.subscriptions", Key: []byte(in.says(` -k (\S+)`)), Value: []byte(in.says(`echo '(.*)' \| kcat .* -t eep.subscriptions`))},
			{Topic: "eep.events", Value: []byte(in.says(`echo '(.*)' \| kcat .* -t eep.events`))},
		} {
			if err := cl.ProduceSync(t.Context(), record).FirstErr(); err != nil {
				t.Error(err)
			}
		}
		cl.Close()
		in.says(`demo-yours +200 +hello-1`)

		launchDev(t, dataDir).exits(exitFailure, "another `eep-stream dev` is using")
		in.stopsCleanly()
	}
}

func TestDevRefusesABadValueBeforeItMakesItsFolder(t *testing.T) {
	for _, flag := range []string{"--max-requests=0", "--pause-after-failures=0", "--delivery-timeout=0s"} {
		dataDir := filepath.Join(t.TempDir(), "data")
		launchDev(t, dataDir, flag).exits(2)
		if _, err := os.Stat(dataDir); !os.IsNotExist(err) {
			t.Errorf("%s left the folder behind: %v", flag, err)
		}
	}
}

func TestTheAdminListener(t *testing.T) {
	wantRoutes := func(in *invocation, statuses map[string]int) string {
		t.Helper()
		admin := "http://" + in.says(`"listener":"admin","address":"([^"]+)"`)
		for route, want := range statuses {
			if status, body := fetched(t, http.MethodGet, admin+route, "", nil); status != want {
				t.Errorf("%s answers %d, want %d: %s", route, status, want, body)
			}
		}
		_, metrics := fetched(t, http.MethodGet, admin+"/metrics", "", nil)
		return metrics
	}

	absent := vacatedAddress(t)
	waiting := launch(t, "", "run", "--brokers", absent, "--admin-listen", "127.0.0.1:0", "--log-format", "json")
	wantRoutes(waiting, map[string]int{"/healthz": 200, "/readyz": 503, "/debug/pprof/": 404})
	waiting.says(absent + `.*nothing listens`)
	waiting.stopsCleanly()

	ready := launchDev(t, t.TempDir(), "--log-format", "json", "--pprof")
	ready.says(`Ready: `)
	metrics := wantRoutes(ready, map[string]int{"/readyz": 200, "/debug/pprof/heap": 200, "/debug/pprof/cmdline": 404})
	for _, name := range []string{"go_goroutines", "process_cpu_seconds_total", "eep_buffer_limit_bytes"} {
		if !strings.Contains(metrics, "\n"+name+" ") {
			t.Errorf("/metrics lacks %s", name)
		}
	}
	ready.stopsCleanly()
}

func TestRunEndsOnAWrongPassword(t *testing.T) {
	broker := emptyBroker(t, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "eep", "right"))
	launch(t, "", "run", "--brokers", broker, "--admin-listen", "127.0.0.1:0",
		"--kafka-sasl", "SCRAM-SHA-512", "--kafka-sasl-user", "eep", "--kafka-sasl-password-file", saved(t, "password", "wrong\n")).
		exits(exitFailure, "refused the credentials")
}

func TestTheAPIAnswersWhileKafkaIsDownAtStart(t *testing.T) {
	const key = "a-long-random-string-of-the-test"
	in := launch(t, "", "run", "--brokers", vacatedAddress(t), "--admin-listen", "127.0.0.1:0", "--api-listen", "127.0.0.1:0",
		"--api-keys", saved(t, "keys.yaml", "keys: [{key: "+key+", owner: ops, admin: true}]"))
	url := "http://" + in.says(`listener=api address=(\S+)`) + "/eep/subscriptions"
	if status, body := fetched(t, http.MethodGet, url, "", nil); status != http.StatusUnauthorized {
		t.Errorf("a call without a key got %d: %s", status, body)
	}
	in.stopsCleanly()
}

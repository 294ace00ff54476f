package cli

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func manualPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

var (
	flagRow     = regexp.MustCompile("(?m)^\\| `--([a-z-]+)` \\| `?([^`|]*?)`? ?\\|")
	sectionLink = regexp.MustCompile(`\]\(#([a-z-]+)\)`)
)

// documentedFlags maps to its default each flag of a section and of the sections that it links to.
func documentedFlags(sections map[string]string, anchor string) map[string]string {
	flags := map[string]string{}
	for _, link := range sectionLink.FindAllStringSubmatch(sections[anchor], -1) {
		maps.Copy(flags, documentedFlags(sections, link[1]))
	}
	for _, row := range flagRow.FindAllStringSubmatch(sections[anchor], -1) {
		flags[row[1]] = row[2]
	}
	return flags
}

func TestTheManualListsEachCommandsFlagsAndDefaults(t *testing.T) {
	anchor := func(title string) string {
		return strings.NewReplacer(" ", "-", "'", "").Replace(strings.ToLower(title))
	}
	sections := map[string]string{}
	for _, section := range strings.Split(manualPage(t, "docs/commands.md"), "\n## ")[1:] {
		title, body, _ := strings.Cut(section, "\n")
		sections[anchor(title)] = body
	}
	for _, cmd := range everyCommand(newRootCommand()) {
		if cmd.HasSubCommands() {
			continue
		}
		name := strings.TrimPrefix(cmd.CommandPath(), "eep-stream ")
		documented := documentedFlags(sections, anchor(name))
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			actual := strings.Trim(flag.DefValue, "[]")
			switch stated, listed := documented[flag.Name]; {
			case !listed:
				t.Errorf("%s: --%s is not in docs/commands.md", name, flag.Name)
			case stated == "" && (actual == "false" || actual == "0" || actual == devBrokerAddress):
			case stated != actual:
				t.Errorf("%s: --%s defaults to %q, but docs/commands.md says %q", name, flag.Name, actual, stated)
			}
			delete(documented, flag.Name)
		})
		for flag := range documented {
			t.Errorf("%s: docs/commands.md lists --%s, which it does not have", name, flag)
		}
	}
}

func TestTheDeploymentExamplesNameRealSettingsAndMetrics(t *testing.T) {
	settings := map[string]bool{}
	newRunCommand().Flags().VisitAll(func(flag *pflag.Flag) { settings[environmentName(flag.Name)] = true })

	// A labelled metric appears with its first value, so the processor is given an event that it must refuse.
	dev := launchDev(t, t.TempDir(), "--max-event-bytes", "1KiB")
	launch(t, eventOfSize(2048), "publish", "--brokers", dev.says(`Kafka is at (\S+),`)).exits(0)
	metricsURL := "http://" + dev.says(`listener=admin address=(\S+)`) + "/metrics"
	var metrics string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		_, metrics = fetched(t, http.MethodGet, metricsURL, "", nil)
		if strings.Contains(metrics, "eep_head_lag_events") && strings.Contains(metrics, "eep_events_dead_lettered_total") {
			break
		}
	}
	dev.stopsCleanly()

	for _, path := range []string{"Dockerfile", "deploy/kubernetes.yaml", "deploy/alerts.yaml", "docs/operating.md"} {
		page := manualPage(t, path)
		for _, name := range regexp.MustCompile(`EEP_[A-Z_]+`).FindAllString(page, -1) {
			if !settings[name] {
				t.Errorf("%s names %s, which run does not read", path, name)
			}
		}
		for _, name := range regexp.MustCompile(`eep_[a-z_]*[a-z]\b`).FindAllString(page, -1) {
			if !strings.Contains(metrics, "# TYPE "+name+" ") {
				t.Errorf("%s names %s, which /metrics does not have", path, name)
			}
		}
	}
}

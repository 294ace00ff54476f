package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

const soundSubscription = "subscription_id: orders\nevent_types: ['*']\ndelivery_url: https://example.com/hook\n"

func TestApplyPlacesEveryFaultBeforeItLooksForKafka(t *testing.T) {
	file := saved(t, "all.yaml", strings.Join([]string{
		soundSubscription,
		soundSubscription,
		"subscription_id: typo\nevent_types: ['*']\nfilters: {}\n",
		"event_types: ['*']\n",
		"subscription_id: two words\nevent_types: ['*']\n",
		"subscription_id: nowhere\nevent_types: ['*']\n",
	}, "---\n"))

	launch(t, "", "subscriptions", "apply", file, "--brokers", vacatedAddress(t)).exits(1,
		`all.yaml:5: /subscription_id: "orders" is also at`, `all.yaml:11: /filters: unknown field "filters": did you mean "filter"?`,
		"all.yaml:13: /subscription_id: is required", "all.yaml:15: /subscription_id: must be 1 to 128",
		"all.yaml:18: /delivery_url: is required", "nothing was applied",
	).prints("")
	launch(t, "# nothing\n", "subscriptions", "apply", "-").exits(1, "standard input: the file holds no subscription")
}

func TestSubscriptionCommandsRefuseWrongUsage(t *testing.T) {
	for command, words := range map[string]string{
		"subscriptions seek orders":                   "where to go",
		"subscriptions seek orders now --to earliest": "say once",
		"subscriptions seek orders 2026-01-31T12:00":  "with its zone",
		"subscriptions log orders --limit 0":          "1 or more",
		"subscriptions list --status failing":         "use one of",
		"dead-letters redrive --since yesterday":      "such as 90m",
	} {
		launch(t, "", strings.Fields(command)...).exits(2, words)
	}
}

func TestSeekPosition(t *testing.T) {
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"earliest": "earliest", "90m": "2026-01-31T10:30:00Z", "2h ago": "2026-01-31T10:00:00Z", "2d": "2026-01-29T12:00:00Z",
		"2026-01-31T12:00:00.25+01:00": "2026-01-31T11:00:00.25Z",
		"-1h":                          "", "0": "", "41": "", "2026-01-31": "",
	} {
		if got, err := seekPosition(text, now); got != want || (err == nil) != (want != "") {
			t.Errorf("%q is %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAListWithoutTheSealKeysSaysThatAnEndpointIsSealed(t *testing.T) {
	var out strings.Builder
	op := operator{manageFlags: new(manageFlags), cmd: new(cobra.Command)}
	op.cmd.SetOut(&out)
	err := op.printList([]manage.View{{ID: "orders", Subscription: new(state.Subscription), Stored: seal.Unopened}})
	if err != nil || !strings.Contains(out.String(), "(sealed)") || strings.Contains(out.String(), "://") {
		t.Errorf("it prints %s and gives %v", &out, err)
	}
}

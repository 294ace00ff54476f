package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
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

func TestApplyReadsTimesAsPeopleWriteThem(t *testing.T) {
	documents, err := userfile.Parse("orders.yaml", []byte(soundSubscription+
		"start_from: 2026-01-31 12:00:00Z\nseek: {id: replay, to: '2026-01-31T12:00:00.5+0530'}\n"))
	if err != nil {
		t.Fatal(err)
	}
	d, err := declarationIn(documents[0])
	if err != nil {
		t.Fatal(err)
	}
	change, _ := d.plan(registry.Stored{}, false)
	if s := change.draft.Subscription; s.StartFrom != "2026-01-31T12:00:00Z" || s.Seek.To != "2026-01-31T12:00:00.5+05:30" {
		t.Errorf("start_from is %s and seek.to is %s", s.StartFrom, s.Seek.To)
	}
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

func TestTheDiagnosisNamesTheObstacle(t *testing.T) {
	for want, status := range map[string]state.Status{
		"hub.challenge":       {Status: state.PendingVerification},
		"/tier: unknown":      {Status: state.Rejected, Error: &state.Problem{Pointer: "/tier", Detail: "unknown"}},
		"lease has ended":     {Status: state.Expired},
		"410":                 {Status: state.Paused, Reason: state.ReasonGone},
		"on request":          {Status: state.Paused, Reason: state.ReasonRequested},
		"failing (HTTP 500).": {Status: state.Paused, Reason: state.ReasonFailures, LastError: "HTTP 500"},
		"retries at once":     {Status: state.Active, FailingSince: time.Now()},
		"match --explain":     {Status: state.Active},
	} {
		lag := &registry.Lag{Partitions: []registry.PartitionLag{{End: 1, Position: new(int64(1))}}}
		p := subscriptionPicture{View: registry.View{Status: status, Answered: true, Lag: lag}}
		if got := p.diagnose(); !strings.Contains(got, want) {
			t.Errorf("%+v is diagnosed as %q, want %q", status, got, want)
		}
	}
}

func TestTheDiagnosisIsNotUpToDateBeforeTheStatusIs(t *testing.T) {
	lag := &registry.Lag{Partitions: []registry.PartitionLag{{End: 1}}}
	p := subscriptionPicture{View: registry.View{Status: state.Status{Status: state.Active}, Answered: true, Lag: lag}}
	if got := p.diagnose(); !strings.Contains(got, "look again") {
		t.Errorf("without a checkpoint the diagnosis is %q", got)
	}
	p.LastAttempt = &deliverylog.Attempt{Outcome: deliverylog.Failed, Error: "connection refused"}
	if got := p.diagnose(); !strings.Contains(got, "connection refused") {
		t.Errorf("after a failure the diagnosis is %q", got)
	}
}

func FuzzADeclarationThatPassesCanBeWritten(f *testing.F) {
	f.Add(soundSubscription)
	f.Add(`[{"subscription_id":"a","event_types":["*"],"delivery_url":"https://a","delivery_secret":null,"seek":{"id":"1","to":"now"}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := userfile.Parse("file", []byte(text))
		declared, _ := declarationsIn(documents)
		for _, d := range declared {
			if change, err := d.plan(registry.Stored{}, false); err != nil || change.draft.Subscription.ID != d.id {
				t.Fatalf("%s passes the check and then gives %v", d.document.JSON, err)
			}
		}
	})
}

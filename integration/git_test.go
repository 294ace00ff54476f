package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// gitRun runs a subscriptions command with variables set, and demands that exit status. It returns all that was printed.
func (d *deployment) gitRun(exit int, env []string, args ...string) string {
	d.t.Helper()
	cmd := binary.Command(append(append([]string{"subscriptions"}, args...), "--brokers", d.broker.Seeds(), "--topic-prefix", d.prefix)...)
	cmd.Env = append(cmd.Env, env...)
	process, err := testbed.StartProcess(cmd)
	must(d.t, err)
	if err := process.Wait(d.context()); !process.Exited() {
		process.Kill()
		d.t.Fatal(err)
	}
	if process.ExitCode() != exit {
		d.t.Fatalf("%q exits with %d, want %d:\n%s", args, process.ExitCode(), exit, process.Output())
	}
	return process.Output()
}

func TestAFolderIsAppliedWithVariablesAndPruned(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	theirs := d.subscribe("theirs", fields{"owner": "acme"})
	d.subscribe("nobodys", nil)
	old := d.subscribe("old", fields{"owner": "git"})
	receiver, folder := d.newReceiver(), t.TempDir()
	env := []string{"HOOK=" + receiver.URL, "ACME_SECRET=" + testSecret, "TOKEN=007"}
	save := func(id, more string) {
		must(t, os.WriteFile(filepath.Join(folder, "orders.yaml"), []byte("subscription_id: "+id+"\nevent_types: ['*']\n"+
			"delivery_url: ${HOOK}/private\ndelivery_secret: ${ACME_SECRET}\nheaders:\n  X-Token: ${TOKEN}\n"+more), 0o600))
	}
	prune := []string{"apply", folder, "--prune", "--owner", "git"}

	must(t, says(d.gitRun(1, env, prune...), "the folder has no file"))
	must(t, says(d.gitRun(1, env, "apply", folder+"s", "--prune", "--owner", "git"), "cannot read"))
	save("orders", "")
	must(t, says(d.gitRun(2, env, "apply", folder, "--prune"), "needs --owner"))
	must(t, says(d.gitRun(2, env, "apply", folder, "--prune", "--owner", ""), "--owner is empty"))
	must(t, says(d.gitRun(1, env[:1], prune...), "orders.yaml:4: /delivery_secret", "ACME_SECRET is not set", "orders.yaml:6: /headers/X-Token"))
	plan := d.gitRun(0, env, append(prune, "--dry-run")...)
	must(t, says(plan, "@@ orders (created)", `+ /owner: "git"`, `+ /headers/X-Token: "(hidden)"`, "old     deleted"))
	if strings.Contains(plan, testSecret) || strings.Contains(plan, "private") {
		t.Errorf("the plan has a secret:\n%s", plan)
	}
	save(theirs.id, "")
	must(t, says(d.gitRun(1, env, prune...), "orders.yaml:1", `belongs to the owner "acme"`))
	save("orders", "owner: acme\n")
	must(t, says(d.gitRun(1, env, prune...), "orders.yaml:7", `--owner is "git"`))
	d.requireRecords(3)
	save("orders", "tier: gold\n")
	must(t, says(d.gitRun(1, env, prune...), "is rejected", "nothing was pruned"))
	d.requireRecords(4)

	save("orders", "")
	must(t, says(d.gitRun(0, env, prune...), "orders  updated  active", "old     deleted"))
	old.awaitTombstone()
	d.requireRecords(6)
	orders, events := &subscriber{Receiver: receiver, d: d, id: "orders"}, d.produce(series("e", 1)...)
	orders.awaitOnce(events)
	if got := receiver.Requests()[0].Header.Get("X-Token"); got != "007" {
		t.Errorf("the header is %q", got)
	}
	must(t, says(d.gitRun(0, nil, "show", "orders", "--print-secret"), testSecret))
	must(t, says(d.gitRun(0, env, append(prune, "--dry-run")...), "unchanged  active"))

	// No gates have this tier, which only a processor knows.
	save("orders", "tier: gold\n")
	for _, format := range []string{"--json=false", "--json=true"} {
		if plan := d.gitRun(0, env, "apply", folder, "--dry-run", format); says(plan, "updated", "/tier", "gold") != nil || strings.Contains(plan, "active") {
			t.Errorf("the plan is:\n%s", plan)
		}
	}
	d.requireRecords(6)
}

func TestAnExportIsTakenByApplyAndMatchAndChangesNothing(t *testing.T) {
	keys := sealKeysFlag(t, "a")
	d := deploy(t, 1)
	d.start(keys)
	s := d.newSubscriber("sealed", fields{
		"subscription_id": "sealed", "owner": "acme", "headers": fields{"X-Token": "private $${A}"}, "lease_seconds": 3600,
		"seek": fields{"id": "1", "to": "earliest"}, "template": fields{"text": "é {{id}}"},
	})
	d.gitRun(0, nil, "apply", writeFile(t, "all.json", string(s.fields.json())+`
		{"subscription_id": "saved", "event_types": ["*"], "delivery_method": "sse"}`+
		string(d.newSubscriber("", fields{"subscription_id": "notices", "feed": "notices", "paused": true}).fields.json())), keys)

	for _, flags := range [][]string{{}, {"--secrets"}, {"--json"}, {"--secrets", "--positions"}} {
		text := d.cli(append([]string{"subscriptions", "export", keys}, flags...)...)
		secrets := strings.Contains(strings.Join(flags, " "), "--secrets")
		if strings.Contains(text, testSecret) != secrets || strings.Contains(text, "private $${A}") != secrets || strings.Contains(text, "seek") {
			t.Errorf("with %q the export is:\n%s", flags, text)
		}
		if outcome := d.gitRun(0, nil, "apply", writeFile(t, "export", text), keys); strings.Count(outcome, "unchanged") != 3 {
			t.Errorf("with %q:\n%s", flags, outcome)
		}
	}
	d.requireRecords(3)

	one := writeFile(t, "one.yaml", d.cli("subscriptions", "export", "--owner", "acme", keys))
	must(t, says(d.cliExactly("match", one, writeFile(t, "events.json", string(series("e", 1)[0].Value))), "e-0"))
	must(t, says(d.gitRun(1, nil, "export"), "subscription_id: saved", "lacks 2 subscriptions", "--seal-keys"))
	must(t, says(d.gitRun(1, nil, "export", "savd"), `did you mean "saved"`))
	must(t, says(d.gitRun(1, nil, "export", "saved", "--owner", "acme"), "does not belong"))

	// A write would resume this one.
	gone := d.subscribe("gone", nil)
	gone.Answer(testbed.Always(410))
	d.produce(series("e", 1)...)
	gone.awaitPhase(state.Paused)
	must(t, says(d.gitRun(0, nil, "apply", writeFile(t, "gone.yaml", d.cli("subscriptions", "export", "gone"))), "unchanged  paused (gone)"))
}

func TestStartFromCountsUntilASubscriptionIsAcceptedAndThenHasAWarning(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	events := d.produce(series("e", 1)...)
	s := d.newSubscriber("late", fields{"subscription_id": "late", "tier": "gold"})
	apply := func(exit int, field string, value any, flags ...string) string {
		s.fields[field] = value
		return d.gitRun(exit, nil, append([]string{"apply", writeFile(t, "late.json", string(s.fields.json()))}, flags...)...)
	}
	must(t, says(apply(1, "start_from", "now"), "is rejected"))
	must(t, says(apply(1, "start_from", "earliest"), "updated"))
	apply(0, "tier", nil)
	s.awaitOnce(events)

	const warning = "is read only when a subscription is created"
	must(t, says(apply(0, "start_from", "2020-01-01T00:00:00Z"), "unchanged", warning))
	must(t, says(apply(0, "start_from", "2020-01-01T00:00:00Z", "--json"), "unchanged", warning))
	must(t, says(apply(0, "max_batch_size", 2), "updated", warning))
}

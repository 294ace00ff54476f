package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// cliFails runs a command, demands exit status 1 and the words on standard error, and returns standard output.
func (d *deployment) cliFails(args []string, words ...string) string {
	d.t.Helper()
	result, err := binary.Run(d.context(), "", append(args, "--brokers", d.broker.Seeds(), "--topic-prefix", d.prefix)...)
	must(d.t, err)
	if result.ExitCode != 1 {
		d.t.Fatalf("eep-stream %s exits with %d, want 1:\n%s%s", strings.Join(args, " "), result.ExitCode, result.Stdout, result.Stderr)
	}
	must(d.t, says(result.Stderr, words...))
	return result.Stdout
}

// startCLI starts a command and does not wait for it.
func (d *deployment) startCLI(args ...string) *testbed.Process {
	d.t.Helper()
	command, err := testbed.StartProcess(binary.Command(append(args, "--brokers", d.broker.Seeds(), "--topic-prefix", d.prefix)...))
	must(d.t, err)
	d.t.Cleanup(command.Kill)
	return command
}

type appliedSubscription struct {
	Action, Status string
	Secret         string `json:"delivery_secret"`
}

func (d *deployment) requireApplied(file, action, status string) appliedSubscription {
	d.t.Helper()
	var applied []appliedSubscription
	must(d.t, json.Unmarshal([]byte(d.cli("subscriptions", "apply", "--json", file)), &applied))
	if len(applied) != 1 || applied[0].Action != action || applied[0].Status != status {
		d.t.Fatalf("apply reports %+v, want %s and %s", applied, action, status)
	}
	return applied[0]
}

func (s *subscriber) file(more string) string {
	return writeFile(s.d.t, s.id+".yaml", fmt.Sprintf("subscription_id: %s\nevent_types: ['*']\ndelivery_url: %s/hook\n%s", s.id, s.URL, more))
}

func TestApplyWritesOnlyChangesAndKeepsWhatTheFileLacks(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.newSubscriber("orders", nil)

	must(t, says(d.cli("subscriptions", "apply", "--dry-run", s.file("")), "created"))
	created := d.requireApplied(s.file(""), "created", "active")
	d.requireApplied(s.file("max_batch_size: 1.0 # the default\n"), "unchanged", "active")
	d.requireRecords(1)
	events := d.produce(series("e", 2)...)
	s.awaitOnce(events)

	must(t, says(d.cli("subscriptions", "pause", "orders"), "paused (requested)"))
	must(t, says(d.cli("subscriptions", "pause", "orders"), "unchanged"))
	d.cli("subscriptions", "seek", "orders", "earliest")
	d.requireApplied(s.file(""), "unchanged", "paused")
	if updated := d.requireApplied(s.file("max_batch_size: 2\n"), "updated", "paused"); updated.Secret != "" {
		t.Error("an update shows a secret")
	}
	d.cli("subscriptions", "resume", "orders")
	s.awaitAcknowledgedSince(2, idsOf(events)...)
	must(t, verifyAsEEP(created.Secret, s.Requests()[2]))
	must(t, says(d.cli("subscriptions", "show", "orders", "--print-secret"), created.Secret))

	d.requireApplied(s.file("lease_seconds: 600\n"), "updated", "active")
	d.requireApplied(s.file("lease_seconds: 600\n"), "renewed", "active")
	d.cliFails([]string{"subscriptions", "delete", "orders", "order"}, `did you mean "orders"`)
	d.cli("subscriptions", "delete", "orders")
	s.awaitTombstone()
	must(t, says(d.cli("subscriptions", "list", "--json"), "[]"))
}

func TestApplyPlacesARejectionAndTriesItAgain(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.newSubscriber("orders", nil)

	d.cliFails([]string{"subscriptions", "apply", s.file("tier: gold\n")}, "orders.yaml:4", "unknown tier")
	must(t, says(d.cli("subscriptions", "show", "orders"), "rejected", "unknown tier", "not started"))
	s.AnswerChallenges(testbed.Always(http.StatusNotFound))
	d.cliFails([]string{"subscriptions", "apply", s.file("")}, "orders.yaml:", "rejected", "404")
	// This record is valid, so the next checkpoint gives it a position although its challenge failed.
	// Only a partition that no processor has seen is sure to be "not started".
	p.Freeze()
	d.growEvents(2)
	must(t, says(d.cli("subscriptions", "show", "orders"), "rejected", "404", "not started"))
	p.Thaw()

	s.AnswerChallenges(testbed.Confirm)
	d.requireApplied(s.file(""), "resubmitted", "active")
}

func TestCommandsSayThatNoProcessorRuns(t *testing.T) {
	d := deploy(t, 1)
	d.cliFails([]string{"subscriptions", "list"}, "does not exist", "topics apply")
	d.cliFails([]string{"dead-letters", "list"}, "does not exist", "topics apply")
	p := d.start()
	s := d.subscribe("orders", nil)
	must(t, says(d.cli("subscriptions", "show", "orders"), "events topic is empty"))
	d.stop(p)
	d.awaitEmptyGroup()

	must(t, says(d.cli("subscriptions", "show", "orders"), "no processor is running"))
	d.cliFails([]string{"subscriptions", "test", "orders", "--wait=200ms"}, "no processor")
	late := d.newSubscriber("late", nil)
	must(t, says(d.cliFails([]string{"subscriptions", "apply", late.file(""), "--wait=200ms"}, "stored", "no processor"), "unanswered", "whsec_"))

	// Tests of one subscription go in order, so the withdrawn one would have come first.
	d.start()
	d.cli("subscriptions", "test", "orders")
	must(t, s.hasHadRequests(1)())
}

func TestHangingEndpointHoldsUpNoOtherTest(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	hanging, batched, failing := d.subscribe("hanging", nil), d.subscribe("batched", batchesOf(10)), d.subscribe("failing", nil)
	hanging.Answer(testbed.Hang)
	failing.Answer(testbed.Always(http.StatusGone))
	d.startCLI("subscriptions", "test", "hanging", "--wait=5m")
	hanging.awaitRequests(1)

	must(t, says(d.cli("subscriptions", "test", "batched"), "delivered", "HTTP 200"))
	d.cli("subscriptions", "test", "batched")
	d.cliFails([]string{"subscriptions", "test", "failing"}, "HTTP 410")

	if tests := batched.Requests(); len(tests) != 2 || tests[0].WebhookID() == tests[1].WebhookID() || tests[0].Body[0] != '[' {
		t.Errorf("want two batches with ids of their own, got %+v", tests)
	}
	await(t, func() error { return says(d.cli("subscriptions", "log", "failing"), "evt_test_", "HTTP 410") })
	failing.awaitHealthy()
}

// exhaust has the events dead-lettered for each subscriber, whose endpoint then answers 200 again.
func (d *deployment) exhaust(events []*kgo.Record, subscribers ...*subscriber) {
	d.t.Helper()
	for _, s := range subscribers {
		s.Answer(testbed.Always(http.StatusInternalServerError))
	}
	d.produce(events...)
	d.awaitNoLag()
	for _, s := range subscribers {
		s.Answer(testbed.Always(http.StatusOK))
	}
}

var deadLettering = fields{"on_exhausted": "dead_letter"}

func TestRedriveReachesItsOwnSubscriptionOnly(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	d.start()
	d.produce(&kgo.Record{Value: []byte("no \x1b[31mevent\xff")})
	d.awaitNoLag()
	d.cliFails([]string{"dead-letters", "redrive"}, "1 bad record", "cannot be redriven")
	batched := d.subscribe("batched", deadLettering.with(batchesOf(100)))
	other, healthy := d.subscribe("other", deadLettering.with(batchesOf(100))), d.subscribe("healthy", batchesOf(100))
	events := series("e", 250)
	d.exhaust(events, batched, other)
	failed := len(batched.Requests())

	must(t, says(d.cli("dead-letters", "redrive", "--subscription=batched", "--since=1h", "--json"), `"delivered":250`))

	batched.awaitOnce(events)
	healthy.awaitOnce(events)
	if requests := len(batched.Requests()) - failed; requests != 3 || len(other.acknowledged()) != 0 {
		t.Errorf("the redrive took %d requests, want 3, and the other subscriber got %d events", requests, len(other.acknowledged()))
	}

	var letters []struct {
		Offset   int64
		Original struct{ Key, Value string }
	}
	must(t, json.Unmarshal([]byte(d.cli("dead-letters", "list", "--subscription=other", "--json")), &letters))
	if len(letters) != 250 || letters[7].Original.Value != string(events[7].Value) {
		t.Fatalf("the list has %d letters", len(letters))
	}
	for range 2 {
		d.cli("dead-letters", "redrive", fmt.Sprintf("--offset=%d,%d", letters[7].Offset, letters[9].Offset))
	}
	other.awaitAcknowledgedSince(0, "e-7", "e-9", "e-7", "e-9")
	if listed := d.cli("dead-letters", "list", "--code=not_an_object"); strings.Count(listed, "\n") != 2 {
		t.Errorf("the list of one code is\n%s", listed)
	}

	other.update(fields{"paused": true}, state.Paused)
	d.cliFails([]string{"dead-letters", "redrive"}, "passing over 1 bad record", "250 of 500", "other is paused")
	d.requireNoOpenErrand()
}

func (d *deployment) requireNoOpenErrand() {
	d.t.Helper()
	topic := d.topic("checkpoints")
	for _, record := range d.readAll(topic) {
		if key := string(record.Key); strings.HasPrefix(key, "errand/") && d.follow(topic).last(key).Value != nil {
			d.t.Errorf("%s has no tombstone", key)
		}
	}
}

func TestRedriveGoesPastARefusalButNotPastADeadEndpoint(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	d.start()
	s := d.subscribe("single", deadLettering)
	d.exhaust(series("e", 6), s)

	s.Answer(inTurn(testbed.Reply{Status: 400}, testbed.Reply{}))
	d.cliFails([]string{"dead-letters", "redrive"}, "1 of 6", "offset 0: HTTP 400")
	s.awaitAcknowledgedSince(0, "e-1", "e-2", "e-3", "e-4", "e-5")

	before := len(s.Requests())
	s.Answer(testbed.Always(http.StatusServiceUnavailable))
	d.cliFails([]string{"dead-letters", "redrive", "--from-offset=1"}, "5 of 5", "not tried from offset 4", "unavailable")
	must(t, s.hasHadRequests(before+3)())
}

func TestRedrivePassesOverTheLettersOfAnEarlierSubscription(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	d.start()
	d.exhaust(series("e", 2), d.subscribe("reused", deadLettering))
	d.cli("subscriptions", "delete", "reused")
	// A start of "now" may reach back a few seconds, so the successor must not select those events itself.
	successor := d.subscribe("reused", fields{"event_types": []string{"none.of.these"}})

	d.cli("dead-letters", "redrive")
	must(t, successor.hasHadRequests(0)())

	d.cli("dead-letters", "redrive", "--offset=1")
	successor.awaitAcknowledgedSince(0, "e-1")
}

func TestRedriveSurvivesAHandover(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms")
	first := d.start()
	s := d.subscribe("single", deadLettering)
	events := series("e", 5)
	d.exhaust(events, s)
	before := len(s.Requests())
	s.Answer(inTurn(testbed.Reply{}, testbed.Reply{}, testbed.Reply{Hold: make(chan struct{})}, testbed.Reply{}))
	redrive := d.startCLI("dead-letters", "redrive", "--wait=5m")
	s.awaitRequests(before + 3)

	d.stop(first)
	d.start()

	if err := redrive.Wait(d.context()); err != nil {
		t.Fatalf("%v\n%s", err, redrive.Output())
	}
	s.awaitOnce(events)
	d.requireNoOpenErrand()
}

func TestRedriveOfAWrappedRecordIsTheSameEvent(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=10ms", "--wrap-events=true")
	d.start()
	s := d.subscribe("wrapped", deadLettering)
	d.exhaust([]*kgo.Record{{Key: []byte("order-1"), Value: []byte(`{"paid":true}`)}}, s)

	d.cli("dead-letters", "redrive")

	requests := s.Requests()
	if last := requests[len(requests)-1]; !last.Acknowledged() || !slices.Equal(last.Body, requests[0].Body) {
		t.Errorf("first came %s, and then %s", requests[0].Body, last.Body)
	}
}

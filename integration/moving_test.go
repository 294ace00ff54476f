package integration

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// mirrorTo copies a topic as a mirror does: with keys, headers and timestamps, but at other offsets.
func (d *deployment) mirrorTo(target *deployment, topic string, partitions int32) {
	d.t.Helper()
	for _, r := range d.readAll(topic) {
		target.produce(&kgo.Record{Topic: topic, Partition: r.Partition % partitions, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp})
	}
}

func stampedAgo(ago time.Duration, records []*kgo.Record) []*kgo.Record {
	for _, record := range records {
		record.Timestamp = time.Now().Add(-ago)
	}
	return records
}

// The numbers are those of the steps in docs/moving.md.
func TestADeploymentMovesToAnotherClusterAndLosesNothing(t *testing.T) {
	keys := sealKeysFlag(t, "a")
	d := deploy(t, 2, "--api=true", keys, "--retry-schedule=50ms")
	b := d.otherEvents(2) // it keeps its producers' timestamps
	d.flags = append(d.flags, eventsTopics(d, b))
	ancient := b.produce(stampedAgo(72*time.Hour, series("ancient", 1))...)

	first, _ := d.startKeyed("--pause-after-failures=1")
	key := issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--source", "*", "--json")).Key
	notices := d.subscribe("notices", fields{"feed": "notices", "all_owners": true, "event_types": []string{"com.eep.subscription.paused"}})
	notices.update(fields{"paused": true}, state.Paused)
	healthy, paused, failing, worn := d.subscribe("healthy", nil), d.subscribe("paused", nil), d.subscribe("failing", nil), d.subscribe("worn", nil)
	replaying := d.subscribe("replaying", nil)
	healthy.update(fields{"seek": fields{"id": "long ago", "to": "now"}}, state.Active)
	paused.update(fields{"paused": true}, state.Paused)
	worn.Answer(testbed.Always(http.StatusServiceUnavailable))
	early := d.produce(d.spread(series("early", 4))...)
	worn.awaitStatus("paused by failures", func(s state.Status) bool { return s.Reason == state.ReasonFailures })
	healthy.awaitAll(early)
	failing.awaitAll(early)
	d.stop(first)

	second, _ := d.startKeyed()
	failing.Answer(testbed.Always(http.StatusServiceUnavailable))
	// The oldest record is not the first that is owed, and not in the first topic.
	late := slices.Concat(d.produce(d.spread(series("late", 4))...), b.produce(series("punctual", 1)...), b.produce(stampedAgo(time.Hour, series("delayed", 2))...))
	failing.awaitFailing()
	healthy.awaitAll(late)
	d.awaitPositionsAtEnd(healthy.id)
	d.cli("subscriptions", "reseal", keys)

	// 1. The new cluster gets its topics.
	broker, err := testbed.StartFake()
	must(t, err)
	t.Cleanup(broker.Close)
	moved := deployOn(t, broker, d.flags...)
	moved.prefix, moved.group, moved.events = d.prefix, d.group, d.events
	moved.createTopic(d.events, 1, map[string]string{"retention.ms": "-1"})
	moved.createTopic(b.events, 3, map[string]string{"retention.ms": "-1"})
	moved.cli("topics", "apply", eventsTopics(d, b))

	// 2. The processors stop. These two records are never answered.
	d.stop(second)
	unstarted := d.newSubscriber("unstarted", nil)
	unstarted.write(nil)
	replaying.write(fields{"seek": fields{"id": "pending", "to": "earliest"}})
	last := d.produce(series("last", 1)...)

	// 3 and 4. The topics are copied, and the subscriptions exported.
	d.mirrorTo(moved, d.events, 1)
	d.mirrorTo(moved, b.events, 3)
	d.mirrorTo(moved, d.topic("keys"), 1)
	d.mirrorTo(moved, d.topic("notices"), 1)
	file := writeFile(t, "move.yaml", d.cli("subscriptions", "export", "--secrets", "--positions", keys))

	// 5 and 6. The processors start, and the export is applied.
	failing.Answer(testbed.Always(http.StatusOK))
	worn.Answer(testbed.Always(http.StatusOK))
	_, api := moved.startKeyed()
	outcome := moved.cli("subscriptions", "apply", file, keys)
	if strings.Count(outcome, "created  active") != 4 || strings.Count(outcome, "created  paused") != 3 || strings.Contains(outcome, "SECRET") {
		t.Fatalf("the outcome is:\n%s", outcome)
	}
	if again := moved.cli("subscriptions", "apply", file, keys); strings.Count(again, "unchanged") != 7 {
		t.Errorf("applying it again gives:\n%s", again)
	}
	awaitKeyAnswer(t, key, http.StatusOK, api)
	must(t, says(moved.cli("subscriptions", "show", "paused", "--print-secret", keys), testSecret))

	// 7. The producers start.
	after := moved.produce(series("after", 2)...)
	moved.cli("subscriptions", "resume", paused.id, worn.id, notices.id, keys)
	owed := slices.Concat(early, late, last, after)
	for _, s := range []*subscriber{healthy, paused, failing, worn} {
		s.awaitAll(owed)
		if slices.Contains(s.acknowledged(), idsOf(ancient)[0]) {
			t.Errorf("%s has got an event from long before its start", s.id)
		}
	}
	replaying.awaitAll(slices.Concat(ancient, owed))
	unstarted.awaitAll(slices.Concat(last, after))
	await(t, func() error {
		var bodies strings.Builder
		for _, request := range notices.Requests() {
			bodies.Write(request.Body)
		}
		return says(bodies.String(), `"subject":"worn"`, "503")
	})
}

// awaitPositionsAtEnd waits until the checkpoints show that the subscription is owed nothing.
func (d *deployment) awaitPositionsAtEnd(id string) {
	d.t.Helper()
	await(d.t, func() error { return says(d.cli("subscriptions", "show", id, "--json"), `"lag":0,"partitions"`) })
}

func TestAnExportedPositionIsThatOfTheOldestRecordOwedOrElseOfTheExport(t *testing.T) {
	t.Parallel()
	d := deployOn(t, newBroker(t))
	d.partitions = 1
	d.createTopic(d.events, 1, map[string]string{"retention.ms": "-1"})
	p := d.start()
	served, paused := d.subscribe("served", fields{"seek": fields{"id": "old", "to": "earliest"}}), d.subscribe("paused", fields{"start_from": "earliest"})
	paused.awaitAll(d.produce(stampedAgo(3*time.Hour, series("acknowledged", 1))...))
	d.awaitPositionsAtEnd(paused.id)
	paused.update(fields{"paused": true}, state.Paused)
	owed := slices.Concat(d.produce(stampedAgo(time.Hour, series("first", 1))...), d.produce(stampedAgo(2*time.Hour, series("oldest", 1))...))
	served.awaitAll(owed)
	d.awaitPositionsAtEnd(served.id)
	d.stop(p)
	served.write(fields{"max_batch_size": 2}) // unanswered, with a seek that has been obeyed
	startOf := func(id string) time.Time {
		var exported struct {
			StartFrom time.Time `json:"start_from"`
		}
		must(t, json.Unmarshal([]byte(d.cli("subscriptions", "export", id, "--positions", "--json")), &exported))
		return exported.StartFrom
	}

	began := time.Now().Truncate(time.Millisecond)
	if got := startOf(served.id); got.Before(began) || got.After(time.Now()) {
		t.Errorf("one that is owed nothing starts from %s, and the export began at %s", got, began)
	}
	if got, want := startOf(paused.id), owed[1].Timestamp; got.UnixMilli() != want.UnixMilli() {
		t.Errorf("the paused one starts from %s, want %s", got, want)
	}

	producer := d.newClient(kgo.TransactionalID(d.prefix+"open"), kgo.TransactionTimeout(patience))
	must(t, producer.BeginTransaction())
	d.produceWith(producer, series("hidden", 1)...)
	must(t, says(d.gitRun(0, nil, "export", "--positions", "--secrets"), "a transaction is open on topic "+d.events))
	must(t, producer.EndTransaction(d.context(), kgo.TryAbort))
}

package integration

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

var stateTopics = []string{"subscriptions", "status", "checkpoints"}

func TestStartsOnEmptyStateTopics(t *testing.T) {
	d := deploy(t, 1)
	d.applyTopics()

	p := d.start()

	_, err := p.Get("/healthz")
	must(t, err)
	d.subscribe("first", nil).awaitOnce(d.produce(series("e", 2)...))
}

func TestStartsOnStateTopicsThatEndInATransactionMarker(t *testing.T) {
	d := deploy(t, 1)
	d.stop(d.start())
	s, aborted := d.newSubscriber("committed", nil), d.newSubscriber("aborted", nil)
	s.revision = d.transact(kgo.TryCommit, s.record())[0].Offset
	d.transact(kgo.TryAbort, aborted.record(),
		&kgo.Record{Topic: d.topic("status"), Key: []byte("junk"), Value: []byte("junk")},
		&kgo.Record{Topic: d.topic("checkpoints"), Key: []byte("junk"), Value: []byte("junk")})

	d.start()

	s.awaitOnce(d.produce(series("e", 2)...))
	if slices.Contains(idsOf(d.readAll(d.topic("status"))), aborted.id) {
		t.Error("an aborted subscription was answered")
	}
}

func TestStartsOnCompactedStateTopicsAndKeepsPositions(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	active, paused, deleted := d.subscribe("active", nil), d.subscribe("paused", nil), d.subscribe("deleted", nil)
	deleted.delete()
	paused.update(fields{"paused": true}, state.Paused)
	events := paused.produceUnseen("held")
	for _, name := range stateTopics {
		d.configure(d.topic(name), map[string]string{"min.compaction.lag.ms": "0", "min.cleanable.dirty.ratio": "0.0", "segment.ms": "1"})
	}

	// Kafka compacts only closed segments, and closes one only when more is written.
	for _, name := range stateTopics {
		topic := d.topic(name)
		d.follow(topic)
		await(t, func() error {
			active.update(nil, state.Active)
			paused.update(nil, state.Paused)
			events = append(events, d.produce(series(fmt.Sprint("round-", len(events)), 1)...)...)
			d.awaitNoLag()
			if d.broker.Fake != nil {
				d.broker.Fake.Compact()
			}
			return d.hasHoles(topic)
		})
	}
	d.stop(p)

	d.start()
	paused.write(fields{"paused": false})
	last := d.produce(series("last", 2)...)
	paused.awaitOnce(events, last)
	active.awaitOnce(events, last)
	must(t, deleted.hasHadRequests(0)())
}

// hasHoles returns an error until compaction has removed one of the topic's first few records.
func (d *deployment) hasHoles(topic string) error {
	client := d.newClient(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	defer client.Close()
	for i, record := range client.PollFetches(d.context()).Records() {
		if record.Offset != int64(i) {
			return nil
		}
	}
	return fmt.Errorf("%s is not compacted", topic)
}

func TestCheckpointRulesWhenTheGroupsOffsetsAreGone(t *testing.T) {
	d := deploy(t, 2)
	p := d.start()
	served, owed := d.subscribe("served", nil), d.subscribe("owed", nil)
	owed.Answer(testbed.Always(500))
	first := d.produce(d.spread(series("first", 6))...)
	served.awaitOnce(first)
	d.stop(p)

	await(t, func() error {
		deleted, err := d.admin.DeleteGroups(t.Context(), d.group)
		return errors.Join(err, deleted.Error())
	})
	second := d.produce(d.spread(series("second", 6))...)
	owed.Answer(testbed.Always(200))
	d.start()

	served.awaitOnce(first, second)
	owed.awaitOnce(first, second)
	d.awaitNoLag()
}

// resetOffset does what kafka-consumer-groups --reset-offsets does.
func (d *deployment) resetOffset(partition int32, to int64) {
	d.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(d.events, partition, to, -1)
	await(d.t, func() error { return d.admin.CommitAllOffsets(d.t.Context(), d.group, offsets) })
}

func TestOperatorsResetIsObeyed(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s, paused := d.subscribe("active", nil), d.newSubscriber("paused", fields{"paused": true})
	paused.update(nil, state.Paused)
	first := d.produce(series("first", 4)...)
	d.awaitNoLag()
	d.stop(p)

	d.resetOffset(0, 2)
	p = d.start()
	d.awaitLog(p, "reset")
	s.awaitRequests(6)
	d.awaitNoLag()
	d.stop(p)

	second := d.produce(series("second", 4)...)
	d.resetOffset(0, second[3].Offset)
	p = d.start()
	d.awaitNoLag()
	d.stop(p)

	// A reset is obeyed once, and moves only the active.
	d.start()
	last := d.produce(series("last", 1)...)
	s.awaitAll(last)
	if got, want := s.Acknowledged(), idsOf(slices.Concat(first, first[2:], second[3:], last)); !slices.Equal(got, want) {
		t.Errorf("acknowledged %v, want %v", got, want)
	}
	paused.write(fields{"paused": false})
	paused.awaitOnce(first, second, last)
}

func (s *subscriber) awaitGap(want state.Gap) {
	s.d.t.Helper()
	s.awaitStatus(fmt.Sprintf("the gap %+v", want), func(status state.Status) bool {
		return slices.Equal(status.Gaps, []state.Gap{want})
	})
}

func TestRetentionPassesAStalledSubscriber(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	failing, paused, healthy := d.subscribe("failing", nil), d.subscribe("paused", nil), d.subscribe("healthy", nil)
	first := d.produce(series("first", 2)...)
	d.awaitNoLag()
	failing.Answer(testbed.Always(500))
	paused.update(fields{"paused": true}, state.Paused)
	d.awaitStatusesApplied()
	removed, kept := d.produce(series("removed", 5)...), d.produce(series("kept", 3)...)
	healthy.awaitOnce(first, removed, kept)
	failing.awaitFailing()
	d.stop(p) // so that the failing one's batch is in no memory

	d.expire(kept[0].Offset)
	failing.Answer(testbed.Always(200))
	p = d.start()
	paused.write(fields{"paused": false})

	for _, s := range []*subscriber{failing, paused} {
		s.awaitOnce(first, kept)
		s.awaitGap(state.Gap{Topic: d.events, FirstOffset: removed[0].Offset, LastOffset: removed[4].Offset})
	}
	d.awaitNoLag()
	if gaps := healthy.awaitPhase(state.Active).Gaps; len(gaps) > 0 {
		t.Errorf("the healthy subscriber lost nothing, but has the gaps %v", gaps)
	}
	if d.metric(p, "eep_gaps_total") == 0 {
		t.Error("eep_gaps_total is 0")
	}
}

func TestRetentionPassesTheStoppedProcessor(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("all", nil)
	first := d.produce(series("first", 2)...)
	d.awaitNoLag()
	d.stop(p)
	removed, kept := d.produce(series("removed", 5)...), d.produce(series("kept", 3)...)

	d.expire(kept[0].Offset)
	d.start()

	s.awaitOnce(first, kept)
	s.awaitGap(state.Gap{Topic: d.events, FirstOffset: removed[0].Offset, LastOffset: removed[4].Offset})
}

// ownKafka reports whether a test that needs a broker to itself runs Apache Kafka, which takes a JDK and Maven.
func ownKafka(t *testing.T) bool {
	if !*onKafka {
		return false
	}
	_, noJava := exec.LookPath("java")
	_, noMaven := exec.LookPath("mvn")
	if err := errors.Join(noJava, noMaven); err != nil && os.Getenv("CI") == "" {
		t.Logf("this test uses the embedded broker: %v", err)
		return false
	}
	return true
}

// stoppableBroker returns a running broker, and how to take it down and bring it back with its data.
func stoppableBroker(t *testing.T) (broker *testbed.Broker, down, up func()) {
	t.Helper()
	if ownKafka(t) {
		cluster, err := testbed.StartCluster(t.Context(), 1, nil)
		must(t, err)
		t.Cleanup(cluster.Close)
		return cluster.Broker, func() { cluster.StopNode(0) }, func() { must(t, cluster.StartNode(t.Context(), 0)) }
	}
	addrs, err := testbed.FreeAddrs(1)
	must(t, err)
	opts := []kfake.Opt{kfake.Ports(int(netip.MustParseAddrPort(addrs[0]).Port())), kfake.DataDir(t.TempDir())}
	var running *testbed.Broker
	down = func() { running.Close() }
	up = func() {
		running, err = testbed.StartFake(opts...)
		must(t, err)
	}
	up()
	t.Cleanup(down)
	return running, down, up
}

func TestWaitsWhileKafkaIsDownAndGoesOnByItself(t *testing.T) {
	if !*onKafka { // starting Apache Kafka keeps a core busy
		t.Parallel()
	}
	broker, down, up := stoppableBroker(t)
	d := deployOn(t, broker)
	d.createEvents(2)
	running := d.start()
	s := d.subscribe("all", nil)
	first := d.produce(d.spread(series("first", 4))...)
	d.awaitNoLag()

	down()
	d.awaitMetric(running, 0, "eep_kafka_up")
	d.awaitLog(running, "kafka", broker.Addrs[0])
	starting := d.launch()
	d.awaitLog(starting, "kafka", broker.Addrs[0])
	// The first is watched for as long as a second one takes to try Kafka and report it.
	stopping := d.launch()
	awaitWhile(t, func() error {
		if _, err := starting.Get("/readyz"); err == nil {
			return errors.New("a processor is ready without Kafka")
		}
		_, err := starting.Get("/healthz")
		return err
	}, func() error { return logSays(stopping, "kafka", broker.Addrs[0]) })
	d.stop(stopping)
	up()

	must(t, starting.AwaitReady(t.Context(), patience))
	d.awaitMetric(running, 1, "eep_kafka_up")
	d.awaitShared(running, starting)
	late := d.subscribe("late", fields{"start_from": "earliest"})
	second := d.produce(d.spread(series("second", 4))...)
	s.awaitAtLeastOnce(first, second)
	late.awaitAtLeastOnce(first, second)
	d.awaitNoLag()
}

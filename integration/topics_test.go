package integration

import "testing"

func TestRunCreatesTheTopics(t *testing.T) {
	t.Parallel()
	d := deployOn(t, newBroker(t))
	d.partitions = 8

	// Both race to create them.
	a, b := d.launch(), d.launch()
	must(t, a.AwaitReady(t.Context(), patience))
	must(t, b.AwaitReady(t.Context(), patience))

	const week, month = "604800000", "2592000000"
	for name, settings := range map[string]map[string]string{
		"events":        {"retention.ms": week, "message.timestamp.type": "LogAppendTime"},
		"subscriptions": {"cleanup.policy": "compact", "min.compaction.lag.ms": week, "message.timestamp.type": "LogAppendTime"},
		"status":        {"cleanup.policy": "compact"},
		"checkpoints":   {"cleanup.policy": "compact"},
		"dead-letters":  {"retention.ms": month},
		"deliveries":    {"retention.ms": month},
	} {
		must(t, d.hasSettings(d.topic(name), settings))
	}
	d.awaitPartitions(d.events, 8)
	d.awaitPartitions(d.topic("subscriptions"), 1)
	d.awaitPartitions(d.topic("status"), 1)
	d.awaitShared(a, b)
}

func TestCreateTopicsFalseCreatesNothing(t *testing.T) {
	d := deploy(t, 1, "--create-topics=false")

	d.requireRefusal(nil, d.topic("subscriptions"), "topics apply")

	topics, err := d.admin.ListTopics(d.context())
	must(t, err)
	if topics.Has(d.topic("subscriptions")) {
		t.Error("a topic was created")
	}
	d.applyTopics()
	d.start()
}

func TestUnsafeStateTopicIsRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		topic      string
		partitions int32
		policy     string
		setting    string
	}{
		"not compacted":  {"subscriptions", 1, "delete", "cleanup.policy"},
		"deleted by age": {"checkpoints", 1, "compact,delete", "cleanup.policy"},
		"two partitions": {"status", 2, "compact", "partition"},
	} {
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 1)
			settings := map[string]string{"cleanup.policy": c.policy}
			d.createTopic(d.topic(c.topic), c.partitions, settings)

			d.requireRefusal(nil, d.topic(c.topic), c.setting)

			must(t, d.hasSettings(d.topic(c.topic), settings))
		})
	}
}

func TestOtherDifferencesAreWarnedOfAndLeft(t *testing.T) {
	d := deploy(t, 1)
	settings := map[string]string{"retention.ms": "3600000"}
	d.createTopic(d.topic("dead-letters"), 1, settings)

	d.awaitLog(d.start(), "warn", d.topic("dead-letters"), "retention.ms")

	must(t, d.hasSettings(d.topic("dead-letters"), settings))
}

func TestSecondGroupOrEventsTopicIsRefused(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("all", nil)
	other := d.topic("other")
	d.createTopic(other, 1, nil)

	d.requireRefusal([]string{"--group=" + d.group + "-second"}, d.group+"-second", "--topic-prefix")
	d.requireRefusal([]string{"--events-topic=" + other}, other, "topics adopt")

	s.awaitOnce(d.produce(series("e", 3)...))
}

func TestEventsTopicMadeAgainIsRefusedUntilAdopted(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("all", nil)
	old := d.produce(series("old", 5)...)
	d.awaitNoLag()
	d.stop(p)

	d.remakeEvents()
	// More than before, so that the stale position is within the new log and would skip its start.
	fresh := d.produce(series("fresh", 8)...)
	d.requireRefusal(nil, d.events, "topics adopt")

	d.awaitEmptyGroup()
	d.cli("topics", "adopt", "--group", d.group)
	d.start()
	s.awaitOnce(old, fresh)
	d.awaitNoLag()
}

func TestEventsTopicMadeAgainStopsARunningProcessor(t *testing.T) {
	d := deploy(t, 1)
	p := d.start()
	s := d.subscribe("all", nil)
	// These are acknowledged just before the topic is deleted, so an offset is still to be committed.
	old := d.produce(series("old", 5)...)
	s.awaitOnce(old)

	d.remakeEvents()
	fresh := d.produce(series("fresh", 8)...)

	d.requireFailure(p, d.events, "topics adopt")
	s.awaitOnce(old)
	d.awaitEmptyGroup()
	d.cli("topics", "adopt", "--group", d.group)
	d.start()
	s.awaitOnce(old, fresh)
}

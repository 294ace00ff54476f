package compat

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

func TestAnAddedTopicWaitsOutARollback(t *testing.T) {
	t.Parallel()
	const added, both = "orders", "--events-topic=orders," + eventsTopic
	d := deploy(t)
	_, err := kadm.NewClient(d.client).CreateTopic(bounded(t), partitions, 1, nil, added)
	must(t, err)
	produce := func(topic, id string) {
		record := eventRecord(1, loadType, id)
		record.Topic = topic
		d.produce(record)
	}
	startBoth := func() *processor {
		started, err := current.binary.StartProcessor(append(slices.Clip(processorFlags), "--brokers="+d.broker.Seeds(), both)...)
		must(t, err)
		p := &processor{Processor: started, version: current}
		d.adopt(p)
		return p
	}

	p := d.start(released)
	before := d.subscribe(released, "before", loadType, nil)
	d.stop(p)
	produce(added, "history")
	p = startBoth()
	after := d.subscribe(current, "after", loadType, nil)
	produce(added, "added")
	before.awaitAcknowledged("added")
	after.awaitAcknowledged("added")
	d.stop(p)

	// The first release serves the first topic, and rewrites a status without what it does not know.
	p = d.start(released)
	after.apply(released, fields{"max_batch_wait_ms": 5})
	produce(added, "owed")
	produce(eventsTopic, "first")
	before.awaitAcknowledged("first")
	after.awaitAcknowledged("first")
	d.stop(p)

	startBoth()
	for _, s := range []*subscriber{before, after} {
		s.awaitAcknowledged("owed")
		if got := s.Acknowledged(); !slices.Equal(got, []string{"added", "first", "owed"}) {
			t.Errorf("subscriber %s has %q", s.id, got)
		}
	}
}

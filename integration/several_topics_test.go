package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// otherEvents creates another events topic, and returns the deployment with that in place of its own,
// for the helpers that work on Kafka. The topic keeps its producers' timestamps.
func (d *deployment) otherEvents(partitions int32) *deployment {
	d.t.Helper()
	other := *d
	other.events, other.partitions = d.topic("b"), partitions
	other.createTopic(other.events, partitions, map[string]string{"retention.ms": "-1"})
	return &other
}

func eventsTopics(ds ...*deployment) string {
	names := make([]string, len(ds))
	for i, d := range ds {
		names[i] = d.events
	}
	return "--events-topic=" + strings.Join(names, ",")
}

// awaitExactly waits for the events, and demands that they came once each and alone.
func (s *subscriber) awaitExactly(events ...[]*kgo.Record) {
	s.d.t.Helper()
	want := slices.Concat(events...)
	if got := s.awaitAll(want); len(got) != len(want) {
		s.d.t.Fatalf("%s has acknowledged %q, want %q", s.id, got, idsOf(want))
	}
}

func backdated(records []*kgo.Record) []*kgo.Record {
	for _, record := range records {
		record.Timestamp = time.Now().Add(-time.Hour)
	}
	return records
}

func TestTwoTopicsAreServedAlikeAndNamed(t *testing.T) {
	d := deploy(t, 1, "--wrap-events=true", "--retry-schedule=10ms")
	b := d.otherEvents(2)
	p := d.start(eventsTopics(d, b))
	s := d.subscribe("all", deadLettering)
	plain := func(partition int32) []*kgo.Record {
		return []*kgo.Record{{Partition: partition, Value: []byte(`{"n":1}`)}}
	}
	requireIDs := func(want ...string) {
		t.Helper()
		await(t, func() error {
			if got := s.Acknowledged(); !slices.Equal(got, want) {
				return fmt.Errorf("acknowledged %q, want %q", got, want)
			}
			return nil
		})
	}

	d.produce(plain(0)...)
	requireIDs("0-0")
	b.exhaust(plain(1), s)
	d.cli("dead-letters", "redrive")
	requireIDs("0-0", b.events+"-1-0")

	metrics, err := p.Get("/metrics")
	must(t, err)
	must(t, says(metrics, fmt.Sprintf(`eep_head_lag_events{partition="0",topic=%q}`, d.events),
		fmt.Sprintf(`eep_head_lag_events{partition="1",topic=%q}`, b.events)))
	d.awaitNoLag()
	var shown struct {
		Partitions []struct{ Topic, Partition, Position any }
	}
	must(t, json.Unmarshal([]byte(d.cli("subscriptions", "show", "all", "--json")), &shown))
	if got, want := fmt.Sprint(shown.Partitions), fmt.Sprintf("[{%s 0 1} {%s 0 0} {%[2]s 1 1}]", d.events, b.events); got != want {
		t.Errorf("show has %s, want %s", got, want)
	}
	must(t, says(d.cli("subscriptions", "show", "all"), d.events, b.events))
	must(t, says(d.cli("subscriptions", "log", "all"), d.events, b.events))

	// An operator's reset moves only its own topic, and the order of the list changes nothing.
	d.stop(p)
	b.resetOffset(1, 0)
	d.start(eventsTopics(b, d))
	requireIDs("0-0", b.events+"-1-0", b.events+"-1-0")
	d.produce(plain(0)...)
	requireIDs("0-0", b.events+"-1-0", b.events+"-1-0", "0-1")
}

func TestATopicIsAddedByARollingRestart(t *testing.T) {
	d := deploy(t, 1)
	old := d.start()
	s, paused := d.subscribe("before", fields{"start_from": "earliest"}), d.newSubscriber("paused", fields{"paused": true})
	paused.update(nil, state.Paused)
	b := d.otherEvents(1)
	history := b.produce(backdated(series("history", 3))...)

	// The old member keeps the first topic's only partition, and so stays the registrar.
	d.start(eventsTopics(b, d))
	s.Answer(testbed.Always(http.StatusServiceUnavailable))
	added := b.produce(backdated(series("added", 2))...)
	s.awaitFailing()
	s.Answer(testbed.Always(http.StatusOK))
	s.awaitExactly(added)
	d.awaitLog(old, "warn", b.events, "--events-topic")
	d.awaitMetric(old, 1, "eep_partitions_owned")

	now := d.subscribe("now", nil)
	b.growEvents(2)
	b.client = b.newClient() // the old one knows one partition
	// These are in the new partition before it has an owner, and no timestamp helps to find them.
	grown := b.produce(backdated(b.spread(series("grown", 4)))...)
	s.awaitExactly(added, grown)
	now.awaitExactly(grown)

	d.stop(old)
	d.requireRefusal(nil, b.events, "left out", "topics adopt")
	first := d.produce(series("first", 2)...)
	paused.write(fields{"paused": false})
	paused.awaitExactly(added, grown, first)
	d.subscribe("later", fields{"start_from": "earliest"}).awaitExactly(history, added, grown, first)
	s.awaitExactly(added, grown, first)
	s.write(fields{"seek": fields{"id": "back", "to": "earliest"}})
	s.awaitAll(history)
}

func TestAdoptingOneTopicMovesNoPositionInTheOther(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, remade bool }{
		"the first is made again": {true, true}, "the first is left out": {true, false},
		"the added is made again": {false, true}, "the added is left out": {false, false},
	} {
		if testing.Short() && (c.remade || !c.first) {
			continue // The store's tests have every case.
		}
		t.Run(name, func(t *testing.T) {
			d := deploy(t, 1)
			kept, changed := d, d.otherEvents(1)
			topics := eventsTopics(kept, changed)
			if c.first {
				kept, changed = changed, kept
			}
			p := d.start(topics)
			s, paused := d.subscribe("active", nil), d.subscribe("paused", nil)
			before := slices.Concat(kept.produce(series("kept", 2)...), changed.produce(series("old", 2)...))
			s.awaitExactly(before)
			paused.awaitExactly(before)
			kept.awaitNoLag()
			paused.update(fields{"paused": true}, state.Paused)
			d.stop(p)

			owed := kept.produce(series("owed", 2)...)
			if c.remade {
				changed.remakeEvents()
				owed = append(owed, changed.produce(series("fresh", 3)...)...)
			} else {
				topics = eventsTopics(kept)
			}
			d.requireRefusal([]string{topics}, changed.events, "topics adopt")
			d.awaitEmptyGroup()
			if said := d.cli("topics", "adopt", "--group", d.group, topics); !strings.Contains(said, changed.events) || strings.Contains(said, kept.events) {
				t.Errorf("adopt says %q", said)
			}
			d.start(topics)
			s.awaitExactly(before, owed)
			paused.update(fields{"paused": false}, state.Active)
			paused.awaitExactly(before, owed)
		})
	}
}

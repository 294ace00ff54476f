package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// markedEvent keeps its own id under --wrap-events.
func markedEvent(id string) *kgo.Record {
	r := tracedEvent(id, tracedSource, 1)
	r.Headers = []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}}
	return r
}

func TestAnEventOfAnAddedTopicIsTracedAndRedelivered(t *testing.T) {
	for _, timestamps := range []string{"LogAppendTime", "CreateTime"} {
		t.Run(timestamps, func(t *testing.T) { traceAndRedeliverInAnAddedTopic(t, timestamps) })
	}
}

func traceAndRedeliverInAnAddedTopic(t *testing.T, timestamps string) {
	d := deploy(t, 1, "--wrap-events=true", "--retry-schedule=10ms")
	old := d.start()
	s, lettered, paused := d.subscribe("s", nil), d.subscribe("lettered", deadLettering), d.subscribe("paused", nil)
	paused.update(fields{"paused": true}, state.Paused)
	b := *d
	b.events = d.topic("b")
	b.createTopic(b.events, 1, map[string]string{"message.timestamp.type": timestamps})
	b.produce(markedEvent("history"))
	d.stop(old)
	addrs, err := testbed.FreeAddrs(1)
	must(t, err)
	d.start(eventsTopics(d, &b), "--api-listen="+addrs[0], "--api-keys="+writeFile(t, "keys.yaml", apiKeysFile))
	api := apiCaller{t: t, base: "http://" + addrs[0], key: adminKey}

	// The two topics have events at the same partition and offsets, and only the topic tells the plain records' ids apart.
	d.produce(markedEvent("first-0"))
	d.produce(markedEvent("first-1"))
	d.produce(&kgo.Record{Value: []byte(`{"of":"first"}`)})
	api.awaitVerdict("lettered", "0-2", manage.VerdictDelivered, "was delivered at")
	lettered.Answer(testbed.Always(http.StatusInternalServerError))
	b.produce(markedEvent("added"))
	b.produce(&kgo.Record{Value: []byte(`{"of":"added"}`)})
	plain := b.events + "-0-2"

	for id, offset := range map[string]int64{"added": 1, plain: 2} {
		got := api.awaitVerdict("s", id, manage.VerdictDelivered, "was delivered at")
		if got.Topic != b.events || *got.Offset != offset || len(got.Attempts) != 1 {
			t.Errorf("the trace of %s is %+v", id, got)
		}
		api.awaitVerdict("lettered", id, manage.VerdictDeadLettered, "500")
		api.awaitVerdict("paused", id, manage.VerdictOwed, "paused")
	}
	api.awaitVerdict("s", "history", manage.VerdictBeforeStart)
	api.awaitVerdict("lettered", "first-1", manage.VerdictDelivered)
	must(t, says(d.cli("events", "trace", "added"), b.events+" partition 0, offset 1", "dead_lettered", "owed", "delivered"))

	original := map[string]string{}
	for _, r := range s.awaitRequests(5) {
		original[r.EventIDs[0]] = string(r.Body)
	}
	api.send(http.StatusAccepted, "POST", "/eep/subscriptions/s/redeliver", fields{"event_ids": []string{"0-2", plain, "first-1", "added"}}.json())
	s.awaitAcknowledgedSince(5, "added", plain, "first-1", "0-2")
	for _, again := range s.Requests()[5:] {
		requireBody(t, again, original[again.EventIDs[0]])
	}
	api.awaitVerdict("s", plain, manage.VerdictDelivered, "2 times")

	lettered.Answer(testbed.Always(http.StatusOK))
	must(t, says(d.cli("subscriptions", "redeliver", "lettered", "added"), "delivered: HTTP 200"))
	api.awaitVerdict("lettered", "added", manage.VerdictDelivered, "dead letter")
	if left := api.get(http.StatusOK, "/eep/subscriptions/lettered/dead-letters?unresolved=true").raw; !strings.Contains(left, plain) || strings.Contains(left, `"event_id":"added"`) {
		t.Errorf("want only %s unresolved in %s", plain, left)
	}
}

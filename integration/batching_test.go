package integration

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const batchMediaType = "application/cloudevents-batch+json"

func requireHeader(t *testing.T, request testbed.Request, name, want string) {
	t.Helper()
	if got := request.Header.Get(name); got != want {
		t.Errorf("the header %s is %q, want %q", name, got, want)
	}
}

func requireBody(t *testing.T, request testbed.Request, want string) {
	t.Helper()
	if string(request.Body) != want {
		t.Errorf("the body is\n%s\nwant\n%s", request.Body, want)
	}
}

func batchBody(records []*kgo.Record) string {
	values := make([]string, len(records))
	for i, record := range records {
		values[i] = string(record.Value)
	}
	return "[" + strings.Join(values, ",") + "]"
}

func TestShortBatchLeavesAfterItsWaitWithTheBatchMediaType(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("batched", fields{"max_batch_size": 100, "max_batch_wait_ms": 1500})

	before := time.Now()
	events := d.produce(series("e", 1)...)

	request := s.awaitRequests(1)[0]
	requireHeader(t, request, "Content-Type", batchMediaType)
	requireBody(t, request, batchBody(events))
	// A record's timestamp is cut to the millisecond.
	if waited := request.Time.Sub(before); waited < 1499*time.Millisecond {
		t.Errorf("the batch left after %s, before its max_batch_wait_ms of 1500", waited)
	}
}

func TestFullBatchLeavesAndTheRestWaits(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("batched", fields{"max_batch_size": 5, "max_batch_wait_ms": 60000})

	events := d.produce(series("e", 12)...)

	requests := s.awaitRequests(2)
	requireBody(t, requests[0], batchBody(events[:5]))
	requireBody(t, requests[1], batchBody(events[5:10]))
	if requests[0].WebhookID() == requests[1].WebhookID() {
		t.Errorf("two batches share the webhook-id %s", requests[0].WebhookID())
	}
	d.awaitCommitted(10)
	must(t, s.hasHadRequests(2)())
}

func TestBatchKeepsToItsBytesAndItsPartition(t *testing.T) {
	d := deploy(t, 2)
	d.start()
	const limit = 2048
	s := d.subscribe("batched", fields{"max_batch_size": 100, "max_batch_wait_ms": 500, "max_batch_bytes": limit})

	events := d.spread(slices.Concat(paddedSeries("a", 20, 300), paddedSeries("large", 1, 3*limit), paddedSeries("b", 20, 300)))
	s.awaitOnce(d.produce(events...))

	partitionOf := map[string]int32{}
	for _, event := range events {
		partitionOf[string(event.Key)] = event.Partition
	}
	largest := 0
	for _, request := range s.Requests() {
		largest = max(largest, len(request.EventIDs))
		if len(request.Body) > limit && !slices.Equal(request.EventIDs, []string{"large-0"}) {
			t.Errorf("the batch %v has %d bytes", request.EventIDs, len(request.Body))
		}
		for _, id := range request.EventIDs {
			if partitionOf[id] != partitionOf[request.EventIDs[0]] {
				t.Errorf("the batch %v mixes partitions", request.EventIDs)
			}
		}
	}
	if largest < 2 {
		t.Error("no batch has more than one event")
	}
}

func TestUnbatchedBodyIsTheProducedBytes(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("single", fields{"headers": fields{"X-Tenant": "acme"}})

	const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	value := `{ "type":"a.b",  "id":"e-1", "source":"s", "eep_version":"0.1", "traceparent":"` + traceparent + `",
		"data":{"z":1.50, "a":"\u00e9<é>", "big":12345678901234567890} }`
	d.produce(&kgo.Record{Value: []byte(value)})

	request := s.awaitRequests(1)[0]
	requireBody(t, request, value)
	for name, want := range map[string]string{
		"Content-Type": "application/json", "webhook-id": "msg_e-1", "EEP-Version": "0.1",
		"EEP-Subscription-Id": "single", "X-Tenant": "acme", "traceparent": traceparent,
	} {
		requireHeader(t, request, name, want)
	}
	must(t, says(request.Header.Get("User-Agent"), "eep-stream"))
}

func TestSmallerBatchBytesCureA413(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=1h")
	d.start()
	s := d.subscribe("batched", fields{"max_batch_size": 10, "max_batch_wait_ms": 60000})
	s.Answer(func(r testbed.Request) testbed.Reply {
		if len(r.Body) > 2048 {
			return testbed.Reply{Status: 413}
		}
		return testbed.Reply{}
	})
	events := d.produce(paddedSeries("e", 10, 500)...)
	must(t, says(s.awaitFailing().LastError, "413"))

	s.write(fields{"max_batch_bytes": 2048, "max_batch_wait_ms": 20})

	s.awaitOnce(events)
	s.awaitHealthy()
}

func TestWindowOfBatchesInFlight(t *testing.T) {
	d := deploy(t, 1)
	d.start()
	s := d.subscribe("wide", fields{"max_in_flight_per_partition": 4})
	release := make(chan struct{})
	s.Answer(func(r testbed.Request) testbed.Reply {
		if bytes.Contains(r.Body, []byte(`"e-0"`)) {
			return testbed.Reply{Hold: release}
		}
		return testbed.Reply{}
	})
	events := d.produce(series("e", 20)...)

	// The window counts from the oldest open batch, however many later ones are acknowledged.
	s.awaitAll(events[1:4])
	s.awaitRequests(4)
	d.awaitCommitted(0)
	d.holdsAcrossACommit(s.hasHadRequests(4))
	must(t, d.committedIs(0, 0))

	close(release)
	s.awaitAll(events)
	d.awaitNoLag()
	must(t, s.hasHadRequests(20)())
}

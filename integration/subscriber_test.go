package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

const testSecret = "whsec_dGhlLXNlY3JldC1vZi10aGUtaW50ZWdyYXRpb24tdGVzdHM="

// fields is a JSON object, spelt out so that the tests hold the documented names and not the Go types.
type fields map[string]any

func (f fields) with(more fields) fields {
	merged := fields{}
	maps.Copy(merged, f)
	maps.Copy(merged, more)
	return merged
}

func (f fields) json() []byte {
	encoded, err := json.Marshal(f)
	if err != nil {
		panic(err)
	}
	return encoded
}

// batchesOf makes a subscription take batches that do not wait long.
func batchesOf(size int) fields { return fields{"max_batch_size": size, "max_batch_wait_ms": 20} }

// where is a filter of one condition.
func where(path, op string, value any) fields {
	return fields{"match": "all", "conditions": []fields{{"path": path, "op": op, "value": value}}}
}

// subscriber is a subscription together with the endpoint that it points at.
type subscriber struct {
	*testbed.Receiver
	d        *deployment
	id       string
	fields   fields
	revision int64 // of the last record written
}

func (d *deployment) newReceiver() *testbed.Receiver {
	receiver := testbed.NewReceiver()
	d.t.Cleanup(receiver.Close)
	return receiver
}

// newSubscriber writes nothing yet. Unless the fields say otherwise, it selects every event.
func (d *deployment) newSubscriber(id string, f fields) *subscriber {
	return d.subscriberAt(d.newReceiver(), id, f)
}

// subscriberAt is newSubscriber for one of many that share an endpoint.
func (d *deployment) subscriberAt(receiver *testbed.Receiver, id string, f fields) *subscriber {
	base := fields{"event_types": []string{"*"}, "delivery_url": receiver.URL + "/hook", "delivery_secret": testSecret}
	return &subscriber{Receiver: receiver, d: d, id: id, fields: base.with(f)}
}

// subscribe writes a subscription with an endpoint of its own, and waits until it is active.
func (d *deployment) subscribe(id string, f fields) *subscriber {
	d.t.Helper()
	s := d.newSubscriber(id, f)
	s.update(nil, state.Active)
	return s
}

// writeAll writes the subscriptions, each with the changes, in one go.
func (d *deployment) writeAll(subscribers []*subscriber, changes fields) {
	d.t.Helper()
	records := make([]*kgo.Record, len(subscribers))
	for i, s := range subscribers {
		s.fields = s.fields.with(changes)
		records[i] = s.record()
	}
	for i, record := range d.produce(records...) {
		subscribers[i].revision = record.Offset
	}
}

func (s *subscriber) record() *kgo.Record {
	return &kgo.Record{Topic: s.d.topic("subscriptions"), Key: []byte(s.id), Value: s.fields.json()}
}

// write stores the subscription with the changes, of which a nil one removes its field.
func (s *subscriber) write(changes fields) {
	s.d.t.Helper()
	s.fields = s.fields.with(changes)
	maps.DeleteFunc(s.fields, func(_ string, value any) bool { return value == nil })
	s.revision = s.d.produce(s.record())[0].Offset
}

// update writes the changes and waits for the answer. A lone processor answers only what it has read,
// so from then on it sends no new event by the old record.
func (s *subscriber) update(changes fields, want state.Phase) state.Status {
	s.d.t.Helper()
	s.write(changes)
	return s.awaitPhase(want)
}

// endLeaseIn renews the subscription for the shortest lease, five minutes, with a record that is back-dated to end it soon.
func (s *subscriber) endLeaseIn(left time.Duration) (end time.Time) {
	s.d.t.Helper()
	s.d.configure(s.d.topic("subscriptions"), map[string]string{"message.timestamp.type": "CreateTime"})
	end = time.Now().Add(left).Truncate(time.Second)
	s.fields = s.fields.with(fields{"lease_seconds": 300})
	record := s.record()
	record.Timestamp = end.Add(-300 * time.Second)
	s.revision = s.d.produce(record)[0].Offset
	return end
}

func (s *subscriber) delete() {
	s.d.t.Helper()
	s.d.produce(&kgo.Record{Topic: s.d.topic("subscriptions"), Key: []byte(s.id)})
}

// awaitStatus waits until the newest status answers the last record written and satisfies the condition.
func (s *subscriber) awaitStatus(wanted string, holds func(state.Status) bool) (status state.Status) {
	s.d.t.Helper()
	statuses := s.d.follow(s.d.topic("status"))
	await(s.d.t, func() error {
		record := statuses.last(s.id)
		if record == nil || record.Value == nil {
			return fmt.Errorf("%s has no status, want %s", s.id, wanted)
		}
		status = state.Status{}
		must(s.d.t, json.Unmarshal(record.Value, &status))
		if status.Revision != s.revision || !holds(status) {
			return fmt.Errorf("want %s at revision %d, but the status is %s", wanted, s.revision, record.Value)
		}
		return nil
	})
	return status
}

func (s *subscriber) awaitPhase(want state.Phase) state.Status {
	s.d.t.Helper()
	return s.awaitStatus(string(want), func(status state.Status) bool { return status.Status == want })
}

func (s *subscriber) awaitTombstone() {
	s.d.t.Helper()
	await(s.d.t, func() error {
		if record := s.d.follow(s.d.topic("status")).last(s.id); record == nil || record.Value != nil {
			return fmt.Errorf("the status of %s has no tombstone", s.id)
		}
		return nil
	})
}

// awaitFailing waits until a failed attempt shows in the status, and so is in a checkpoint.
func (s *subscriber) awaitFailing() state.Status {
	s.d.t.Helper()
	return s.awaitStatus("a last_error", func(status state.Status) bool { return status.LastError != "" })
}

// awaitHealthy waits for an active status with no trace of a failure.
func (s *subscriber) awaitHealthy() {
	s.d.t.Helper()
	s.awaitStatus("no failure", func(status state.Status) bool {
		return status.Status == state.Active && status.FailureCount == 0 && status.LastError == "" &&
			status.FailingSince.IsZero() && status.NextAttemptAt.IsZero()
	})
}

// awaitRequests waits until n attempts have come, answered or not, and returns all.
func (s *subscriber) awaitRequests(n int) (requests []testbed.Request) {
	s.d.t.Helper()
	await(s.d.t, func() error {
		if requests = s.Requests(); len(requests) < n {
			return fmt.Errorf("%s has had %d requests, want %d", s.id, len(requests), n)
		}
		return nil
	})
	return requests
}

// hasHadRequests returns a check that just n attempts have come.
func (s *subscriber) hasHadRequests(n int) func() error {
	return func() error {
		if got := len(s.Requests()); got != n {
			return fmt.Errorf("%s has had %d requests, want %d", s.id, got, n)
		}
		return nil
	}
}

// acknowledged is Receiver.Acknowledged for this subscription alone.
func (s *subscriber) acknowledged() (ids []string) {
	for _, request := range s.Requests() {
		if request.Acknowledged() && request.Subscription() == s.id {
			ids = append(ids, request.EventIDs...)
		}
	}
	return ids
}

// awaitOnce waits for the events, and demands that they came once each, in order per partition, and alone.
func (s *subscriber) awaitOnce(events ...[]*kgo.Record) {
	s.d.t.Helper()
	want := slices.Concat(events...)
	s.requireOrder(want, s.awaitAll(want))
}

// awaitAtLeastOnce is awaitOnce after a crash or a cut, when repeats are allowed.
func (s *subscriber) awaitAtLeastOnce(events ...[]*kgo.Record) {
	s.d.t.Helper()
	want := slices.Concat(events...)
	s.requireOrder(want, withoutRepeats(s.awaitAll(want)))
}

func (s *subscriber) awaitAll(want []*kgo.Record) (got []string) {
	s.d.t.Helper()
	await(s.d.t, func() error {
		got = s.acknowledged()
		return allAmong(want, got)
	})
	return got
}

func (s *subscriber) requireOrder(want []*kgo.Record, got []string) {
	s.d.t.Helper()
	if err := inPartitionOrder(want, got); err != nil {
		s.d.t.Fatalf("%s: %v", s.id, err)
	}
}

// withoutRepeats keeps the first delivery of each event.
func withoutRepeats(ids []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(ids, func(id string) bool {
		repeat := seen[id]
		seen[id] = true
		return repeat
	})
}

func allAmong(want []*kgo.Record, got []string) error {
	arrived := map[string]bool{}
	for _, id := range got {
		arrived[id] = true
	}
	missing := slices.DeleteFunc(idsOf(want), func(id string) bool { return arrived[id] })
	if len(missing) > 0 {
		return fmt.Errorf("%d of %d events are not acknowledged, first %q", len(missing), len(want), missing[:min(5, len(missing))])
	}
	return nil
}

// inPartitionOrder returns an error unless got is the wanted events, with each partition's in their given order.
func inPartitionOrder(want []*kgo.Record, got []string) error {
	partitionOf := map[string]int32{}
	due := map[int32][]string{}
	for _, record := range want {
		partitionOf[string(record.Key)] = record.Partition
		due[record.Partition] = append(due[record.Partition], string(record.Key))
	}
	for i, id := range got {
		partition, wanted := partitionOf[id]
		switch {
		case !wanted:
			return fmt.Errorf("event %q came, and should not have", id)
		case len(due[partition]) > 0 && due[partition][0] == id:
			due[partition] = due[partition][1:]
		case slices.Contains(got[:i], id):
			return fmt.Errorf("event %q of partition %d came again", id, partition)
		default:
			return fmt.Errorf("event %q of partition %d came before %q", id, partition, due[partition][0])
		}
	}
	return allAmong(want, got)
}

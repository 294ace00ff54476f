package integration

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

type loggedAttempt struct {
	SubscriptionID string    `json:"subscription_id"`
	WebhookID      string    `json:"webhook_id"`
	EventIDs       []string  `json:"event_ids"`
	Topic          string    `json:"topic"`
	Partition      int32     `json:"partition"`
	FirstOffset    int64     `json:"first_offset"`
	LastOffset     int64     `json:"last_offset"`
	Attempt        int       `json:"attempt"`
	Timestamp      time.Time `json:"timestamp"`
	StatusCode     int       `json:"status_code"`
	Error          string    `json:"error"`
	DurationMS     *float64  `json:"duration_ms"`
	Outcome        string    `json:"outcome"`
}

// attempts reads the delivery log.
func (d *deployment) attempts() (attempts []loggedAttempt) {
	d.t.Helper()
	for _, record := range d.readAll(d.topic("deliveries")) {
		var attempt loggedAttempt
		must(d.t, json.Unmarshal(record.Value, &attempt))
		if string(record.Key) != attempt.SubscriptionID {
			d.t.Fatalf("an attempt for %s is logged under the key %q", attempt.SubscriptionID, record.Key)
		}
		attempts = append(attempts, attempt)
	}
	return attempts
}

func TestDeliveryLog(t *testing.T) {
	t.Parallel()
	for setting, outcomes := range map[string][]string{
		"all":      {"failed", "undeliverable", "failed", "delivered"},
		"failures": {"failed", "undeliverable", "failed"},
		"off":      {},
	} {
		t.Run(setting, func(t *testing.T) {
			d := deploy(t, 2, "--retry-schedule=100ms", "--delivery-log="+setting)
			p := d.start()
			s := d.subscribe("logged", fullBatchesOf(2).with(fields{"filter": where("data.n", "ne", 0)}))
			failure := testbed.Reply{Status: 500}
			s.Answer(inTurn(failure, failure, failure, testbed.Reply{}))
			events := series("e", 3)
			for _, event := range events {
				event.Partition = 1
			}
			before := time.Now().Truncate(time.Second)

			s.awaitOnce(d.produce(events...)[1:])
			// A stopping processor gives the log less than a second, and drops the rest.
			d.awaitRecords(d.topic("deliveries"), len(outcomes))
			d.stop(p)

			attempts := d.attempts()
			if len(attempts) != len(outcomes) {
				t.Fatalf("the log has %+v, want the outcomes %v", attempts, outcomes)
			}
			for i, got := range attempts {
				request := s.Requests()[i]
				want := loggedAttempt{
					SubscriptionID: "logged", WebhookID: request.WebhookID(), EventIDs: []string{"e-1", "e-2"},
					Topic: d.events, Partition: 1, FirstOffset: 1, LastOffset: 2, Attempt: i + 1,
					StatusCode: request.Status, Outcome: outcomes[i], Timestamp: got.Timestamp, DurationMS: got.DurationMS,
				}
				if !reflect.DeepEqual(got, want) || got.DurationMS == nil || got.Timestamp.Before(before) {
					t.Errorf("the log has\n%+v, want\n%+v with a time and a duration", got, want)
				}
			}
		})
	}
}

func TestExhaustedBatchIsDeadLetteredAndCountsTowardsAPause(t *testing.T) {
	d := deploy(t, 1, "--retry-schedule=100ms", "--pause-after-failures=2")
	d.start()
	s := d.subscribe("lossy", fullBatchesOf(2).with(fields{"on_exhausted": "dead_letter"}))
	s.Answer(testbed.Always(500))

	events := d.produce(series("e", 6)...)

	if status := s.awaitPhase(state.Paused); status.Reason != state.ReasonFailures || status.FailureCount != 2 {
		t.Errorf("paused for %q with failure_count %d, want failures and 2", status.Reason, status.FailureCount)
	}
	d.awaitNoLag()
	letters := d.readAll(d.topic("dead-letters"))
	if len(letters) != 4 {
		t.Fatalf("the dead letters are %v, want the first two batches", idsOf(letters))
	}
	for i, letter := range letters {
		d.requireLetterOf(letter, events[i])
		if code, id := headerOf(letter, "eep-code"), headerOf(letter, "eep-subscription"); code != "delivery_exhausted" || id != "lossy" {
			t.Errorf("letter %d has eep-code %q and eep-subscription %q", i, code, id)
		}
	}

	s.Answer(testbed.Always(200))
	s.write(nil)
	s.awaitOnce(events[4:])
}

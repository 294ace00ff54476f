package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

func subscriptionID(number int) string { return "subscriber-" + strconv.Itoa(number) }

// subscription is the standard one for a tenant. Each version has another filter that selects the same traffic.
func (s *stage) subscription(number, version int) *state.Subscription {
	statuses := `"` + selectedStatuses[0] + `","` + selectedStatuses[1] + `"`
	if version > 0 {
		statuses += fmt.Sprintf(`,"step-%d"`, version)
	}
	conditions := []filter.Condition{{Path: "data.status", Op: "in", Value: []byte("[" + statuses + "]")}}
	if s.tenants > 1 && number >= 0 {
		conditions = append(conditions, filter.Condition{Path: "data.tenant", Op: "eq", Value: []byte(strconv.Quote(tenantName(number)))})
	}
	subscription := &state.Subscription{
		Selection:               filter.Selection{EventTypes: []string{typePrefix + "*"}, Filter: &filter.Filter{Match: "all", Conditions: conditions}},
		DeliveryURL:             s.receiver.url(max(number, 0)) + subscriberPath + strconv.Itoa(number),
		DeliverySecret:          s.secret(),
		MaxBatchSize:            s.batch,
		MaxInFlightPerPartition: s.inFlight,
		MaxRequestsPerSecond:    s.requestRate,
	}
	if number < 0 {
		subscription.DeliveryURL = s.receiver.url(0) + hangingPath + strconv.Itoa(-number)
		if s.hangingInFlight > 0 {
			subscription.MaxBatchSize, subscription.MaxInFlightPerPartition = 1, s.hangingInFlight
		}
	}
	if s.unverified {
		subscription.VerifyIntent = new(false)
	}
	if s.trimmed {
		subscription.Fields = s.trial.corpus.fields
	}
	if s.eager {
		subscription.MaxBatchWaitMS = new(0)
	}
	if s.shape == firstStart {
		subscription.StartFrom = state.Earliest
	}
	return subscription
}

// write sends the record of a subscription, or with nil its deletion. Only Flush waits for it.
func (s *stage) write(ctx context.Context, number int, subscription *state.Subscription) {
	s.writeDated(ctx, number, subscription, time.Now())
}

// writeDated is write with the record's time, which counts only if the topic keeps the producer's.
func (s *stage) writeDated(ctx context.Context, number int, subscription *state.Subscription, date time.Time) {
	record := &kgo.Record{Topic: s.names.Subscriptions, Key: []byte(subscriptionID(number)), Timestamp: date}
	if subscription != nil {
		var err error
		if record.Value, err = json.Marshal(subscription); err != nil {
			s.abort(err)
			return
		}
		if s.sealed {
			record.Value = s.sealKeys.Seal(subscriptionID(number), record.Value)
		}
	}
	s.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
		if err != nil {
			s.abort(fmt.Errorf("writing a subscription: %w", err))
		}
	})
}

// subscribe writes every subscription of the trial. Those that hang have negative numbers, and select all tenants.
func (s *stage) subscribe(ctx context.Context, version int) error {
	for number := -s.hanging; number < s.subscribers(); number++ {
		s.write(ctx, number, s.subscription(number, version))
	}
	return s.client.Flush(ctx)
}

func (s *stage) awaitActive(ctx context.Context, first, end int) error {
	return s.awaitPhase(ctx, state.Active, first, end)
}

// awaitPhase reads the status topic until the subscriptions from first up to end have all been in that phase.
func (s *stage) awaitPhase(ctx context.Context, phase state.Phase, first, end int) error {
	client, err := s.broker.Client(kgo.ConsumeTopics(s.names.Status), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	waiting := make(map[string]bool, end-first)
	for number := first; number < end; number++ {
		waiting[subscriptionID(number)] = true
	}
	reached := []byte(`"status":"` + phase + `"`)
	for len(waiting) > 0 {
		poll, cancel := context.WithTimeout(ctx, stallLimit)
		fetches := client.PollFetches(poll)
		cancel()
		if err := fetches.Err(); err != nil {
			return shortfall{fmt.Errorf("waiting for %d subscriptions to become %s: %w", len(waiting), phase, err)}
		}
		for record := range fetches.RecordsAll() {
			// Parsing 100,000 records would take CPU from the processor whose loading is being timed.
			if bytes.Contains(record.Value, reached) {
				delete(waiting, string(record.Key))
			} else if bytes.Contains(record.Value, []byte(`"status":"rejected"`)) {
				return fmt.Errorf("a subscription was rejected: %s", record.Value)
			}
		}
	}
	return nil
}

// churn changes subscriptions at the trial's rate until stop is closed: of five changes, three update a filter,
// one creates and one deletes. Any subscription may be updated; those with traffic are never deleted.
// It returns the number of the last one created.
func (s *stage) churn(ctx context.Context, stop <-chan struct{}) int {
	random := rand.New(rand.NewPCG(3, 3))
	existing := make([]int, s.subscribers())
	for i := range existing {
		existing[i] = i
	}
	newest, started := len(existing)-1, time.Now()
	for change := 1; ; change++ {
		// Going by the clock, not by a ticker, makes up for the changes that a busy machine delayed.
		select {
		case <-stop:
			return newest
		case <-time.After(time.Until(started.Add(time.Duration(change) * time.Second / time.Duration(s.changes)))):
		}
		switch change % 5 {
		case 1:
			newest++
			existing = append(existing, newest)
			s.write(ctx, newest, s.subscription(newest, 0))
		case 3:
			i, last := s.tenants+random.IntN(len(existing)-s.tenants), len(existing)-1
			if existing[i] != newest {
				s.write(ctx, existing[i], nil)
				existing[i], existing = existing[last], existing[:last]
			}
		default:
			number := existing[random.IntN(len(existing))]
			s.write(ctx, number, s.subscription(number, change))
		}
	}
}

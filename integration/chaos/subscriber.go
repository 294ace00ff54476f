package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// subscriber is a subscription and its endpoint.
type subscriber struct {
	*testbed.Receiver
	id        string
	batchSize int
	tenants   []int // nil for all
	steady    bool  // its endpoint never misbehaves
}

func newSubscribers() []*subscriber {
	subscribers := []*subscriber{
		{id: "steady", batchSize: 50, steady: true},
		{id: "everything", batchSize: 100},
		{id: "half", batchSize: 10, tenants: []int{0, 2, 4, 6}},
		{id: "tenant-1", batchSize: 5, tenants: []int{1}},
		{id: "unbatched", batchSize: 1, tenants: []int{3}},
	}
	for _, sub := range subscribers {
		sub.Receiver = testbed.NewReceiver()
	}
	return subscribers
}

func (s *subscriber) selects(event int) bool {
	return s.tenants == nil || slices.Contains(s.tenants, event%tenants)
}

func (s *subscriber) write(ctx context.Context, client *kgo.Client, paused bool) error {
	subscription := state.Subscription{
		Selection:   filter.Selection{EventTypes: []string{"com.example.*"}},
		DeliveryURL: s.URL, DeliverySecret: "the-secret-of-the-chaos-run",
		MaxBatchSize: s.batchSize, MaxBatchWaitMS: new(200), Paused: paused,
	}
	if s.tenants != nil {
		subscription.Filter = &filter.Filter{Match: "any"}
		for _, tenant := range s.tenants {
			condition := filter.Condition{Path: "data.tenant", Op: "eq", Value: json.RawMessage(strconv.Itoa(tenant))}
			subscription.Filter.Conditions = append(subscription.Filter.Conditions, condition)
		}
	}
	value, err := json.Marshal(subscription)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		err = client.ProduceSync(ctx, &kgo.Record{Topic: "eep.subscriptions", Key: []byte(s.id), Value: value}).FirstErr()
	}
	if err != nil {
		return fmt.Errorf("writing subscription %s: %w", s.id, err)
	}
	return nil
}

// misbehave takes the endpoint through spells of health and of failure, and leaves it healthy.
func (s *subscriber) misbehave(ctx context.Context, dice *rand.Rand) {
	flaky := func(testbed.Request) testbed.Reply {
		if rand.IntN(3) == 0 {
			return testbed.Reply{Status: http.StatusBadGateway}
		}
		return testbed.Reply{}
	}
	slow := func(testbed.Request) testbed.Reply { return testbed.Reply{Delay: rand.N(4 * time.Second)} }
	ailments := []testbed.Script{testbed.Always(http.StatusInternalServerError), testbed.Hang, flaky, slow}
	for !s.steady && ctx.Err() == nil {
		pause(ctx, between(dice, 5*time.Second, 20*time.Second))
		s.Answer(ailments[dice.IntN(len(ailments))])
		pause(ctx, between(dice, time.Second, 15*time.Second))
		if dice.IntN(2) == 0 {
			s.DropConnections()
		}
		s.Answer(testbed.Always(http.StatusOK))
	}
}

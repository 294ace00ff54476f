package state_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

func ExamplePutSubscription() {
	broker := kfake.MustCluster(kfake.SeedTopics(1, "eep.subscriptions")) // stands in for your Kafka
	defer broker.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	revision, err := state.PutSubscription(context.Background(), client, "eep.subscriptions", &state.Subscription{
		ID:             "orders",
		Selection:      filter.Selection{EventTypes: []string{"com.example.order.*"}},
		DeliveryURL:    "https://example.com/hook",
		DeliverySecret: state.NewSecret(),
	})
	fmt.Println(revision, err)
	// Output: 0 <nil>
}

func TestTheClientWritesOnlyWhatAProcessorCanRead(t *testing.T) {
	const topic = "subscriptions"
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	defer broker.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.ConsumeTopics(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	good := state.Subscription{
		ID: "orders", Selection: filter.Selection{EventTypes: []string{"*"}},
		DeliveryURL: "https://example.com/?a&b", DeliverySecret: state.NewSecret(),
	}
	for name, spoil := range map[string]func(*state.Subscription){
		"no id":     func(s *state.Subscription) { s.ID = "" },
		"no secret": func(s *state.Subscription) { s.DeliverySecret = "" },
		"no JSON":   func(s *state.Subscription) { s.GateProofs = []byte("bare") },
	} {
		bad := good
		spoil(&bad)
		if _, err := state.PutSubscription(t.Context(), client, topic, &bad); !errors.As(err, new(*state.Problem)) {
			t.Errorf("%s: the error is %v, want a *Problem", name, err)
		}
	}

	revision, err := state.PutSubscription(t.Context(), client, topic, &good)
	if err = errors.Join(err, state.DeleteSubscription(t.Context(), client, topic, good.ID)); err != nil || revision != 0 {
		t.Fatalf("revision %d, error %v", revision, err)
	}

	var records []*kgo.Record
	for len(records) < 2 {
		records = append(records, client.PollFetches(t.Context()).Records()...)
	}
	if read, err := state.ParseSubscription(string(records[0].Key), records[0].Value); err != nil || read.DeliveryURL != good.DeliveryURL {
		t.Errorf("the record reads as %+v, %v", read, err)
	}
	if string(records[1].Key) != good.ID || records[1].Value != nil {
		t.Errorf("the deletion is %q: %q", records[1].Key, records[1].Value)
	}
}

package main

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyTheBenchmarksClientsGoAroundTheProxy(t *testing.T) {
	const roundTrip = 20 * time.Millisecond
	broker, p, err := startDistantBroker(t.Context(), false, roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	defer p.close()
	defer broker.Close()

	own, err := broker.Client()
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	if _, err := kadm.NewClient(own).CreateTopic(t.Context(), 1, 1, nil, "events"); err != nil {
		t.Fatal(err)
	}
	if connections, requests := p.counts(); connections+requests > 0 {
		t.Errorf("the benchmark's own client counts as %d connections and %d requests", connections, requests)
	}

	// Even a client that is given the broker's real address is sent to the proxy.
	other, err := kgo.NewClient(kgo.SeedBrokers(p.broker))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	if err := other.ProduceSync(t.Context(), &kgo.Record{Topic: "events"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if connections, requests := p.counts(); connections == 0 || requests == 0 {
		t.Errorf("a producer counts as %d connections and %d requests", connections, requests)
	}
	started := time.Now()
	if _, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), other.Broker(0)); err != nil {
		t.Fatal(err)
	}
	if took := time.Since(started); took < roundTrip {
		t.Errorf("a request took %s, less than the round trip of %s", took, roundTrip)
	}
}

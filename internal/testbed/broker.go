// Package testbed runs what the integration tests, the chaos run and the benchmarks need:
// brokers, the built binary and receivers. Everything it starts listens on loopback.
// It does not import testing, so ordinary programs can use it.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// MinSessionTimeout is the shortest session timeout that every broker accepts: Kafka's default limit.
const MinSessionTimeout = 6 * time.Second

// Broker is a running Kafka, embedded or real.
type Broker struct {
	Addrs []string
	// Name says what runs and where it came from, for reports.
	Name string
	// Fake is nil for Apache Kafka.
	Fake *kfake.Cluster
	// ClientOptions are what Client needs to get in, if the broker is secured.
	ClientOptions []kgo.Opt

	close func()
}

// StartFake starts one embedded broker in this process.
func StartFake(opts ...kfake.Opt) (*Broker, error) {
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded broker: %w", err)
	}
	return &Broker{Addrs: cluster.ListenAddrs(), Name: "the embedded broker", Fake: cluster, close: cluster.Close}, nil
}

// StartKafka returns Apache Kafka: the one at EEP_TEST_BROKERS, else a container (where Docker runs,
// in a build with the tag "containers"), else one node run from its jars. EEP_TEST_KAFKA_VERSION chooses
// the jars of that release, and rules out the other two.
func StartKafka(ctx context.Context) (*Broker, error) {
	if os.Getenv(versionVariable) != "" {
		if os.Getenv("EEP_TEST_BROKERS") != "" {
			return nil, fmt.Errorf("both EEP_TEST_BROKERS and %s choose a Kafka: unset one", versionVariable)
		}
		cluster, err := StartCluster(ctx, 1, nil)
		if err != nil {
			return nil, err
		}
		return cluster.Broker, nil
	}
	if addrs := os.Getenv("EEP_TEST_BROKERS"); addrs != "" {
		broker := &Broker{Addrs: strings.Split(addrs, ","), Name: "Kafka at EEP_TEST_BROKERS", close: func() {}}
		if err := Await(ctx, 30*time.Second, func() error { return broker.ping(ctx) }); err != nil {
			return nil, fmt.Errorf("reaching EEP_TEST_BROKERS=%s: %w", addrs, err)
		}
		return broker, nil
	}
	broker, containerErr := startContainer(ctx)
	if containerErr == nil {
		return broker, nil
	}
	cluster, jarsErr := StartCluster(ctx, 1, nil)
	if jarsErr != nil {
		return nil, fmt.Errorf("no Apache Kafka: set EEP_TEST_BROKERS, start Docker, or install JDK 17+ and Maven:\n%w",
			errors.Join(containerErr, jarsErr))
	}
	return cluster.Broker, nil
}

// Seeds is the value for --brokers.
func (b *Broker) Seeds() string { return strings.Join(b.Addrs, ",") }

// Client connects to the broker. The caller closes it.
func (b *Broker) Client(opts ...kgo.Opt) (*kgo.Client, error) {
	base := []kgo.Opt{kgo.SeedBrokers(b.Addrs...), kgo.MetadataMinAge(100 * time.Millisecond)}
	client, err := kgo.NewClient(slices.Concat(base, b.ClientOptions, opts)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", b.Name, err)
	}
	return client, nil
}

// Close stops the broker, if this package started it, and removes its data.
func (b *Broker) Close() { b.close() }

func (b *Broker) ping(ctx context.Context) error {
	client, err := b.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return client.Ping(ctx)
}

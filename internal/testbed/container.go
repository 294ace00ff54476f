//go:build containers

package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/kafka"
)

// The module starts only Confluent's images. Their 8.0 is Apache Kafka 4.0.
const kafkaImage = "confluentinc/confluent-local:8.0.0"

func startContainer(ctx context.Context) (*Broker, error) {
	if !dockerConfigured() {
		return nil, errors.New("container: no Docker socket, and DOCKER_HOST is not set")
	}
	container, err := kafka.Run(ctx, kafkaImage, kafka.WithClusterID(clusterID))
	stop := func() { _ = testcontainers.TerminateContainer(container) }
	if err != nil {
		stop()
		return nil, fmt.Errorf("container: starting %s: %w", kafkaImage, err)
	}
	addrs, err := container.Brokers(ctx)
	if err != nil {
		stop()
		return nil, fmt.Errorf("container: finding the broker's port: %w", err)
	}
	return &Broker{Addrs: addrs, Name: "Kafka in " + kafkaImage, close: stop}, nil
}

// dockerConfigured is asked first because testcontainers panics when it finds no Docker host.
func dockerConfigured() bool {
	if os.Getenv("DOCKER_HOST") != "" {
		return true
	}
	for _, socket := range []string{
		"/var/run/docker.sock",
		filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "docker.sock"),
		filepath.Join(os.Getenv("HOME"), ".docker", "run", "docker.sock"),
	} {
		if _, err := os.Stat(socket); err == nil {
			return true
		}
	}
	return false
}

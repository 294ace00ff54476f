package processor

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestASecondProcessorOnOneRegistryIsAnErrorUnlessLabelled(t *testing.T) {
	with := func(metrics prometheus.Registerer) error {
		cfg := DefaultConfig()
		cfg.Brokers, cfg.Metrics = []string{"broker.invalid:9092"}, metrics
		_, err := New(cfg)
		return err
	}
	shared := prometheus.NewRegistry()
	if err := with(shared); err != nil {
		t.Fatal(err)
	}
	if err := with(shared); err == nil || !strings.Contains(err.Error(), "its own Config.Metrics") {
		t.Errorf("the second gives %v", err)
	}
	if families, err := shared.Gather(); err != nil || len(families) == 0 {
		t.Errorf("the first has %d metrics left, %v", len(families), err)
	}

	labelled := prometheus.NewRegistry()
	for _, name := range []string{"a", "b"} {
		if err := with(prometheus.WrapRegistererWith(prometheus.Labels{"processor": name}, labelled)); err != nil {
			t.Errorf("processor %s: %v", name, err)
		}
	}
	if _, err := labelled.Gather(); err != nil {
		t.Error(err)
	}
}

func TestATakenNameOfAKafkaMetricIsAWarning(t *testing.T) {
	var log strings.Builder
	cfg, registry := DefaultConfig(), prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "eep_kafka_connects_total"}))
	cfg.Brokers, cfg.Metrics, cfg.Logger = []string{"broker.invalid:9092"}, registry, slog.New(slog.NewTextHandler(&log, nil))
	p, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	client, err := p.newClient()
	if err != nil {
		t.Fatal(err)
	}
	client.Close()
	if !strings.Contains(log.String(), "eep_kafka_connects_total") {
		t.Errorf("the log has %q", log.String())
	}
}

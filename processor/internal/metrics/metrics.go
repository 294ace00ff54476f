// Package metrics declares what a processor measures. No label grows with the number of subscriptions.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/sender"
)

const namespace = "eep"

// Metrics is what the processor counts as it goes. What can be read at any time is in Gauges.
type Metrics struct {
	Read, Matched, Skipped      prometheus.Counter
	DeadLettered                *prometheus.CounterVec
	Gaps, Truncations           prometheus.Counter
	LogDropped, CommitFailures  prometheus.Counter
	HeadFetched, CatchUpFetched prometheus.Counter

	delivered, failed, undeliverable, cut prometheus.Counter
	eventsDelivered                       prometheus.Counter
	duration, delay, batchSize            prometheus.Histogram
}

// New registers all the metrics or, after an error, none. read is called on each scrape.
func New(reg prometheus.Registerer, read func() Gauges) (*Metrics, error) {
	all := prometheus.NewRegistry()
	all.MustRegister(collector(read))
	m := newMetrics(promauto.With(all))
	return m, reg.Register(all)
}

func newMetrics(with promauto.Factory) *Metrics {
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help})
	}
	counters := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, []string{label})
	}
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets})
	}
	requests := counters("requests_total", "Requests by outcome. A cut one was ended by the processor and is sent again.", "outcome")
	fetched := counters("fetched_bytes_total", "Bytes of the events topic fetched from Kafka.", "reader")
	return &Metrics{
		Read:           counter("events_read_total", "Records of the events topic read for the first time."),
		Matched:        counter("events_matched_total", "Events that a subscription selected when they were first read."),
		Skipped:        counter("events_skipped_total", "Records with a null or empty value."),
		DeadLettered:   counters("events_dead_lettered_total", "Dead letters, by their eep-code.", "code"),
		Gaps:           counter("gaps_total", "Ranges that Kafka removed before a subscription had them."),
		Truncations:    counter("truncations_total", "Times that Kafka lost the end of an events partition."),
		LogDropped:     counter("delivery_log_dropped_total", "Attempts left out of the delivery log."),
		CommitFailures: counter("commit_failures_total", "Failed tries to write a checkpoint and commit its offset."),
		HeadFetched:    fetched.WithLabelValues("head"),
		CatchUpFetched: fetched.WithLabelValues("catch_up"),

		delivered:       requests.WithLabelValues(deliverylog.Delivered),
		failed:          requests.WithLabelValues(deliverylog.Failed),
		undeliverable:   requests.WithLabelValues(deliverylog.Undeliverable),
		cut:             requests.WithLabelValues("cut"),
		eventsDelivered: counter("events_delivered_total", "Events acknowledged, counted once for each subscriber."),
		duration: histogram("request_duration_seconds", "Time from the start of a request to its end.",
			.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30),
		delay: histogram("delivery_delay_seconds", "Time from the record timestamp of a batch's oldest event to its 2xx.",
			.005, .025, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 1800, 3600, 21600, 86400),
		batchSize: histogram("batch_size_events", "Events in each acknowledged request.", 1, 2, 5, 10, 25, 50, 100, 250, 500, 1000),
	}
}

// Observe counts one request.
func (m *Metrics) Observe(o sender.Observation) {
	switch {
	case o.Cut:
		m.cut.Inc()
		return
	case o.Result.Delivered():
		m.delivered.Inc()
		m.eventsDelivered.Add(float64(o.Events))
		m.batchSize.Observe(float64(o.Events))
		m.delay.Observe(max(o.Result.Started.Add(o.Result.Duration).Sub(o.Produced), 0).Seconds())
	case o.Last:
		m.undeliverable.Inc()
	default:
		m.failed.Inc()
	}
	m.duration.Observe(o.Result.Duration.Seconds())
}

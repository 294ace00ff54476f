package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/state"
)

// Gauges is a processor's state at one moment.
type Gauges struct {
	// HeadLag has the partitions that this processor owns.
	HeadLag                  map[Partition]int64
	Subscriptions            map[state.Phase]int
	LanesBehind              int64
	BufferBytes, BufferLimit int64
	RequestsOpen, Partitions int
	KafkaUp                  bool
	Stalls                   []stall.Stall
}

// Partition names a partition of an events topic.
type Partition struct {
	Topic  string
	Number int32
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(namespace+"_"+name, help, labels, nil)
}

var (
	headLag       = describe("head_lag_events", "Committed records of an owned partition not yet read. Scale and alert on this.", "topic", "partition")
	subscriptions = describe("subscriptions", "Subscriptions by status, saved selections too. Every processor reports all of them.", "status")
	lanesBehind   = describe("lanes_behind", "Lanes of active subscriptions that are failing or catching up.")
	bufferBytes   = describe("buffer_bytes", "Memory taken by events that are fetched, or wait for a subscriber.")
	bufferLimit   = describe("buffer_limit_bytes", "The value of --max-buffer-bytes.")
	requestsOpen  = describe("requests_open", "Requests open now.")
	partitions    = describe("partitions_owned", "Events partitions assigned to this processor.")
	stalls        = describe("stalls", "Lanes or partitions that have not moved for some seconds, by what they wait for.", "reason")
	stallSeconds  = describe("stall_seconds", "How long the oldest of them has waited.", "reason")
	kafkaUp       = describe("kafka_up", "1 while Kafka answers, else 0.")
)

type collector func() Gauges

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{headLag, subscriptions, lanesBehind, bufferBytes, bufferLimit, requestsOpen, partitions, kafkaUp, stalls, stallSeconds} {
		descs <- d
	}
}

func (read collector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value int64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
	}
	g := read()
	for partition, lag := range g.HeadLag {
		gauge(headLag, lag, partition.Topic, strconv.Itoa(int(partition.Number)))
	}
	for _, phase := range []state.Phase{state.PendingVerification, state.Active, state.Paused, state.Rejected, state.Expired} {
		gauge(subscriptions, int64(g.Subscriptions[phase]), string(phase))
	}
	gauge(lanesBehind, g.LanesBehind)
	gauge(bufferBytes, g.BufferBytes)
	gauge(bufferLimit, g.BufferLimit)
	gauge(requestsOpen, int64(g.RequestsOpen))
	gauge(partitions, int64(g.Partitions))
	for _, reason := range stall.Reasons() {
		var count int
		var longest time.Duration
		for _, s := range g.Stalls {
			if s.Reason == reason {
				count, longest = count+s.Count(), max(longest, time.Since(s.Since))
			}
		}
		gauge(stalls, int64(count), string(reason))
		gauge(stallSeconds, int64(longest.Seconds()), string(reason))
	}
	var up int64
	if g.KafkaUp {
		up = 1
	}
	gauge(kafkaUp, up)
}

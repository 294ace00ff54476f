package processor

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
)

// DeliveryLog says which attempts are written to the deliveries topic.
type DeliveryLog string

// The settings of the delivery log.
const (
	LogAll      DeliveryLog = "all"
	LogFailures DeliveryLog = "failures"
	LogOff      DeliveryLog = "off"
)

// Config holds a processor's settings. Start from DefaultConfig and set Brokers.
type Config struct {
	Brokers []string
	// KafkaOptions apply to every Kafka client that the processor makes: TLS, SASL, a client id.
	KafkaOptions []kgo.Opt

	Group       string
	TopicPrefix string
	// EventsTopic names a topic, or several with commas, to read in place of TopicPrefix + "events".
	EventsTopic    string
	CreateTopics   bool
	SessionTimeout time.Duration

	// WrapEvents turns plain records into CloudEvents.
	WrapEvents bool
	// WrapFrom fills their attributes and data, by rules that [event.ParseMapping] takes. It needs WrapEvents.
	WrapFrom      []string
	MaxEventBytes int
	// Gates may be nil: then there is no gate, and any tier is unknown.
	Gates *filter.Gates

	// MaxBufferBytes bounds the memory of all events that are fetched, or wait for a subscriber.
	MaxBufferBytes int64
	// MaxRequests bounds the requests open at once.
	MaxRequests        int
	DeliveryTimeout    time.Duration
	RetrySchedule      []time.Duration
	PauseAfterFailures int
	DeliveryLog        DeliveryLog

	// AllowNetworks lists the ranges that may be called though they are not public, and over plain HTTP.
	AllowNetworks []netip.Prefix
	// Proxy, if set, carries every request and takes over the check of host names.
	Proxy        *url.URL
	VerifyIntent bool

	// SealKeys open sealed subscriptions. Each has 32 bytes.
	SealKeys [][]byte
	// NoticeAfter is how long a subscription fails before a notice says so. Zero stands for the default.
	NoticeAfter time.Duration

	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Metrics may be nil: then none are exposed.
	Metrics prometheus.Registerer
}

const defaultNoticeAfter = 5 * time.Minute

// DefaultConfig returns the defaults of the run command.
func DefaultConfig() Config {
	return Config{
		Group:           "eep-stream",
		TopicPrefix:     "eep.",
		CreateTopics:    true,
		SessionTimeout:  20 * time.Second,
		MaxEventBytes:   8 << 20,
		MaxBufferBytes:  256 << 20,
		MaxRequests:     8192,
		DeliveryTimeout: 10 * time.Second,
		RetrySchedule: []time.Duration{
			5 * time.Second, 30 * time.Second, 2 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour,
		},
		PauseAfterFailures: 5,
		DeliveryLog:        LogAll,
		VerifyIntent:       true,
		NoticeAfter:        defaultNoticeAfter,
	}
}

// decoder returns the decoder for the events topic that was served first.
func (c *Config) decoder() (event.Decoder, error) {
	mapping, err := event.ParseMapping(c.WrapFrom...)
	if err != nil {
		return event.Decoder{}, fmt.Errorf("--wrap-from: %w", err)
	}
	return event.Decoder{MaxBytes: c.MaxEventBytes, Wrap: c.WrapEvents, WrapFrom: mapping}, nil
}

func (c *Config) validate() error {
	const (
		smallestBuffer  = 64 << 10
		shortestSession = 100 * time.Millisecond
	)
	var faults []error
	require := func(holds bool, fault string) {
		if !holds {
			faults = append(faults, errors.New(fault))
		}
	}
	require(len(c.Brokers) > 0, "no broker is given: set --brokers")
	require(c.Group != "", "--group must not be empty")
	require(c.SessionTimeout >= shortestSession, "--session-timeout must be at least 100ms")
	require(c.MaxEventBytes > 0, "--max-event-bytes must be above 0")
	require(c.WrapEvents || len(c.WrapFrom) == 0, "--wrap-from applies only to plain records: add --wrap-events")
	require(c.MaxBufferBytes >= smallestBuffer, "--max-buffer-bytes must be at least 64KiB")
	require(c.MaxRequests > 0, "--max-requests must be at least 1")
	require(c.DeliveryTimeout > 0, "--delivery-timeout must be above 0")
	require(len(c.RetrySchedule) > 0 && slices.Min(c.RetrySchedule) > 0, "--retry-schedule needs one or more delays, each above 0")
	require(c.NoticeAfter >= 0, "--notice-after must be above 0")
	require(c.PauseAfterFailures > 0, "--pause-after-failures must be at least 1")
	require(c.DeliveryLog == LogAll || c.DeliveryLog == LogFailures || c.DeliveryLog == LogOff, "--delivery-log must be all, failures or off")
	return errors.Join(append(faults, topics.NamesFor(c.TopicPrefix, c.EventsTopic).Validate())...)
}

// Package processor runs one member of an eep-stream group: it reads its share of the events
// topics and delivers to every subscription that selects an event.
//
// This package holds the loops. The decisions are made by the state machines under processor/internal.
package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/deadletter"
	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/sender"
	"github.com/eep-stream/eep-stream/internal/delivery/webhook"
	"github.com/eep-stream/eep-stream/internal/kafka/joint"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/bufferpool"
	"github.com/eep-stream/eep-stream/processor/internal/metrics"
	"github.com/eep-stream/eep-stream/processor/internal/pacing"
)

// A stop must fit in 15 s: the open requests, the last checkpoints, and twice goodbyeFor.
const (
	drainFor   = 10 * time.Second
	saveFor    = 2500 * time.Millisecond
	goodbyeFor = 750 * time.Millisecond
)

// storeHolder lets internal/server share the store with the API. The alias keeps the embedded field unexported.
type storeHolder = store.Holder

// Processor is one member of the group. It runs once.
type Processor struct {
	storeHolder
	cfg     Config
	names   topics.Names
	opts    []kgo.Opt
	log     *slog.Logger
	metrics *metrics.Metrics

	store    *store.Store
	samples  samples
	offsets  *joint.Calls[offsetQuestion, map[offsetQuestion]logio.Found]
	load     load
	buffer   *bufferpool.Pool
	pacer    *pacing.Pacer
	webhooks *webhook.Client
	group    group
	sender   atomic.Pointer[sender.Sender]
	ran      atomic.Bool
	// starting is the progress of start, and registering that of the registrar while this processor has it.
	starting, registering progress
	stalls                atomic.Pointer[[]stall.Stall]
	letterLog             letterLog
	tally                 tally

	// Run sets the rest before it joins the group.
	fail     func(error)
	client   *kgo.Client
	identity *checkpoint.Identity
	// events has the longest served topic first. Every member reads that, and the owner of its partition 0 is the registrar.
	events   []*eventsTopic
	fetching fetching
	// statusEndAtStart separates the subscriptions that existed when an operator reset the offsets from later ones.
	statusEndAtStart int64
	letters          *deadletter.Writer
	attempts         *deliverylog.Writer
}

// New checks the settings and registers the metrics, which fails if Config.Metrics has another
// processor's. It does not reach Kafka.
func New(cfg Config) (*Processor, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	decoder, err := cfg.decoder()
	if err != nil {
		return nil, err
	}
	sealKeys, err := seal.NewKeys(cfg.SealKeys)
	if err != nil {
		return nil, err
	}
	p := &Processor{cfg: cfg, names: topics.NamesFor(cfg.TopicPrefix, cfg.EventsTopic), log: cmp.Or(cfg.Logger, slog.Default())}
	p.buffer, p.pacer = newBuffer(cfg.MaxBufferBytes), pacing.New(p.partitionsOfFeed)
	p.group.p, p.group.workers = p, make(map[topicPartition]*worker)
	p.offsets = joint.New(0, p.listTogether)

	registry := cfg.Metrics
	if registry == nil {
		registry = prometheus.NewRegistry()
	}
	p.opts = slices.Clip(slices.Concat(
		// Pushing client metrics takes megabytes of buffers, and makes each Close wait for a silent broker.
		[]kgo.Opt{kgo.ClientID("eep-stream"), kgo.DisableClientMetrics()},
		cfg.KafkaOptions,
		// A leader that has moved should be found again soon, as the readers wait for it.
		[]kgo.Opt{kgo.SeedBrokers(cfg.Brokers...), kgo.MetadataMinAge(250 * time.Millisecond), kgo.WithHooks(metrics.KafkaHook(registry, p.log))},
	))
	policy := guard.Policy{Allow: cfg.AllowNetworks, Proxy: cfg.Proxy}
	p.store = store.New(store.Config{
		Decoder:      decoder,
		KafkaOptions: p.opts, Names: p.names, Validator: &table.Validator{Gates: cfg.Gates, Guard: policy}, SealKeys: sealKeys, Logger: p.log,
	})
	p.storeHolder = store.Hold(p.store)
	p.webhooks = webhook.NewClient(policy, cfg.DeliveryTimeout, cfg.MaxRequests)

	// This comes last, as a scrape may call gauges at once.
	if p.metrics, err = metrics.New(registry, p.gauges); err != nil {
		return nil, fmt.Errorf("registering the metrics: give each processor its own Config.Metrics, "+
			"or its own label with prometheus.WrapRegistererWith: %w", err)
	}
	return p, nil
}

// Ready reports whether the processor has loaded its state and is a member of the group.
func (p *Processor) Ready() bool { return p.group.ready() }

// Run delivers until ctx ends, then finishes the open requests, commits and returns nil, all within
// 15 s. It waits for Kafka whenever that is down, and returns an error only if waiting cannot help.
func (p *Processor) Run(ctx context.Context) error {
	if p.ran.Swap(true) {
		return errors.New("a processor runs only once: make another with New")
	}
	defer p.webhooks.Close()

	// running ends when it is time to stop, and services only when the partitions no longer need them.
	running, stop := context.WithCancel(ctx)
	defer stop()
	var failure atomic.Pointer[error]
	p.fail = func(err error) {
		if err != nil && running.Err() == nil {
			failure.CompareAndSwap(nil, &err)
			stop()
		}
	}
	p.fail(p.run(running))
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *Processor) run(running context.Context) error {
	var err error
	p.client, err = p.newClient(kgo.ProducerBatchMaxBytes(checkpoint.MaxBytes))
	if err != nil {
		return err
	}
	defer p.client.Close()
	if err := p.store.Open(); err != nil {
		return err
	}
	defer p.store.Close()

	services, endServices := context.WithCancel(context.WithoutCancel(running))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer endServices()
	serve := func(service func(context.Context) error) {
		tasks.Go(func() {
			if err := service(services); services.Err() == nil {
				p.fail(err)
			}
		})
	}

	p.starting.try("starting")
	serve(p.watchStalls)
	if err := p.start(running, serve); err != nil {
		return err
	}

	serve(p.reportActivity)

	if p.letters, err = deadletter.NewWriter(services, p.opts, p.names.DeadLetters, p.log); err != nil {
		return err
	}
	defer p.letters.Close()
	if p.cfg.DeliveryLog != LogOff {
		p.attempts, err = deliverylog.NewWriter(p.opts, p.names.Deliveries, p.cfg.DeliveryLog == LogFailures, p.metrics.LogDropped.Inc)
		if err != nil {
			return err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(services, goodbyeFor)
			defer cancel()
			p.attempts.Close(ctx)
		}()
	}
	if err := p.fetching.start(p); err != nil {
		return err
	}
	defer p.fetching.close()
	requests := sender.New(p.webhooks, p.cfg.MaxRequests, p.attempts, p.metrics.Observe)
	defer requests.Close()
	p.sender.Store(requests)
	if slots := requests.Slots(); slots.FileLimit != 0 {
		p.log.Warn("the limit on open files allows fewer requests than --max-requests: raise it with ulimit -n",
			"requests", slots.Count, "file_limit", slots.FileLimit, "needed", slots.NeededFileLimit)
	}

	defer p.store.WatchRequests(p.noteTest)()

	p.group.joining.try("joining the group")
	p.starting.done()
	return p.group.run(running, services)
}

func (p *Processor) newClient(extra ...kgo.Opt) (*kgo.Client, error) {
	cl, err := kafkaconn.NewClient(append(p.opts, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("making a Kafka client: %w", err)
	}
	return cl, nil
}

func (p *Processor) gauges() metrics.Gauges {
	g := metrics.Gauges{
		HeadLag: make(map[metrics.Partition]int64), Subscriptions: p.store.Table.Phases(), BufferBytes: p.fetching.held(), BufferLimit: p.cfg.MaxBufferBytes,
		KafkaUp: p.samples.answering(time.Now()), Stalls: p.currentStalls(),
	}
	if requests := p.sender.Load(); requests != nil {
		g.RequestsOpen = requests.Open()
	}
	for _, w := range p.group.owned() {
		if !w.topic.notices {
			g.Partitions++
		}
		g.LanesBehind += w.shown.behind.Load()
		g.BufferBytes += w.shown.buffered.Load()
		if end, known := p.samples.readableEnd(w.topicPartition()); known && w.shown.loaded.Load() {
			g.HeadLag[metrics.Partition{Topic: w.topic.Name, Number: w.partition}] = max(end-w.shown.head.Load(), 0)
		}
	}
	return g
}

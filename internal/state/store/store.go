// Package store is a process's one copy of the state topics: the table of subscriptions and statuses,
// the checkpoints, identity, locks, on-demand requests and stalls of the checkpoints topic, the API keys, and the last hour of activity.
//
// Each topic has one reader, which starts when something first needs it. So a command reads only
// the topics that it uses.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

// A write fails after this long, so that it does not wait for ever on a Kafka that went away.
const writeTimeout = 30 * time.Second

// Config holds a Store's settings.
type Config struct {
	// KafkaOptions include the seed brokers.
	KafkaOptions []kgo.Opt
	Names        topics.Names
	// Validator is a processor's. Without one, the table compiles no filter and has no routes.
	Validator *table.Validator
	SealKeys  seal.Keys
	// Decoder has the settings by which records become events. Its users copy it, and set TopicInID for their topic.
	Decoder event.Decoder
	Logger  *slog.Logger
}

// Store is safe for concurrent use. It may be used between Open and Close.
type Store struct {
	Config
	Table       *table.Table
	Checkpoints *Checkpoints
	Keys        *Keys

	locks    locks
	requests requests
	stalls   stalls
	activity activityState
	tails    atomic.Pointer[tableTails]
	ends     ends

	followTable, followCheckpoints, followKeys sync.Once
	readers                                    sync.WaitGroup
	// reading ends when a reader fails, with that cause, or at the last Close.
	reading     context.Context
	stopReading context.CancelCauseFunc

	mu     sync.Mutex
	users  int
	client *kgo.Client
	lender *logio.Lender
}

// New returns an empty store. It starts nothing.
func New(cfg Config) *Store {
	cfg.KafkaOptions = slices.Clip(cfg.KafkaOptions)
	s := &Store{Config: cfg, Table: table.New(cfg.Validator), Checkpoints: &Checkpoints{changed: make(chan struct{})}}
	s.Keys = &Keys{changed: make(chan struct{}), wanted: make(chan struct{}, 1)}
	s.Table.OpenWith(cfg.SealKeys)
	s.locks = locks{abandonedAfter: LongestHold + 5*time.Second, claims: make(map[string][]claim), changed: make(chan struct{})}
	s.requests = requests{open: make(map[string]RequestUpdate), watchers: make(map[*requestWatcher]bool)}
	s.activity.settled = make(chan struct{})
	s.stalls.reports = make(map[string]stall.Report)
	s.reading, s.stopReading = context.WithCancelCause(context.Background())
	return s
}

// Open adds a user, who must call Close. It does not reach Kafka.
func (s *Store) Open() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		s.client, err = kafkaconn.NewClient(append(s.KafkaOptions,
			kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(writeTimeout), kgo.AllowIdempotentProduceCancellation())...)
		if err != nil {
			return fmt.Errorf("making a Kafka client: %w", err)
		}
	}
	s.users++
	return nil
}

// Close removes a user. The last one stops the readers for good, and waits for them.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users--; s.users == 0 {
		s.stopReading(errors.New("the state is no longer being read"))
		s.readers.Wait()
		s.client.Close()
		if s.lender != nil {
			s.lender.Close()
		}
	}
}

// Client returns a client whose writes leave at once, and end with their context. It must not be
// used for a fetch that waits.
func (s *Store) Client() *kgo.Client { return s.client }

// Lender returns the process's one for long scans, and makes it at the first call.
func (s *Store) Lender() (_ *logio.Lender, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lender == nil && s.users > 0 {
		s.lender, err = logio.NewLender(s.client, s.KafkaOptions)
	}
	return s.lender, err
}

// Wait returns the error of a reader that waiting for Kafka cannot help, or ctx's if that ends first.
func (s *Store) Wait(ctx context.Context) error {
	select {
	case <-s.reading.Done():
		return context.Cause(s.reading)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Do calls work with a context that also ends if a reader fails, and then returns that reader's error.
func (s *Store) Do(ctx context.Context, work func(context.Context) error) error {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.reading, cancel)()
	err := work(working)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil && s.reading.Err() != nil {
		return context.Cause(s.reading)
	}
	return err
}

func (s *Store) follow(once *sync.Once, read func(context.Context) error) {
	once.Do(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		// A call that its server gave up on may come after the last Close.
		if s.users > 0 {
			s.readers.Go(func() { s.stopReading(read(s.reading)) })
		}
	})
}

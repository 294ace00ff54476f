// Package api serves EEP's subscription API. It checks a call, writes to the subscriptions topic and
// answers from the topics, so any processor can serve any call.
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/lock"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

const (
	headerTimeout  = 5 * time.Second
	requestTimeout = 10 * time.Second
	replyTimeout   = 40 * time.Second
	idleTimeout    = time.Minute
	stopTimeout    = 5 * time.Second
	maxHeaderBytes = 16 << 10
	// A search of the delivery log is the one call that reads much.
	maxLogSearches = 4
)

// Config holds the API's settings. Gates and Guard must be those of the processors.
type Config struct {
	Keys Keys
	// KafkaOptions include the seed brokers.
	KafkaOptions []kgo.Opt
	Names        topics.Names
	Gates        *filter.Gates
	Guard        guard.Policy
	Logger       *slog.Logger
}

type server struct {
	Config
	registry    *registry.Registry
	locks       *lock.Set
	checkpoints *checkpoint.Follower
	logSearches chan struct{}
}

// Serve answers calls until ctx ends, and then finishes those that are open and returns nil.
// It closes the listener. While Kafka is away, or the topics are not there yet, calls get a 503.
func Serve(ctx context.Context, l net.Listener, cfg Config) error {
	defer l.Close()
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.Keys.warnOfMistakes(cfg.Gates, cfg.Logger)
	subscriptions, err := registry.New(cfg.KafkaOptions, cfg.Names, cfg.Logger)
	if err != nil {
		return err
	}
	defer subscriptions.Close()
	s := &server{
		Config: cfg, registry: subscriptions, locks: lock.NewSet(subscriptions.Client(), cfg.Names.Checkpoints),
		checkpoints: checkpoint.NewFollower(), logSearches: make(chan struct{}, maxLogSearches),
	}

	// The followers outlive ctx, since the open calls need them.
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()
	group, following := errgroup.WithContext(following)
	group.Go(func() error { return s.registry.Follow(following) })
	group.Go(func() error { return s.locks.Follow(following, cfg.KafkaOptions, cfg.Logger) })
	group.Go(func() error { return s.checkpoints.Run(following, cfg.KafkaOptions, cfg.Names.Checkpoints, cfg.Logger) })

	web := s.newHTTPServer()
	group.Go(func() error {
		if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	select {
	case <-ctx.Done():
	case <-following.Done():
	}
	failure := context.Cause(following)
	stopping, cancel := context.WithTimeout(following, stopTimeout)
	defer cancel()
	if err := web.Shutdown(stopping); err != nil {
		web.Close()
	}
	stopFollowing()
	_ = group.Wait() // any error but the stop's own is the failure
	if failure != nil {
		return fmt.Errorf("serving the API: %w", failure)
	}
	return nil
}

func (s *server) newHTTPServer() *http.Server {
	return &http.Server{
		Handler:           s.handler(),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      replyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
}

package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/internal/api"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/processor"
)

const (
	readyPoll = 20 * time.Millisecond
	// apiPatience is how long the API waits for the processor to create the topics that it answers from.
	// After that, a 503 serves callers better than silence.
	apiPatience = 2 * time.Second
)

// service is a processor with the listeners around it.
type service struct {
	flags  *processorFlags
	config processor.Config
	keys   api.Keys
	// anyAdminPort lets the admin listener take a free port if its own is in use.
	anyAdminPort bool
}

// newService reads every file that the flags name, so that a mistake in one is found before anything starts.
func newService(cmd *cobra.Command, flags *processorFlags) (*service, error) {
	config, err := flags.processorConfig(cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	s := &service{flags: flags, config: config}
	if flags.apiKeys != "" {
		s.keys, err = api.LoadKeys(flags.apiKeys)
	} else if cmd.Flags().Changed("api-listen") {
		config.Logger.Warn("--api-listen has no effect: the subscription API is off without --api-keys")
	}
	return s, err
}

// run returns nil after a clean stop. It runs whenReady, if given, from the moment the processor is first ready.
func (s *service) run(ctx context.Context, brokers []string, opts []kgo.Opt, whenReady func(context.Context) error) error {
	metrics := newMetricsRegistry()
	config := s.config
	config.Brokers, config.KafkaOptions, config.Metrics = brokers, opts, metrics
	engine, err := processor.New(config)
	if err != nil {
		return usageError{err}
	}

	adminListener, err := s.listen("admin", s.flags.adminListen)
	if err != nil && s.anyAdminPort {
		if adminListener, err = s.listen("admin", "127.0.0.1:0"); err == nil {
			config.Logger.Warn("the usual admin port is in use", "instead", adminListener.Addr().String())
		}
	}
	if err != nil {
		return err
	}
	// Probes and metrics are answered until the processor has finished stopping.
	var admin sync.WaitGroup
	defer admin.Wait()
	adminCtx, stopAdmin := context.WithCancel(context.WithoutCancel(ctx))
	defer stopAdmin()
	admin.Go(func() { paceCollector(adminCtx, config.MaxBufferBytes) })
	admin.Go(func() {
		if err := serveHTTP(adminCtx, adminListener, adminRoutes(engine.Ready, metrics, s.flags.pprof)); err != nil {
			config.Logger.Error("the admin listener failed", "error", err)
		}
	})

	var apiListener net.Listener
	if s.flags.apiKeys != "" {
		if apiListener, err = s.listen("api", s.flags.apiListen); err != nil {
			return err
		}
		defer apiListener.Close()
	}

	parts, partsCtx := errgroup.WithContext(ctx)
	parts.Go(func() error { return engine.Run(partsCtx) })
	if apiListener != nil {
		parts.Go(func() error {
			patience, cancel := context.WithTimeout(partsCtx, apiPatience)
			defer cancel()
			if !awaitReady(patience, engine) && partsCtx.Err() != nil {
				return nil
			}
			return api.Serve(partsCtx, apiListener, s.apiConfig(config))
		})
	}
	if whenReady != nil {
		parts.Go(func() error {
			if !awaitReady(partsCtx, engine) {
				return nil
			}
			return whenReady(partsCtx)
		})
	}
	return parts.Wait()
}

// listen binds the address of --NAME-listen and logs the port that it got.
func (s *service) listen(name, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen (choose another address with --%s-listen): %w", name, err)
	}
	s.config.Logger.Info("listening", "listener", name, "address", listener.Addr().String())
	return listener, nil
}

func (s *service) apiConfig(config processor.Config) api.Config {
	return api.Config{
		Keys:         s.keys,
		KafkaOptions: slices.Concat(config.KafkaOptions, []kgo.Opt{kgo.SeedBrokers(config.Brokers...)}),
		Names:        s.flags.connection.names(),
		Gates:        config.Gates,
		Guard:        guard.Policy{Allow: config.AllowNetworks, Proxy: config.Proxy},
		Logger:       config.Logger,
	}
}

// awaitReady returns false if ctx ends first.
func awaitReady(ctx context.Context, engine *processor.Processor) bool {
	for !engine.Ready() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(readyPoll):
		}
	}
	return true
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/internal/api"
	"github.com/eep-stream/eep-stream/internal/target"
	"github.com/eep-stream/eep-stream/processor"
)

const readyPoll = 20 * time.Millisecond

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
		// Until the processor is ready, the topics that the API answers from may not exist.
		parts.Go(afterReady(partsCtx, engine, func(ctx context.Context) error { return api.Serve(ctx, apiListener, s.apiConfig(config)) }))
	}
	if whenReady != nil {
		parts.Go(afterReady(partsCtx, engine, whenReady))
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
		Guard:        target.Guard{Allow: config.AllowNetworks, Proxy: config.Proxy},
		Logger:       config.Logger,
	}
}

// afterReady returns a function that does work once the processor is ready, and for which being stopped is no error.
func afterReady(ctx context.Context, engine *processor.Processor, work func(context.Context) error) func() error {
	return func() error {
		for !engine.Ready() {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(readyPoll):
			}
		}
		if err := work(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}

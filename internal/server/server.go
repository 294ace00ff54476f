// Package server wires one process: a processor, the admin listener and, if it is on, the API.
// They share the processor's store.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/internal/api"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/processor"
)

const (
	readyPoll = 20 * time.Millisecond
	// apiStartWait is how long the API waits for the processor to create the topics that it answers from.
	// After that, a 503 serves callers better than silence.
	apiStartWait = 2 * time.Second
	apiStopWait  = 5 * time.Second
)

// Config holds a Server's settings.
type Config struct {
	// Processor needs a Logger. Its Metrics is the server's to set.
	Processor processor.Config

	AdminListen string
	// AnyAdminPort lets the admin listener take a free port if its own is in use.
	AnyAdminPort bool
	Pprof        bool

	API       bool
	APIListen string
	// APIOptional lets the server go on without the API if it cannot listen there.
	APIOptional bool
	// DID and PublicURL are for the API's manifest. Either may be empty.
	DID, PublicURL string
	// WebhookID is that of the API's new subscriptions which do not say.
	WebhookID string
	// Keys is what KeysFile held at the start. There may be no file.
	Keys     manage.Keys
	KeysFile string
	// Reload asks for the file to be read again.
	Reload <-chan os.Signal
}

// Server runs once.
type Server struct {
	cfg       Config
	log       *slog.Logger
	metrics   *prometheus.Registry
	processor *processor.Processor
	store     *store.Store
}

// Ready is what a running server offers to the rest of its process.
type Ready struct {
	Store *store.Store
	// Service and APIAddress are nil if the API is not served. APIErr then says why an optional one is not.
	Service    *manage.Service
	APIAddress net.Addr
	APIErr     error
}

// New checks the settings. It does not listen, or reach Kafka.
func New(cfg Config) (*Server, error) {
	if err := api.CheckIdentity(cfg.DID, cfg.PublicURL); err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, log: cfg.Processor.Logger, metrics: newMetricsRegistry()}
	cfg.Processor.Metrics = s.metrics
	var err error
	if s.processor, err = processor.New(cfg.Processor); err != nil {
		return nil, err
	}
	s.store = store.Of(s.processor)
	return s, nil
}

// Run returns nil after a clean stop. It runs whenReady, if given, from the moment the processor is first ready.
func (s *Server) Run(ctx context.Context, whenReady func(context.Context, Ready) error) error {
	stopAdmin, err := s.startAdmin(ctx)
	if err != nil {
		return err
	}
	defer stopAdmin()
	// The API's open calls need the store after the processor has stopped.
	if err := s.store.Open(); err != nil {
		return err
	}
	defer s.store.Close()

	ready := Ready{Store: s.store}
	var listener net.Listener
	if s.cfg.API {
		if listener, ready.APIErr = s.listen("api", s.cfg.APIListen); ready.APIErr != nil && !s.cfg.APIOptional {
			return ready.APIErr
		}
	}

	parts, running := errgroup.WithContext(ctx)
	var keys *manage.Keyring
	if listener != nil {
		defer listener.Close()
		ready.APIAddress, ready.Service = listener.Addr(), manage.New(s.store).WithWebhookID(s.cfg.WebhookID)
		keys = manage.NewKeyring(ready.Service, s.cfg.Keys)
		config := api.Config{Keys: keys, Service: ready.Service, Logger: s.log, DID: s.cfg.DID, PublicURL: s.cfg.PublicURL}
		parts.Go(func() error { return s.serveAPI(running, listener, config) })
		parts.Go(func() error {
			// Before that, the keys topic may be missing only because it is about to be created.
			if s.awaitReady(running) {
				keys.Review(running)
			}
			return nil
		})
	}
	parts.Go(func() error { s.reloadKeys(running, keys); return nil })
	parts.Go(func() error { return s.processor.Run(running) })
	if whenReady != nil {
		parts.Go(func() error {
			if !s.awaitReady(running) {
				return nil
			}
			return whenReady(running, ready)
		})
	}
	return parts.Wait()
}

// reloadKeys returns when ctx ends. keys is nil if the API is off.
func (s *Server) reloadKeys(ctx context.Context, keys *manage.Keyring) {
	if keys != nil && s.cfg.KeysFile != "" {
		keys.FollowFile(ctx, s.cfg.KeysFile, s.cfg.Reload)
		return
	}
	for {
		select {
		case <-s.cfg.Reload:
			s.log.Info("SIGHUP has no effect: there is no --api-keys file to read again")
		case <-ctx.Done():
			return
		}
	}
}

// startAdmin serves probes and metrics until stop, which comes after the processor has finished stopping.
func (s *Server) startAdmin(ctx context.Context) (stop func(), err error) {
	listener, err := s.listen("admin", s.cfg.AdminListen)
	if err != nil && s.cfg.AnyAdminPort {
		if listener, err = s.listen("admin", "127.0.0.1:0"); err == nil {
			s.log.Warn("the usual admin port is in use", "instead", listener.Addr().String())
		}
	}
	if err != nil {
		return nil, err
	}
	var tasks sync.WaitGroup
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	tasks.Go(func() { paceCollector(ctx, s.cfg.Processor.MaxBufferBytes) })
	tasks.Go(func() {
		if err := Serve(ctx, listener, adminRoutes(s.processor.Ready, s.metrics, s.cfg.Pprof)); err != nil {
			s.log.Error("the admin listener failed", "error", err)
		}
	})
	return func() { cancel(); tasks.Wait() }, nil
}

func (s *Server) serveAPI(ctx context.Context, listener net.Listener, config api.Config) error {
	starting, cancel := context.WithTimeout(ctx, apiStartWait)
	defer cancel()
	if !s.awaitReady(starting) && ctx.Err() != nil {
		return nil
	}
	return serveUntil(ctx, listener, api.NewServer(config), apiStopWait)
}

// listen binds the address of --NAME-listen and logs the port that it got.
func (s *Server) listen(name, address string) (net.Listener, error) {
	config := net.ListenConfig{Control: boundUnsent}
	config.SetMultipathTCP(false) // its sockets ignore that option
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen (choose another address with --%s-listen): %w", name, err)
	}
	s.log.Info("listening", "listener", name, "address", listener.Addr().String())
	return listener, nil
}

// awaitReady returns false if ctx ends first.
func (s *Server) awaitReady(ctx context.Context) bool {
	for !s.processor.Ready() {
		if kafkaconn.Sleep(ctx, readyPoll) != nil {
			return false
		}
	}
	return true
}

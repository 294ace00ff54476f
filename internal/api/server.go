// Package api serves EEP's subscription API. It authenticates a call and translates it to and from
// package manage, which does the work. Any processor can serve any call.
package api

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/console"
	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	headerTimeout    = 5 * time.Second
	requestTimeout   = 10 * time.Second
	replyTimeout     = 40 * time.Second
	longReplyTimeout = manage.LongestWait + replyTimeout
	idleTimeout      = time.Minute
	// A cursor takes up to 8 bytes for each partition, and a request may have two: in its URL, and as Last-Event-ID or Referer.
	maxHeaderBytes = 96 << 10
)

// Config holds the API's settings.
type Config struct {
	Keys    *manage.Keyring
	Service *manage.Service
	Logger  *slog.Logger
	// DID and PublicURL are for the manifest. Either may be empty.
	DID, PublicURL string
}

type server struct{ Config }

// NewServer returns the server of the API and the console. While Kafka is away, or the topics are not there yet, calls get a 503.
func NewServer(cfg Config) *http.Server {
	s := &server{cfg}
	web := &http.Server{
		Handler:           console.Mount(console.Config{Keys: s.Keys, Service: s.Service, Logger: s.Logger, PublicURL: s.PublicURL}, s.mux()),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      replyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	// Shutdown waits for open calls, and a stream has no end of its own.
	web.RegisterOnShutdown(s.Service.StopReading)
	return web
}

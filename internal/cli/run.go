package cli

import (
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/server"
	"github.com/eep-stream/eep-stream/processor"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --brokers HOST:PORT,...",
		Short: "Run a processor",
		Long: `Run one processor: read events, match them against the subscriptions, and deliver them.
Start more with the same --group to share the partitions. SIGTERM finishes open requests, commits and exits.
SIGHUP reads --api-keys again.`,
		Example: `  eep-stream run --brokers kafka-1:9092,kafka-2:9092
  eep-stream run --brokers kafka:9093 --kafka-tls-ca ca.pem \
      --kafka-sasl scram-sha-512 --kafka-sasl-user eep --kafka-sasl-password-file password.txt`,
		Args: positional(),
	}
	flags := addProcessorFlags(cmd, processor.DefaultConfig())
	flags.connection.addBrokerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		brokers, opts, err := flags.connection.settings()
		if err != nil {
			return err
		}
		config, err := flags.serverConfig(cmd)
		if err != nil {
			return err
		}
		config.Processor.Brokers, config.Processor.KafkaOptions = brokers, opts
		s, err := server.New(config)
		if err != nil {
			return usageError{err}
		}
		return s.Run(cmd.Context(), nil)
	}
	return cmd
}

// processorFlags holds what `run` and `dev` have in common.
type processorFlags struct {
	config         processor.Config
	connection     connection
	gates          gatesFile
	sealKeys       sealKeysFile
	webhookID      string
	did, publicURL string
	proxy          string

	adminListen, apiListen string
	apiKeys                string
	api, pprof             bool
	logLevel, logFormat    string
}

func addProcessorFlags(cmd *cobra.Command, defaults processor.Config) *processorFlags {
	f := &processorFlags{
		config: defaults, adminListen: "127.0.0.1:8080", apiListen: "127.0.0.1:8081", logLevel: "info", logFormat: "text",
	}
	c, flags := &f.config, cmd.Flags()

	f.connection.addTopicFlags(cmd)
	flags.StringVar(&c.Group, "group", c.Group, "the consumer `group` that the processors share")
	flags.BoolVar(&c.CreateTopics, "create-topics", c.CreateTopics, "create the topics that are missing")
	flags.DurationVar(&c.SessionTimeout, "session-timeout", c.SessionTimeout, "how long the group waits for a silent processor")

	addWrapFlags(cmd, &c.WrapEvents, &c.WrapFrom)
	flags.Var(byteSize[int]{&c.MaxEventBytes}, "max-event-bytes", "a larger event is a dead letter")
	f.gates.addFlag(cmd)
	f.sealKeys.addFlag(cmd)

	flags.Var(byteSize[int64]{&c.MaxBufferBytes}, "max-buffer-bytes", "memory for all waiting events")
	flags.IntVar(&c.MaxRequests, "max-requests", c.MaxRequests, "requests open at once")
	flags.DurationVar(&c.DeliveryTimeout, "delivery-timeout", c.DeliveryTimeout, "how long a subscriber has to answer")
	flags.Var(delays{&c.RetrySchedule}, "retry-schedule", "the waits between a batch's attempts")
	flags.IntVar(&c.PauseAfterFailures, "pause-after-failures", c.PauseAfterFailures, "pause a subscription after this many failed schedules in a row")
	flags.DurationVar(&c.NoticeAfter, "notice-after", c.NoticeAfter, "how long a subscription fails before a notice says so")
	addChoiceFlag(cmd, &c.DeliveryLog, "delivery-log", "which attempts go to the deliveries topic",
		string(processor.LogAll), string(processor.LogFailures), string(processor.LogOff))

	flags.Var(networks{&c.AllowNetworks}, "allow-network", "a private range that may be called, also over http:// (repeatable)")
	flags.StringVar(&f.proxy, "proxy", "", "`URL` of an egress proxy for every request, which takes over the check of host names")
	flags.BoolVar(&c.VerifyIntent, "verify-intent", c.VerifyIntent, "challenge each URL before its first delivery")

	flags.Var(listenAddress{&f.adminListen}, "admin-listen", "where to serve /healthz, /readyz and /metrics")
	flags.BoolVar(&f.pprof, "pprof", false, "serve Go profiles there too, under /debug/pprof/")
	flags.BoolVar(&f.api, "api", false, "serve the subscription API, to the keys that 'keys create' makes")
	flags.StringVar(&f.apiKeys, "api-keys", "", "YAML or JSON `file` of more keys, read again when it changes; implies --api")
	flags.Var(listenAddress{&f.apiListen}, "api-listen", "where to serve the subscription API")
	flags.StringVar(&f.publicURL, "public-url", "", "the `URL` at which callers reach the API, for its manifest and links")
	flags.StringVar(&f.did, "did", "", "the publisher's `DID`, for the API's manifest")
	addWebhookIDFlag(cmd, &f.webhookID)
	addChoiceFlag(cmd, &f.logLevel, "log-level", "the least that is logged", "debug", "info", "warn", "error")
	addChoiceFlag(cmd, &f.logFormat, "log-format", "the form of the log, on standard error", "text", "json")
	return f
}

// serverConfig reads every file that the flags name, so that a mistake in one is found before anything
// starts. It leaves Kafka's address and options to the caller.
func (f *processorFlags) serverConfig(cmd *cobra.Command) (config server.Config, err error) {
	// This is never undone, so that a SIGHUP cannot cut a stop short either.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	config = server.Config{
		AdminListen: f.adminListen, Pprof: f.pprof,
		API: f.api || f.apiKeys != "", APIListen: f.apiListen, WebhookID: f.webhookID, KeysFile: f.apiKeys, Reload: hangups,
		DID: f.did, PublicURL: f.publicURL,
	}
	if config.Processor, err = f.processorConfig(cmd.ErrOrStderr()); err != nil {
		return config, err
	}
	if f.apiKeys != "" {
		if config.Keys, err = manage.LoadKeys(f.apiKeys); err == nil && len(config.Keys) == 0 && !f.api {
			err = fmt.Errorf("%s: there is no key: list at least one, or add --api to serve only the stored keys", f.apiKeys)
		}
	} else if !f.api && cmd.Flags().Changed("api-listen") {
		config.Processor.Logger.Warn("--api-listen has no effect: the subscription API is off without --api or --api-keys")
	}
	return config, err
}

func (f *processorFlags) processorConfig(logTo io.Writer) (processor.Config, error) {
	config := f.config
	config.TopicPrefix, config.EventsTopic = f.connection.topicPrefix, f.connection.eventsTopic
	if err := f.connection.names().Validate(); err != nil {
		return config, usageError{err}
	}
	if f.proxy != "" {
		proxy, err := url.Parse(f.proxy)
		if err != nil || proxy.Hostname() == "" || proxy.Scheme != "http" && proxy.Scheme != "https" && proxy.Scheme != "socks5" {
			// Neither the value nor err is shown: they may hold the proxy's password.
			return config, usageErrorf("--proxy must be an http, https or socks5 URL, such as http://proxy.internal:3128")
		}
		config.Proxy = proxy
	}

	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return config, usageErrorf("--log-level: %w", err)
	}
	options := &slog.HandlerOptions{Level: level}
	config.Logger = slog.New(slog.NewTextHandler(logTo, options))
	if f.logFormat == "json" {
		config.Logger = slog.New(slog.NewJSONHandler(logTo, options))
	}

	var err error
	if config.SealKeys, err = f.sealKeys.load(); err != nil {
		return config, err
	}
	config.Gates, err = f.gates.load()
	return config, err
}

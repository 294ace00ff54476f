package cli

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/dev/demo"
	"github.com/eep-stream/eep-stream/internal/dev/devbroker"
	"github.com/eep-stream/eep-stream/internal/server"
	"github.com/eep-stream/eep-stream/processor"
)

type devCommand struct {
	flags       *processorFlags
	kafkaListen string
	dataDir     string
	demo        bool
}

func newDevCommand() *cobra.Command {
	d := devCommand{kafkaListen: devBrokerAddress}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a processor on an embedded broker, for trying things",
		Long: `Run a processor on an embedded broker that any Kafka client can use, and that keeps its data in a folder.
Subscribers on this machine may be called, also over http://, and their intent is not verified.
The broker has no authentication and no replicas: it is not for production.
With --api, it keeps an admin's key in the file api-key of that folder.
With --demo, it also serves the API and the console, and prints links that sign in to it.`,
		Example: `  eep-stream dev --demo
  eep-stream dev --api    # for an agent; the key is in eep-stream-data/api-key
  eep-stream dev --kafka-listen 127.0.0.1:19092 --data-dir /tmp/eep --retry-schedule 1s,2s`,
		Args: positional(),
		RunE: d.run,
	}
	defaults := processor.DefaultConfig()
	defaults.VerifyIntent = false
	defaults.AllowNetworks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	d.flags = addProcessorFlags(cmd, defaults)
	cmd.Flags().Var(listenAddress{&d.kafkaListen}, "kafka-listen", "where the embedded broker listens")
	cmd.Flags().StringVar(&d.dataDir, "data-dir", "./eep-stream-data", "the `folder` for the broker's data")
	cmd.Flags().BoolVar(&d.demo, "demo", false, "add sample subscribers and events, show what they receive, and print links to the console")
	return cmd
}

func (d *devCommand) run(cmd *cobra.Command, _ []string) error {
	if d.dataDir == "" {
		return usageErrorf("--data-dir must name a folder")
	}
	if d.demo && !cmd.Flags().Changed("log-level") {
		d.flags.logLevel = "error" // the demo tells its own story
	}
	askedForAPI := d.flags.api || d.flags.apiKeys != ""
	if d.demo && !askedForAPI {
		d.flags.api = true // for the console
	}
	config, err := d.flags.serverConfig(cmd)
	if err != nil {
		return err
	}
	// A developer's own server often has port 8080.
	config.AnyAdminPort = !cmd.Flags().Changed("admin-listen")
	config.APIOptional = !askedForAPI
	// A bad value is refused before the data folder is made. The broker's port is not known yet.
	config.Processor.Brokers = []string{devBrokerAddress}
	if _, err := server.New(config); err != nil {
		return usageError{err}
	}

	log := config.Processor.Logger
	broker, err := devbroker.Start(cmd.Context(), d.kafkaListen, d.dataDir, log)
	if err != nil {
		return err
	}
	defer broker.Close()
	log.Info("listening", "listener", "kafka", "address", broker.Address(), "data_dir", d.dataDir)

	key, ownKey := devKeyIn(d.dataDir), askedForAPI && config.KeysFile == ""
	if ownKey {
		if config.Keys, err = key.load(); err != nil {
			return err
		}
	}
	config.Processor.Brokers = []string{broker.Address()}
	s, err := server.New(config)
	if err != nil {
		return err
	}
	return s.Run(cmd.Context(), func(ctx context.Context, ready server.Ready) error {
		if ownKey {
			fmt.Fprintln(cmd.OutOrStdout(), key.advice(config.APIListen))
		}
		if d.demo {
			return demo.Run(ctx, broker.Address(), ready, cmd.OutOrStdout())
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Ready: Kafka is at %s, with its data in %s. Ctrl-C stops it.\n", broker.Address(), printable(d.dataDir))
		return nil
	})
}

package cli

import (
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/processor"
)

// devBrokerAddress is where `dev` listens, and so where the other commands look first.
const devBrokerAddress = "127.0.0.1:9092"

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// connection holds the flags that say which Kafka and which topics a command works on.
type connection struct {
	brokers                  []string
	topicPrefix, eventsTopic string
	compression, rack        string
	tls                      kafkaconn.TLS
	sasl                     kafkaconn.SASL
	// sealKeys is set only by the commands that read subscriptions.
	sealKeys sealKeysFile
	// decoder and gates are set only by the commands that read events.
	decoder event.Decoder
	gates   *filter.Gates
}

// addConnectionFlags gives one command (not its subcommands) the Kafka flags, with `dev`'s broker as the default.
func addConnectionFlags(cmd *cobra.Command) *connection {
	c := &connection{brokers: []string{devBrokerAddress}}
	c.addBrokerFlags(cmd)
	c.addTopicFlags(cmd)
	return c
}

func (c *connection) addTopicFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.topicPrefix, "topic-prefix", processor.DefaultConfig().TopicPrefix, "`text` that goes before each topic's name")
	flags.Var(commaList{&c.eventsTopic}, "events-topic", "a `topic` of your own that holds events (repeatable, or several with commas)")
}

func (c *connection) addBrokerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&c.brokers, "brokers", c.brokers, "Kafka brokers, as `HOST:PORT,...`")
	c.compression = "snappy"
	addChoiceFlag(cmd, &c.compression, "kafka-compression", "the codec for what is written to Kafka", slices.Sorted(maps.Keys(codecs))...)
	flags.StringVar(&c.rack, "kafka-rack", "", "this machine's `rack` or zone, so that brokers may have it read from a replica there")

	flags.BoolVar(&c.tls.Enabled, "kafka-tls", false, "connect to Kafka over TLS (any --kafka-tls-* flag implies it)")
	flags.StringVar(&c.tls.CAFile, "kafka-tls-ca", "", "PEM `file` of the authorities to trust in place of the system's")
	flags.StringVar(&c.tls.CertFile, "kafka-tls-cert", "", "PEM `file` of the client certificate")
	flags.StringVar(&c.tls.KeyFile, "kafka-tls-key", "", "PEM `file` of its key, unless the certificate's file holds it")
	flags.StringVar(&c.tls.ServerName, "kafka-tls-server-name", "", "the `name` to expect in the brokers' certificates")

	addChoiceFlag(cmd, &c.sasl.Mechanism, "kafka-sasl", "SASL mechanism",
		kafkaconn.Plain, kafkaconn.ScramSHA256, kafkaconn.ScramSHA512, kafkaconn.OAuthBearer)
	flags.StringVar(&c.sasl.User, "kafka-sasl-user", "", "SASL user `name`, or the OAuth client id")
	flags.StringVar(&c.sasl.Password.Value, "kafka-sasl-password", "", "SASL `password`, or the OAuth client secret; prefer EEP_KAFKA_SASL_PASSWORD")
	flags.StringVar(&c.sasl.Password.File, "kafka-sasl-password-file", "", "`file` that holds the password")
	flags.StringVar(&c.sasl.Token.Value, "kafka-sasl-token", "", "OAUTHBEARER `token`; prefer EEP_KAFKA_SASL_TOKEN")
	flags.StringVar(&c.sasl.Token.File, "kafka-sasl-token-file", "", "`file` that holds the token, read for each authentication")
	flags.StringVar(&c.sasl.TokenURL, "kafka-sasl-token-url", "", "`URL` that grants tokens for the OAuth client's credentials")
	flags.StringSliceVar(&c.sasl.Scopes, "kafka-sasl-scope", nil, "OAuth `scope` to ask for (repeatable)")
	flags.StringToStringVar(&c.sasl.Extensions, "kafka-sasl-extension", nil, "OAUTHBEARER extension, as `NAME=VALUE` (repeatable)")
}

func (c *connection) names() topics.Names { return topics.NamesFor(c.topicPrefix, c.eventsTopic) }

// settings checks the flags and reads their files. It returns the brokers and the options for every client.
func (c *connection) settings() (brokers []string, opts []kgo.Opt, err error) {
	if brokers, err = parseBrokers(c.brokers); err != nil {
		return nil, nil, err
	}
	for _, err := range []error{c.names().Validate(), c.tls.Validate(), c.sasl.Validate()} {
		if err != nil {
			return nil, nil, usageError{err}
		}
	}
	// A last push of client metrics would make each Close wait for a silent broker.
	opts = []kgo.Opt{kgo.ClientID("eep-stream"), kgo.DisableClientMetrics(),
		kgo.ProducerBatchCompression(codecs[c.compression]), kgo.Rack(c.rack)}
	tlsConfig, err := c.tls.Config()
	if err != nil {
		return nil, nil, err
	}
	if tlsConfig != nil {
		opts = append(opts, kgo.DialTLSConfig(tlsConfig))
	}
	mechanisms, err := c.sasl.Mechanisms()
	if err != nil {
		return nil, nil, err
	}
	return brokers, slices.Clip(append(opts, kgo.SASL(mechanisms...))), nil
}

func parseBrokers(given []string) ([]string, error) {
	var brokers []string
	for _, broker := range given {
		if broker = strings.TrimSpace(broker); broker == "" {
			continue
		}
		if strings.ContainsAny(broker, "/@ ") {
			return nil, usageErrorf("--brokers takes HOST:PORT with commas between, and no scheme or user: --kafka-tls and --kafka-sasl set those")
		}
		if !strings.Contains(broker, ":") {
			broker += ":9092"
		}
		_, port, err := net.SplitHostPort(broker)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
			return nil, usageErrorf("--brokers: %q is not HOST:PORT", broker)
		}
		brokers = append(brokers, broker)
	}
	if brokers == nil {
		return nil, usageErrorf("no Kafka is named: set --brokers HOST:PORT or EEP_BROKERS, or try `eep-stream dev`, which needs none")
	}
	return brokers, nil
}

// connect returns an open store, which the caller closes. It fails within seconds, naming the cause, if Kafka cannot be used.
func (c *connection) connect(cmd *cobra.Command) (*store.Store, error) {
	brokers, opts, err := c.settings()
	if err != nil {
		return nil, err
	}
	sealKeys, err := c.sealKeys.keys()
	if err != nil {
		return nil, err
	}
	opts = append(opts, kgo.SeedBrokers(brokers...))
	// The log tells of a Kafka outage on standard error.
	warnings := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := store.New(store.Config{KafkaOptions: opts, Names: c.names(), SealKeys: sealKeys, Decoder: c.decoder, Logger: warnings})
	if err := kafkaconn.Diagnose(cmd.Context(), s.KafkaOptions); err != nil {
		return nil, err
	}
	return s, s.Open()
}

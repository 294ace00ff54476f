package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const probeTimeout = 5 * time.Second

// Diagnose returns nil if Kafka answers with these options, which include the seed brokers. Otherwise it says within
// seconds what is wrong and how to fix it, where the client would only try again in silence.
func Diagnose(ctx context.Context, opts []kgo.Opt) error {
	cl, err := NewClient(opts...)
	if err != nil {
		return Refusal(fmt.Errorf("setting up the Kafka client: %w", err))
	}
	seeds, _ := cl.OptValue(kgo.SeedBrokers).([]string)
	cl.Close()

	seed, advertised, err := probeAny(ctx, opts, seeds)
	if err != nil {
		return fmt.Errorf("cannot use Kafka at %s: %w", strings.Join(seeds, ","), err)
	}
	if len(advertised) == 0 || slices.Contains(advertised, seed) {
		return nil
	}
	if _, _, err := probeAny(ctx, opts, advertised); err != nil {
		return fmt.Errorf("the broker at %s sends its clients on to %s (its advertised.listeners), which fails from here: %w",
			seed, strings.Join(advertised, ","), err)
	}
	return nil
}

// probeAny tries all addresses at once. It returns the first that answers and the brokers which that one lists,
// or else the most telling error.
func probeAny(parent context.Context, opts []kgo.Opt, addresses []string) (string, []string, error) {
	type answer struct {
		address    string
		advertised []string
		err        error
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithTimeout(parent, probeTimeout)
	defer cancel()

	answers := make(chan answer, len(addresses))
	for _, address := range addresses {
		probes.Go(func() {
			advertised, err := probe(ctx, opts, address)
			if hungUp(err) {
				// A broker that is shutting down hangs up too, but not twice at the same step.
				advertised, err = probe(ctx, opts, address)
			}
			answers <- answer{address, advertised, err}
		})
	}
	var worst error
	for range addresses {
		got := <-answers
		if got.err == nil {
			return got.address, got.advertised, nil
		}
		if worst == nil || Permanent(got.err) {
			worst = got.err
		}
	}
	if parent.Err() != nil {
		return "", nil, advise(parent.Err())
	}
	return "", nil, worst
}

func probe(ctx context.Context, opts []kgo.Opt, address string) ([]string, error) {
	var steps handshake
	cl, err := NewClient(append(slices.Clone(opts),
		kgo.SeedBrokers(address), kgo.WithHooks(&steps), kgo.WithContext(ctx))...)
	if err != nil {
		return nil, Refusal(err)
	}
	defer cl.Close()

	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for every topic
	response, err := request.RequestWith(ctx, cl.SeedBrokers()[0])
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, steps.advise(err)
	}
	var advertised []string
	for _, broker := range response.Brokers {
		advertised = append(advertised, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	return advertised, nil
}

// handshake notes how far a connection got. A broker often refuses by hanging up, and only the step tells why.
type handshake struct {
	versionsRead, saslBegun, credentialsSent atomic.Bool
}

func (h *handshake) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	switch kmsg.Key(key) {
	case kmsg.ApiVersions:
		h.versionsRead.Store(e2e.Err() == nil)
	case kmsg.SASLHandshake:
		h.saslBegun.Store(true)
	case kmsg.SASLAuthenticate:
		h.credentialsSent.Store(true)
	default:
	}
}

func (h *handshake) advise(err error) error {
	switch {
	case !hungUp(err):
		return advise(err)
	case h.credentialsSent.Load():
		return &advisedError{advice{wrongCredentials, true}, err}
	case h.versionsRead.Load() && !h.saslBegun.Load():
		return &advisedError{advice{missingSASL, true}, err}
	default:
		// Not permanent: a proxy in front of a broker that is down does the same.
		return &advisedError{advice{words: "the broker hung up at once: check that it is running, " +
			"and that --kafka-tls, --kafka-tls-cert and --kafka-sasl fit this port"}, err}
	}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

// stallLimit is how long a trial may go without progress.
const stallLimit = time.Minute

// stage is what one trial runs on: new topics, a receiver, a producer and the processes measured.
type stage struct {
	*bench
	trial
	binary testbed.Binary
	label  string
	// abort ends the trial's context, from any goroutine.
	abort context.CancelCauseFunc

	// broker is the shared one, unless the trial has a proxy or runs dev.
	broker   *testbed.Broker
	proxy    *proxy
	names    topics.Names
	client   *kgo.Client
	producer *producer
	receiver *receiver
	// produced counts the events planned so far.
	produced int
	// order is nil unless the trial is strict.
	order *order

	processes  []*testbed.Process
	processors []*testbed.Processor // the same, if they are eep-stream
	// apiAddr is that of the processor started last.
	apiAddr string
	// sealKeys is empty unless the trial is sealed.
	sealKeys seal.Keys

	// peakBytes is the most that any one process has held. It is kept only under a cap.
	peakBytes atomic.Int64
	watchers  sync.WaitGroup
	figures   map[string]float64
}

func (s *stage) open(ctx context.Context) (err error) {
	s.names = topics.NamesFor("bench-"+rand.Text()[:8]+".", "")
	if s.strict {
		s.order = newOrder()
	}
	if s.sealed {
		if s.sealKeys, err = seal.NewKeys([][]byte{[]byte(sealKey)}); err != nil {
			return err
		}
	}
	if err := s.openBroker(ctx); err != nil {
		return err
	}
	if s.client, err = s.broker.Client(); err != nil {
		return err
	}
	if s.dev {
		if err := s.start(); err != nil {
			return err
		}
		err = s.awaitReady(ctx)
	} else {
		err = s.createTopics(ctx)
	}
	if err != nil {
		return err
	}
	if s.producer, err = newProducer(s.broker, s.names.Events, s.trial); err != nil {
		return err
	}
	if s.receiver, err = startReceiver(s.trial, s.certificates); err != nil {
		return err
	}
	s.plan(0, s.partitions, s.tenants) // until there is traffic, any delivery is a fault
	return nil
}

func (s *stage) openBroker(ctx context.Context) (err error) {
	switch {
	case s.dev:
		s.broker = &testbed.Broker{Name: "the broker of dev"}
		s.broker.Addrs, err = testbed.FreeAddrs(1)
	case s.roundTrip > 0:
		s.broker, s.proxy, err = startDistantBroker(ctx, s.realKafka, s.roundTrip)
	default:
		s.broker = s.bench.broker
	}
	return err
}

func (s *stage) createTopics(ctx context.Context) error {
	settings := map[string]*string{"message.timestamp.type": new("LogAppendTime"), "max.message.bytes": new(strconv.Itoa(9 << 20))}
	if _, err := kadm.NewClient(s.client).CreateTopic(ctx, int32(s.partitions), -1, settings, s.names.Events); err != nil {
		return fmt.Errorf("creating topic %s: %w", s.names.Events, err)
	}
	return topics.Ensure(ctx, s.client, s.names, true, slog.New(slog.DiscardHandler))
}

// close also works after a failed open.
func (s *stage) close() error {
	for _, process := range s.processes {
		process.Kill()
	}
	s.watchers.Wait()
	if s.receiver != nil {
		s.receiver.close()
	}
	if s.producer != nil && s.producer.client != nil {
		s.producer.client.Close()
	}
	if s.proxy != nil {
		defer s.proxy.close()
		defer s.broker.Close()
	}
	if s.client == nil {
		return nil
	}
	defer s.client.Close()
	if s.dev {
		return os.RemoveAll(s.dataDir())
	}
	ctx, cancel := context.WithTimeout(context.Background(), stallLimit)
	defer cancel()
	n := s.names
	all := []string{n.Events, n.Subscriptions, n.Status, n.Checkpoints, n.DeadLetters, n.Deliveries, n.Keys, n.Notices, n.Activity}
	if _, err := kadm.NewClient(s.client).DeleteTopics(ctx, all...); err != nil {
		return fmt.Errorf("deleting the topics %s*: %w", n.Prefix(), err)
	}
	return nil
}

// group is named after the events topic.
func (s *stage) group() string { return s.names.Events }

// start starts the contender, and does not wait for it.
func (s *stage) start() error {
	switch s.contender {
	case relay:
		return s.launch(exec.Command(s.relayPath, "-brokers", s.broker.Seeds(), "-topic", s.names.Events,
			"-url", s.receiver.url(0)+subscriberPath, "-secret", s.secret(),
			"-batch", strconv.Itoa(s.batch), "-subscribers", strconv.Itoa(s.copies())))
	case telegraf:
		cmd, err := s.telegrafCommand()
		if err != nil {
			return err
		}
		return s.launch(cmd)
	}
	for range max(s.processorCount, 1) {
		if err := s.startProcessor(); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) startProcessor() error {
	admin, err := testbed.FreeAddrs(1)
	if err != nil {
		return err
	}
	args := []string{"run", "--brokers", s.broker.Seeds()}
	if s.dev {
		args = []string{"dev", "--kafka-listen", s.broker.Seeds(), "--data-dir", s.dataDir()}
	} else if s.proxy != nil {
		args = []string{"run", "--brokers", s.proxy.addr()}
	}
	args = append(args, "--admin-listen", admin[0], "--topic-prefix", s.names.Prefix(), "--group", s.group(), "--allow-network", "127.0.0.1/32")
	if s.bufferMiB > 0 {
		args = append(args, "--max-buffer-bytes", fmt.Sprintf("%dMiB", s.bufferMiB))
	}
	if s.profileDir != "" {
		args = append(args, "--pprof")
	}
	if s.noActivity {
		args = append(args, "--create-topics=false")
	}
	keyFlags, err := s.keyFlags()
	if err != nil {
		return err
	}
	args = append(args, keyFlags...)
	cmd := s.binary.Command(args...)
	if s.openFiles > 0 {
		// This sets the hard limit too, up to which Go would raise the other.
		limited := fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, s.openFiles)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", limited, cmd.Path}, args...)
	}
	if err := s.launch(cmd); err != nil {
		return err
	}
	s.processors = append(s.processors, &testbed.Processor{Process: s.processes[len(s.processes)-1], AdminAddr: admin[0]})
	return nil
}

func (s *stage) dataDir() string { return filepath.Join(s.workDir, s.names.Prefix()+"data") }

func (s *stage) launch(cmd *exec.Cmd) error {
	if s.tls {
		cmd.Env = append(cmd.Environ(), "SSL_CERT_FILE="+s.certificates.CAFile)
	}
	process, err := testbed.StartProcess(cmd)
	if err != nil {
		return err
	}
	s.processes = append(s.processes, process)
	if s.capMiB > 0 {
		s.watch(process)
	}
	return nil
}

// stop lets the processors end cleanly.
func (s *stage) stop() error {
	for _, process := range s.processes {
		if err := process.Stop(20 * time.Second); err != nil {
			return shortfall{err}
		}
	}
	s.processes, s.processors = nil, nil
	return nil
}

// await calls check until it returns nil. It gives up when a process ends, or the error stays the same for too long.
// The pause is fixed, since some waits are timed.
func (s *stage) await(ctx context.Context, pause time.Duration, check func() error) error {
	var complaint string
	var since time.Time
	for {
		err := check()
		if err == nil {
			return nil
		}
		for _, process := range s.processes {
			if process.Exited() {
				return shortfall{fmt.Errorf("%s ended while %w", s.contender, err)}
			}
		}
		if err.Error() != complaint {
			complaint, since = err.Error(), time.Now()
		} else if time.Since(since) > stallLimit {
			return shortfall{fmt.Errorf("no progress for %s: %w", stallLimit, err)}
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func (s *stage) awaitReady(ctx context.Context) error {
	return s.await(ctx, 5*time.Millisecond, func() error {
		for _, processor := range s.processors {
			if _, err := processor.Get("/readyz"); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitBalance waits until each processor owns its share of the partitions.
func (s *stage) awaitBalance(ctx context.Context) error {
	return s.await(ctx, 100*time.Millisecond, func() error {
		for _, processor := range s.processors {
			metrics, err := processor.Metrics()
			if err != nil {
				return err
			}
			if owned := int(metrics.Sum("eep_partitions_owned")); owned != s.partitions/len(s.processors) {
				return fmt.Errorf("a processor owns %d of %d partitions", owned, s.partitions)
			}
		}
		return nil
	})
}

// awaitDelivery returns once the ledger is complete, or as soon as it has a fault.
func (s *stage) awaitDelivery(ctx context.Context, l *ledger) error {
	err := s.await(ctx, 20*time.Millisecond, func() error {
		if tally := l.read(); tally.fault == nil {
			return tally.verdict()
		}
		return nil
	})
	return errors.Join(err, l.read().fault)
}

// awaitRead waits until the processors have read that many events since they started, and no more are left.
func (s *stage) awaitRead(ctx context.Context, events int) error {
	return s.await(ctx, 200*time.Millisecond, func() error {
		metrics, err := s.metrics()
		if err != nil {
			return err
		}
		if read := int(metrics.Sum("eep_events_read_total")); read < events || metrics.Sum("eep_head_lag_events") > 0 {
			return fmt.Errorf("%d of %d events are read", read, events)
		}
		return nil
	})
}

// awaitCommit waits until the group's offsets have passed every event.
func (s *stage) awaitCommit(ctx context.Context) error {
	if s.hanging > 0 { // hanging subscribers keep the offsets from ever advancing
		return nil
	}
	return s.await(ctx, 50*time.Millisecond, func() error {
		lag, err := s.groupLag(ctx)
		if err == nil && lag > 0 {
			return fmt.Errorf("%d events are not committed", lag)
		}
		return err
	})
}

func (s *stage) groupLag(ctx context.Context) (int64, error) {
	offsets, err := kadm.NewClient(s.client).FetchOffsets(ctx, s.group())
	if err != nil {
		return 0, fmt.Errorf("reading the group's offsets: %w", err)
	}
	lag := int64(s.produced)
	offsets.Each(func(offset kadm.OffsetResponse) { lag -= max(offset.At, 0) })
	return lag, nil
}

// metrics adds up the processors' own figures.
func (s *stage) metrics() (testbed.Metrics, error) {
	sum := testbed.Metrics{}
	for _, processor := range s.processors {
		metrics, err := processor.Metrics()
		if err != nil {
			return nil, err
		}
		for series, value := range metrics {
			sum[series] += value
		}
	}
	return sum, nil
}

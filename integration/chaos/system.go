package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

const (
	brokerCount    = 3
	processorCount = 3
	// patience bounds each wait for the system to recover.
	patience = 3 * time.Minute
)

// system is everything under test.
type system struct {
	dir string
	// released is empty in a checkout without that commit.
	current, released testbed.Binary
	kafka             *testbed.Cluster
	client            *kgo.Client
	processors        [processorCount]*testbed.Processor
	// binaries holds what is started in each place.
	binaries [processorCount]testbed.Binary
	// topicFlags goes to every start once the second topic is added, since one that leaves it out is refused.
	topicFlags  []string
	load        *load
	everStarted []*testbed.Processor
	subscribers []*subscriber
}

func (s *system) start(ctx context.Context, releasedCommit string) (err error) {
	if s.dir, err = os.MkdirTemp("", "eep-chaos-"); err != nil {
		return err
	}
	if s.current, err = testbed.Build(ctx, s.dir); err != nil {
		return err
	}
	if err := s.buildReleased(ctx, releasedCommit); err != nil {
		return err
	}
	if s.kafka, err = testbed.StartCluster(ctx, brokerCount, nil); err != nil {
		return err
	}
	if s.client, err = s.kafka.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1)); err != nil {
		return err
	}
	for i := range s.processors {
		s.binaries[i] = cmp.Or(s.released, s.current)
		if err := s.launch(i); err != nil {
			return err
		}
	}
	for _, p := range s.processors {
		if err := p.AwaitReady(ctx, patience); err != nil {
			return err
		}
	}
	s.subscribers = newSubscribers()
	for _, sub := range s.subscribers {
		if err := sub.write(ctx, s.client, false); err != nil {
			return err
		}
	}
	return nil
}

func (s *system) buildReleased(ctx context.Context, commit string) error {
	root, err := testbed.Output(ctx, ".", "go", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return err
	}
	source, err := testbed.Extract(strings.TrimSpace(root), commit)
	if errors.Is(err, testbed.ErrNotInHistory) {
		return nil
	} else if err != nil {
		return err
	}
	s.released, err = testbed.BuildFrom(ctx, source, filepath.Join(s.dir, "released"))
	return err
}

// launch starts a new processor in the given place.
func (s *system) launch(place int) error {
	p, err := s.binaries[place].StartProcessor(append([]string{"--brokers", s.kafka.Seeds(), "--allow-network", "127.0.0.1/32",
		"--session-timeout", testbed.MinSessionTimeout.String(),
		"--delivery-timeout", "3s", "--retry-schedule", "200ms,500ms,1s,2s", "--pause-after-failures", "1000000",
		// Small enough that a subscriber who is down for seconds has to catch up from the log.
		"--max-buffer-bytes", "1MiB"}, s.topicFlags...)...)
	if err != nil {
		return err
	}
	s.processors[place] = p
	s.everStarted = append(s.everStarted, p)
	// A SIGTERM before its first line might come before its handler, and would end it like a kill.
	for patience := time.Now().Add(10 * time.Second); p.Output() == "" && !p.Exited() && time.Now().Before(patience); {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// replace stops a processor in good order, and starts the next in its place.
func (s *system) replace(place int) error {
	log.Printf("stopping processor %d", s.processors[place].PID())
	if err := s.processors[place].Stop(time.Minute); err != nil {
		return err
	}
	return s.launch(place)
}

// checkProcessors returns an error if one has ended by itself, which no fault should cause.
func (s *system) checkProcessors() error {
	for _, p := range s.processors {
		if p.Exited() {
			return fmt.Errorf("processor %d ended by itself with status %d:\n%s", p.PID(), p.ExitCode(), p.Tail(40))
		}
	}
	return nil
}

func (s *system) stopProcessors() (err error) {
	for _, p := range s.processors {
		err = errors.Join(err, p.Stop(time.Minute))
	}
	return err
}

// drain waits until nothing is owed, or until nothing more has arrived for a long time.
func (s *system) drain(ctx context.Context) tally {
	best := s.tally()
	for progressed := time.Now(); best.lost > 0 && time.Since(progressed) < patience && ctx.Err() == nil; {
		pause(ctx, time.Second)
		now := s.tally()
		if now.lost < best.lost {
			progressed = time.Now()
		}
		best = now
	}
	for _, sub := range s.subscribers {
		log.Printf("%-10s %+v", sub.id, count(sub.Acknowledged(), s.load.streams, sub.selects))
	}
	return best
}

func (s *system) tally() (total tally) {
	for _, sub := range s.subscribers {
		total.add(count(sub.Acknowledged(), s.load.streams, sub.selects))
	}
	return total
}

// close ends everything. After a failure it leaves the processors' logs behind, with the goroutines of those running.
func (s *system) close(failed bool) {
	for i, p := range s.everStarted {
		p.KillWithStacks()
		if err := os.WriteFile(filepath.Join(s.dir, fmt.Sprintf("%02d-pid-%d.log", i, p.PID())), []byte(p.Output()), 0o600); err != nil {
			log.Print(err)
		}
	}
	for _, sub := range s.subscribers {
		sub.Close()
	}
	if s.client != nil {
		s.client.Close()
	}
	if s.kafka != nil {
		s.kafka.Close()
	}
	if failed && len(s.everStarted) > 0 {
		log.Printf("the processors' logs are in %s", s.dir)
		return
	}
	os.RemoveAll(s.dir)
}

func pause(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

// afterRestart lets fill write a backlog while the processor is stopped, and then has it delivered and committed.
// The peak is that of the second start.
func (s *stage) afterRestart(ctx context.Context, fill func() (*ledger, error)) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	if err := s.stopAndForget(); err != nil {
		return err
	}
	l, err := fill()
	if err != nil {
		return err
	}
	if err := s.start(); err != nil {
		return err
	}
	if err := s.awaitDelivery(ctx, l); err != nil {
		return err
	}
	return s.awaitCommit(ctx)
}

// stopAndForget stops the processors, and starts the peak anew.
func (s *stage) stopAndForget() error {
	if err := s.stop(); err != nil {
		return err
	}
	s.watchers.Wait()
	s.peakBytes.Store(0)
	return nil
}

// planLarge is plan for the trial's large events, which are all for the first tenant.
func (s *stage) planLarge(events int) (*ledger, error) {
	large, err := syntheticCorpus(s.largeBytes)
	if err != nil {
		return nil, err
	}
	return s.announce(spreadTraffic(large, s.produced, events, s.partitions, 1)), nil
}

func (r *round) largeBatch() (rows []row) {
	t := r.light()
	t.partitions, t.tenants, t.bufferMiB, t.capMiB, t.largeBytes = 1, 1, 16, 1024, 500_000
	for _, events := range []int{1000, 3000} {
		f := r.explore(fmt.Sprintf("one zstd batch of %s events of 500 KB, 16 MiB buffer", grouped(events)), t, func(ctx context.Context, s *stage) error {
			return s.afterRestart(ctx, func() (*ledger, error) {
				l, err := s.planLarge(events)
				if err != nil {
					return nil, err
				}
				batch, err := encodeBatch(l.traffic, 0, events, true)
				if err != nil {
					return nil, err
				}
				s.figures["batch KB"] = float64(len(batch)) / 1000
				return l, s.produceBatches(ctx, batch)
			})
		})
		rows = append(rows, f.row("peak MiB", f.peakMiB, atMost(300)))
	}
	return rows
}

func (r *round) largeEvents() []row {
	t := r.light()
	t.partitions, t.tenants, t.bufferMiB, t.largeBytes = 32, 1, 64, 7<<20
	t.endpointDelay = 500 * time.Millisecond // so that every partition holds events at once
	f := r.explore("7 MiB events on 32 partitions, 64 MiB buffer", t, func(ctx context.Context, s *stage) error {
		return s.afterRestart(ctx, func() (*ledger, error) {
			l, err := s.planLarge(4 * s.partitions)
			if err != nil {
				return nil, err
			}
			return l, s.producer.produce(ctx, l, 0)
		})
	})
	return []row{f.row("peak MiB", f.peakMiB, atMost(340))}
}

func (r *round) listDeadLetters() []row {
	const letters = 300_000
	f := r.explore("dead-letters list of 300,000", r.light(), func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		if err := s.addDeadLetters(ctx, letters/10); err != nil {
			return err
		}
		few, err := s.listLetters(ctx, letters/10)
		if err != nil {
			return err
		}
		if err := s.addDeadLetters(ctx, letters-letters/10); err != nil {
			return err
		}
		if err := s.stopAndForget(); err != nil {
			return err
		}
		all, err := s.listLetters(ctx, letters)
		if err == nil {
			s.figures["tenth MiB"], s.figures["ratio"] = few, all/few
		}
		return err
	})
	return []row{f.row("peak ÷ that with a tenth", f.get("ratio"), atMost(1.5))}
}

// addDeadLetters has the processor write them, for records that are not JSON.
func (s *stage) addDeadLetters(ctx context.Context, letters int) error {
	records := make([]*kgo.Record, letters)
	for i := range records {
		records[i] = &kgo.Record{Partition: int32(i % s.partitions), Value: s.trial.corpus.event(i, 0)[1:]}
	}
	if err := s.producer.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("producing invalid records: %w", err)
	}
	s.produced += letters
	return s.awaitCommit(ctx)
}

// listLetters runs the command, and returns its peak in MiB.
func (s *stage) listLetters(ctx context.Context, letters int) (float64, error) {
	process, err := testbed.StartProcess(s.binary.Command("dead-letters", "list", "--brokers", s.broker.Seeds(), "--topic-prefix", s.names.Prefix()))
	if err != nil {
		return 0, err
	}
	defer process.Kill()
	peak := s.watch(process)
	if err := process.Wait(ctx); err != nil {
		return 0, fmt.Errorf("listing the dead letters: %w\n%s", err, process.Tail(5))
	}
	if listed := strings.Count(process.Output(), event.CodeNotAnObject); listed != letters {
		return 0, fmt.Errorf("%d of %d dead letters are listed", listed, letters)
	}
	return mebibytes(peak()), nil
}

func (r *round) restartDev() []row {
	t := r.light()
	t.dev, t.tenants, t.batch, t.eager, t.timed, t.largeBytes = true, 1, standardBatch, true, false, 10_000
	f := r.explore("dev restarted on a log of 958 MB", t, func(ctx context.Context, s *stage) error {
		if err := s.awaitActive(ctx, 0, s.tenants); err != nil {
			return err
		}
		// In steps, so that the first peak is that of keeping up, and not of a full buffer.
		for range 100 {
			l, err := s.planLarge(958)
			if err != nil {
				return err
			}
			if err := s.deliver(ctx, l, 0); err != nil {
				return err
			}
		}
		running := mebibytes(s.peakBytes.Load())
		if err := s.stopAndForget(); err != nil {
			return err
		}
		started := time.Now()
		if err := s.begin(ctx); err != nil {
			return err
		}
		s.figures["running MiB"], s.figures["restart seconds"] = running, time.Since(started).Seconds()
		return nil
	})
	return []row{f.row("peak ÷ that while the log was written", f.peakMiB/f.get("running MiB"), atMost(1.5))}
}

package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

func (r *round) commits() (rows []row) {
	const seconds = 12
	for _, c := range []struct{ partitions, millis int }{{64, 50}, {256, 20}, {1000, 2}} {
		t := r.light()
		t.partitions, t.roundTrip = c.partitions, time.Duration(c.millis)*time.Millisecond
		f := r.explore(fmt.Sprintf("%s partitions at a round trip of %d ms", grouped(c.partitions), c.millis), t, func(ctx context.Context, s *stage) error {
			if err := s.begin(ctx); err != nil {
				return err
			}
			// Every partition has something to commit each second.
			rate := max(lightRate, s.partitions)
			if err := s.deliver(ctx, s.plan(seconds*rate, s.partitions, s.tenants), rate); err != nil {
				return err
			}
			lag, err := s.groupLag(ctx)
			if err != nil {
				return err
			}
			metrics, err := s.metrics()
			if err != nil {
				return err
			}
			s.figures["failed"], s.figures["lag"] = metrics.Sum("eep_commit_failures_total"), float64(lag)/float64(rate)
			return s.awaitCommit(ctx)
		})
		rows = append(rows, f.row("failed commits", f.get("failed"), atMost(0)), f.more("group lag, in seconds of traffic", f.get("lag"), atMost(2)))
	}
	return rows
}

func (r *round) idlePartitions() []row {
	t := r.light()
	t.partitions, t.roundTrip = 1000, 2*time.Millisecond
	f := r.explore("1,000 idle partitions", t, func(ctx context.Context, s *stage) error {
		defer func() {
			connections, _ := s.proxy.counts()
			s.figures["connections"] = float64(connections)
		}()
		if err := s.begin(ctx); err != nil {
			return err
		}
		if err := s.awaitCommit(ctx); err != nil {
			return err
		}
		s.idle = 5 * time.Second
		_, before := s.proxy.counts()
		started := time.Now()
		cores, err := s.watchIdle(ctx)
		if err != nil {
			return err
		}
		_, after := s.proxy.counts()
		s.figures["CPU"], s.figures["requests"] = 100*cores, float64(after-before)/time.Since(started).Seconds()
		return s.deliver(ctx, s.plan(s.tenants, s.tenants, s.tenants), 0)
	})
	return []row{
		f.row("most connections to Kafka", f.get("connections"), atMost(40)),
		f.more("peak MiB", f.peakMiB, atMost(200)),
		f.more("% of a core while idle", f.get("CPU"), goal{}),
		f.more("requests to Kafka a second while idle", f.get("requests"), goal{}),
	}
}

func (r *round) batchSizes() (rows []row) {
	sizesKB := []int{16, 120, 140, 300, 600, 1000}
	name := func(kB int) string { return fmt.Sprintf("MB/s with batches of %s KB", grouped(kB)) }
	t := r.light()
	t.partitions, t.tenants, t.batch, t.eager, t.timed, t.roundTrip = 1, 1, standardBatch, true, false, 20*time.Millisecond
	f := r.explore("one partition at a round trip of 20 ms", t, func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		for _, kB := range sizesKB {
			rate, err := s.readBatchesOf(ctx, kB*1000, r.scaled(100e6))
			if err != nil {
				return err
			}
			s.figures[name(kB)] = rate / 1e6
		}
		return s.awaitCommit(ctx)
	})
	var rates []float64
	for _, kB := range sizesKB {
		rates, rows = append(rates, f.get(name(kB))), append(rows, f.more(name(kB), f.get(name(kB)), goal{}))
	}
	return slices.Insert(rows, 0, f.row("the worst rate ÷ the best", slices.Min(rates)/slices.Max(rates), atLeast(0.5)))
}

// readBatchesOf writes a volume in record batches of one size, and returns the bytes a second at which it is delivered.
func (s *stage) readBatchesOf(ctx context.Context, batchBytes, volume int) (float64, error) {
	const recordBytes = syntheticBytes + 10
	events, batches := batchBytes/recordBytes, make([][]byte, max(volume/batchBytes, 1))
	l := s.plan(events*len(batches), 1, 1)
	for i := range batches {
		var err error
		if batches[i], err = encodeBatch(l.traffic, i*events, (i+1)*events, false); err != nil {
			return 0, err
		}
	}
	// Frozen, the processor finds a backlog however fast the batches are written.
	s.processes[0].Freeze()
	err := s.produceBatches(ctx, batches...)
	s.processes[0].Thaw()
	if err != nil {
		return 0, err
	}
	started := time.Now()
	if err := s.awaitDelivery(ctx, l); err != nil {
		return 0, err
	}
	return float64(len(batches)*len(batches[0])) / l.read().lastArrival.Sub(started).Seconds(), nil
}

func (r *round) hotPartition() []row {
	const rate, seconds = 10_000, 6
	run := func(how string, partitions int) finding {
		t := r.light()
		t.partitions, t.batch, t.endpointDelay = partitions, standardBatch, 200*time.Millisecond
		return r.explore("10,000 events a second on one partition, 200 ms endpoints, "+how, t, func(ctx context.Context, s *stage) error {
			if err := s.begin(ctx); err != nil {
				return err
			}
			l := s.plan(seconds*rate, 1, s.tenants)
			if err := s.deliver(ctx, l, rate); err != nil {
				return err
			}
			s.figures["requests"], s.figures["p99"] = float64(l.read().requests), l.delay(99).Seconds()
			return s.awaitCommit(ctx)
		})
	}
	alone, among := run("alone", 1), run("among 256", 256)
	return []row{
		alone.row("p99 in seconds", alone.get("p99"), goal{}),
		among.row("p99 ÷ alone", among.get("p99")/alone.get("p99"), atMost(1.5)),
		among.more("requests ÷ alone", among.get("requests")/alone.get("requests"), atMost(1.5)),
	}
}

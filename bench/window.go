package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// result is what a trial measured. Its zero value is that of a trial that did not count.
type result struct {
	counted                       bool
	deliveries, requests, repeats int
	bodyBytes                     int
	connections                   int // opened within the window
	wall, cpu                     time.Duration
	peakBytes                     int64
	// kafkaBytes is all that the processes read, less the receiver's replies.
	kafkaBytes, logBytes int64
	p50, p99             time.Duration

	// These come from the processors' own metrics.
	collections, fetchedBytes, catchUpBytes, logDropped float64

	peakBytesWhileDown     int64
	registering, reloading time.Duration
	idleCores              float64
}

// figure returns NaN if the trial did not count, so that everything computed from it is NaN too.
func (r result) figure(value float64) float64 {
	if !r.counted {
		return math.NaN()
	}
	return value
}

func (r result) perSecond() float64    { return r.figure(float64(r.deliveries) / r.wall.Seconds()) }
func (r result) perCPUSecond() float64 { return r.figure(float64(r.deliveries) / r.cpu.Seconds()) }
func (r result) peakMiB() float64      { return r.figure(float64(r.peakBytes) / (1 << 20)) }
func (r result) logsRead() float64     { return r.figure(float64(r.kafkaBytes) / float64(r.logBytes)) }
func (r result) p99Millis() float64    { return r.figure(1000 * r.p99.Seconds()) }

func (r result) String() string {
	if r.deliveries == 0 {
		return fmt.Sprintf("registered in %.2f s, reloaded in %.2f s, idle at %.2f%%, peak %.0f MiB",
			r.registering.Seconds(), r.reloading.Seconds(), 100*r.idleCores, r.peakMiB())
	}
	text := fmt.Sprintf("%s deliveries in %s requests, %d new connections, %d repeats, %.1f s, %.2f CPU-s, %s per CPU-s, peak %.0f MiB, read %.2f logs",
		grouped(r.deliveries), grouped(r.requests), r.connections, r.repeats, r.wall.Seconds(), r.cpu.Seconds(), number(r.perCPUSecond()), r.peakMiB(), r.logsRead())
	if r.collections > 0 {
		text += fmt.Sprintf(" (%.2f to catch up), %.0f collections", r.catchUpBytes/float64(r.logBytes), r.collections)
	}
	if r.p99 > 0 {
		text += fmt.Sprintf(", p50 %s, p99 %s", r.p50.Round(time.Microsecond), r.p99.Round(time.Microsecond))
	}
	return text
}

// window is the part of a trial that is measured. It is the same for every contender.
type window struct {
	stage       *stage
	opened      time.Time
	usage       usage
	metrics     testbed.Metrics
	replyBytes  int64
	connections int64
	profile     *profile
}

// openWindow begins the measurement, and then calls start if the contender's start-up belongs to it.
func (s *stage) openWindow(ctx context.Context, start func() error) (w *window, err error) {
	runtime.GC() // this process holds the embedded broker's data, and should start each window in the same state
	w = &window{stage: s, replyBytes: s.receiver.counts.written.Load(), connections: s.receiver.counts.accepted.Load()}
	if w.metrics, err = s.metrics(); err != nil {
		return nil, err
	}
	if w.usage, err = readUsage(s.processes); err != nil {
		return nil, err
	}
	w.opened = time.Now()
	if start != nil {
		if err := start(); err != nil {
			return nil, err
		}
	}
	w.profile, err = s.startProfile(ctx, s.label)
	return w, err
}

// close ends the window of a complete ledger. The clock stopped at the last arrival,
// but the CPU is counted until the offsets are committed, so that work put off until then is paid for.
func (w *window) close(ctx context.Context, l *ledger) (result, error) {
	s := w.stage
	if err := s.awaitCommit(ctx); err != nil {
		return result{}, err
	}
	used, err := readUsage(s.processes)
	if err != nil {
		return result{}, err
	}
	replyBytes := s.receiver.counts.written.Load() - w.replyBytes
	if err := w.profile.save(); err != nil {
		return result{}, err
	}
	metrics, err := s.metrics()
	if err != nil {
		return result{}, err
	}
	grown := func(name string, labels ...string) float64 {
		return metrics.Sum(name, labels...) - w.metrics.Sum(name, labels...)
	}
	tally := l.read()
	return result{
		deliveries:   l.owed,
		wall:         tally.lastArrival.Sub(w.opened),
		cpu:          used.cpu - w.usage.cpu,
		peakBytes:    used.peakBytes,
		kafkaBytes:   used.readBytes - w.usage.readBytes - replyBytes,
		logBytes:     s.producer.logBytes.Load(),
		p50:          l.delay(50),
		p99:          l.delay(99),
		collections:  grown("go_gc_duration_seconds_count"),
		fetchedBytes: grown("eep_fetched_bytes_total"),
		catchUpBytes: grown("eep_fetched_bytes_total", `reader="catch_up"`),
		logDropped:   grown("eep_delivery_log_dropped_total"),
		requests:     tally.requests,
		bodyBytes:    tally.bodyBytes,
		repeats:      tally.repeats,
		connections:  int(s.receiver.counts.accepted.Load() - w.connections),
	}, tally.verdict()
}

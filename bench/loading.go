package main

import (
	"context"
	"time"
)

// settling is the pause between a processor's start and the time it counts as idle.
const settling = 2 * time.Second

func (s *stage) measureLoading(ctx context.Context) (r result, err error) {
	l := s.expect(s.partitions * s.tenants)
	r.registering, err = s.timeStart(ctx, "registering", func() error { return s.awaitActive(ctx, 0, s.subscribers()) })
	if err != nil {
		return result{}, err
	}
	first, err := readUsage(s.processes)
	if err != nil {
		return result{}, err
	}
	if err := s.stop(); err != nil {
		return result{}, err
	}
	if r.reloading, err = s.timeStart(ctx, "reloading", func() error { return s.awaitReady(ctx) }); err != nil {
		return result{}, err
	}
	// A processor that is ready must also deliver.
	if err := s.producer.produce(ctx, l, 0); err != nil {
		return result{}, err
	}
	if err := s.awaitDelivery(ctx, l); err != nil {
		return result{}, err
	}
	if s.idle > 0 {
		if r.idleCores, err = s.watchIdle(ctx); err != nil {
			return result{}, err
		}
	}
	second, err := readUsage(s.processes)
	r.peakBytes = max(first.peakBytes, second.peakBytes)
	return r, err
}

// timeStart starts the processor, calls loaded to wait for it, and returns the time taken.
func (s *stage) timeStart(ctx context.Context, phase string, loaded func() error) (time.Duration, error) {
	started := time.Now()
	if err := s.start(); err != nil {
		return 0, err
	}
	profile, err := s.startProfile(ctx, s.label+" "+phase)
	if err != nil {
		return 0, err
	}
	if err := loaded(); err != nil {
		return 0, err
	}
	took := time.Since(started)
	return took, profile.save()
}

// watchIdle returns the share of a core that the processor uses while nothing happens.
func (s *stage) watchIdle(ctx context.Context) (float64, error) {
	if err := sleep(ctx, settling); err != nil {
		return 0, err
	}
	profile, err := s.startProfile(ctx, s.label+" idle")
	if err != nil {
		return 0, err
	}
	before, err := readUsage(s.processes)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	if err := sleep(ctx, s.idle); err != nil {
		return 0, err
	}
	after, err := readUsage(s.processes)
	if err != nil {
		return 0, err
	}
	return (after.cpu - before.cpu).Seconds() / time.Since(started).Seconds(), profile.save()
}

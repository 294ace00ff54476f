package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

// crowd writes that many subscriptions beside the tenants', each changed by edit and with its record
// backdated by age, and waits until all are in the phase.
func (s *stage) crowd(ctx context.Context, size int, age time.Duration, phase state.Phase, edit func(number int, _ *state.Subscription)) error {
	for number := s.tenants; number < s.tenants+size; number++ {
		subscription := s.subscription(number, 0)
		edit(number, subscription)
		s.writeDated(ctx, number, subscription, time.Now().Add(-age))
	}
	if err := s.client.Flush(ctx); err != nil {
		return err
	}
	return s.awaitPhase(ctx, phase, s.tenants, s.tenants+size)
}

func (s *stage) addActive(ctx context.Context, size int) error {
	return s.crowd(ctx, size, 0, state.Active, func(int, *state.Subscription) {})
}

func (s *stage) pause(ctx context.Context, size int) error {
	return s.crowd(ctx, size, 0, state.Paused, func(_ int, subscription *state.Subscription) { subscription.Paused = true })
}

// expire gives them a lease that has already ended, since the shortest lasts five minutes.
func (s *stage) expire(ctx context.Context, size int) error {
	keepTimes := []kadm.AlterConfig{{Name: "message.timestamp.type", Value: new("CreateTime")}}
	if _, err := kadm.NewClient(s.client).AlterTopicConfigs(ctx, keepTimes, s.names.Subscriptions); err != nil {
		return fmt.Errorf("changing the settings of %s: %w", s.names.Subscriptions, err)
	}
	return s.crowd(ctx, size, 301*time.Second, state.Expired, func(_ int, subscription *state.Subscription) { subscription.LeaseSeconds = 300 })
}

func (r *round) dormant() (rows []row) {
	for _, c := range []struct {
		size, partitions int
		phase            state.Phase
		stop             func(*stage, context.Context, int) error
	}{
		{100_000, 8, state.Paused, (*stage).pause},
		{20_000, 64, state.Paused, (*stage).pause},
		{20_000, 64, state.Expired, (*stage).expire},
	} {
		t := r.light()
		t.partitions = c.partitions
		f := r.explore(fmt.Sprintf("%s %s on %d partitions", grouped(c.size), c.phase, c.partitions), t, func(ctx context.Context, s *stage) error {
			if err := s.begin(ctx); err != nil {
				return err
			}
			if err := s.noteCPU(ctx, "without"); err != nil {
				return err
			}
			if err := s.addActive(ctx, c.size); err != nil {
				return err
			}
			if err := c.stop(s, ctx, c.size); err != nil {
				return err
			}
			return s.noteCPU(ctx, "with")
		})
		rows = append(rows,
			f.row("CPU ÷ without them", f.get("with")/f.get("without"), atMost(2)),
			f.more("% of a core", f.get("with"), goal{}))
	}
	return rows
}

// noteCPU measures the percent of a core that light traffic takes, once that has opened its connections.
func (s *stage) noteCPU(ctx context.Context, figure string) error {
	if err := s.deliver(ctx, s.plan(2*lightRate, s.partitions, s.tenants), lightRate); err != nil {
		return err
	}
	profile, err := s.startProfile(ctx, s.label+" "+figure)
	if err != nil {
		return err
	}
	cpu, wall, err := s.spend(ctx, s.plan(5*lightRate, s.partitions, s.tenants), lightRate)
	if err != nil {
		return err
	}
	s.figures[figure] = 100 * cpu.Seconds() / wall.Seconds()
	return profile.save()
}

func (r *round) bulkChanges() []row {
	const size = 100_000
	f := r.explore("100,000 created at once, and then paused", r.light(), func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		if err := s.noteWait(ctx, "created", func() error { return s.addActive(ctx, size) }); err != nil {
			return err
		}
		return s.noteWait(ctx, "paused", func() error { return s.pause(ctx, size) })
	})
	return []row{
		f.row("the others' longest wait as they are created, in seconds", f.get("created"), atMost(1)),
		f.more("the same as they are paused", f.get("paused"), atMost(1)),
	}
}

func (r *round) longLists() []row {
	const size, values = 100, 22_000
	f := r.explore("100 subscriptions with 22,000 values in an `in`", r.light(), func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		lists, recordBytes := map[int]json.RawMessage{}, 0
		for number := s.tenants; number < s.tenants+size; number++ {
			var list []byte
			for i := range values - 1 {
				list = fmt.Appendf(list, `"%07d",`, (number-s.tenants)*values+i)
			}
			lists[number] = fmt.Appendf(nil, `[%s%q]`, list, tenantName(number))
			recordBytes += len(lists[number])
		}
		before := s.peakBytes.Load()
		err := s.noteWait(ctx, "wait", func() error {
			return s.crowd(ctx, size, 0, state.Active, func(number int, subscription *state.Subscription) {
				subscription.Filter.Conditions[1] = filter.Condition{Path: "data.tenant", Op: "in", Value: lists[number]}
			})
		})
		if err != nil {
			return err
		}
		if err := s.deliver(ctx, s.plan(s.tenants+size, s.partitions, s.tenants+size), 0); err != nil {
			return err
		}
		s.figures["growth"] = float64(s.peakBytes.Load()-before) / float64(recordBytes)
		return nil
	})
	return []row{
		f.row("the others' longest wait in seconds", f.get("wait"), atMost(1)),
		f.more("growth of the peak ÷ the records' size", f.get("growth"), atMost(10)),
	}
}

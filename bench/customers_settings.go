package main

import (
	"context"
	"fmt"
	"time"
)

func (r *round) requestRate() (rows []row) {
	for _, c := range []struct {
		how                 string
		batch, events, rate int
	}{
		{"a backlog of single events", 1, 200, 0},
		{"light traffic in batches", standardBatch, 20 * lightRate, lightRate},
	} {
		t := r.light()
		t.tenants, t.processorCount, t.requestRate, t.batch, t.eager = 1, 2, 10, c.batch, true
		f := r.explore("10 requests a second on two processors, "+c.how, t, func(ctx context.Context, s *stage) error {
			if err := s.begin(ctx); err != nil {
				return err
			}
			var first time.Time
			l := s.plan(c.events, s.partitions, s.tenants)
			l.onArrival = func(_ int, now time.Time) {
				if first.IsZero() {
					first = now
				}
			}
			if err := s.deliver(ctx, l, c.rate); err != nil {
				return err
			}
			tally := l.read()
			s.figures["rate"] = float64(tally.requests-1) / tally.lastArrival.Sub(first).Seconds()
			return nil
		})
		rows = append(rows, f.row("requests a second", f.get("rate"), atLeast(9)), f.more("the same", f.get("rate"), atMost(10.5)))
	}
	return rows
}

func (r *round) sealedLoading() []row {
	t := r.standard(loading, 0)
	t.registered = r.subscriptions
	plain := r.run(fmt.Sprintf("loading %s plain subscriptions", grouped(t.registered)), t)
	t.sealed = true
	sealed := r.run(fmt.Sprintf("loading %s sealed subscriptions", grouped(t.registered)), t)
	ratio := func(ofSealed, ofPlain time.Duration) float64 {
		return sealed.figure(ofSealed.Seconds()) / plain.figure(ofPlain.Seconds())
	}
	return []row{
		plain.row().with("seconds until ready after a restart", plain.figure(plain.reloading.Seconds()), goal{}),
		sealed.row().with("÷ plain, until ready after a restart", ratio(sealed.reloading, plain.reloading), atMost(1.3)),
		figure("÷ plain, to verify and activate them", ratio(sealed.registering, plain.registering), atMost(1.3)),
	}
}

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

func (r *round) owners() []row {
	t := r.light()
	t.api = true
	lists := r.explore("an owner of one subscription lists it, beside 100,000 of another's", t, listBesideCrowd)
	loops := r.explore("tests to a hanging endpoint in a loop, and then seeks", t, loopTestsAndSeeks)
	return []row{
		lists.row("ms for a list without them", lists.get("list alone"), goal{}),
		lists.more("ms above twice that", lists.get("list")-2*lists.get("list alone"), atMost(2)),
		lists.more("lists a second by 32 such callers", lists.get("lists"), goal{}),
		lists.more("ms that the deliveries' p99 is then above twice that without callers", lists.get("called")-2*lists.get("quiet"), atMost(20)),
		loops.row("tests left waiting", loops.get("waiting"), atMost(100)),
		loops.more("seeks accepted", loops.get("seeks"), atMost(60)),
		loops.more("bytes read for them ÷ log", loops.get("logs"), goal{}),
	}
}

func listBesideCrowd(ctx context.Context, s *stage) error {
	const size, callers, span = 100_000, 32, 6 * time.Second
	if err := s.begin(ctx); err != nil {
		return err
	}
	c := s.caller(unlimitedKey)
	if _, err := c.must(ctx, call{http.MethodPost, "subscribe", encoded(s.subscription(s.tenants+size, 0))}); err != nil {
		return err
	}
	if err := s.noteListing(ctx, "list alone", c); err != nil {
		return err
	}
	err := s.crowd(ctx, size, 0, state.Active, func(_ int, subscription *state.Subscription) { subscription.Owner = "large" })
	if err != nil {
		return err
	}
	if err := s.noteP99(ctx, "quiet", func() error { return sleep(ctx, span) }); err != nil {
		return err
	}
	if err := s.noteListing(ctx, "list", c); err != nil {
		return err
	}
	return s.noteP99(ctx, "called", func() error {
		var lists atomic.Int64
		started := time.Now()
		err := together(ctx, callers, func(ctx context.Context, _ int) (bool, error) {
			lists.Add(1)
			return time.Since(started) < span, c.listOne(ctx)
		})
		s.figures["lists"] = float64(lists.Load()) / time.Since(started).Seconds()
		return err
	})
}

// noteListing measures the median of 200 lists, one after another, in milliseconds.
func (s *stage) noteListing(ctx context.Context, figure string, c caller) error {
	times := make([]float64, 200)
	for i := range times {
		started := time.Now()
		if err := c.listOne(ctx); err != nil {
			return err
		}
		times[i] = milliseconds(time.Since(started))
	}
	slices.Sort(times)
	s.figures[figure] = median(times)
	return nil
}

func (c caller) listOne(ctx context.Context) error {
	listed, err := c.must(ctx, listCall)
	if err == nil && listed.Count != 1 {
		err = fmt.Errorf("the owner of one subscription is shown %d", listed.Count)
	}
	return err
}

func loopTestsAndSeeks(ctx context.Context, s *stage) error {
	if err := s.addHistory(ctx); err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	// That limit would end the loops before their own limits do.
	a, err := s.newAbuser(ctx, newKey{Limits: map[string]int{limitCalls: 0}})
	if err != nil {
		return err
	}
	created, err := a.must(ctx, a.subscribeCall(0, false, nil))
	if err != nil {
		return err
	}
	if err := s.awaitActiveOverAPI(ctx, created.ID); err != nil {
		return err
	}
	loop := func(kind string, asked call) error {
		return a.hammer(ctx, 5*time.Second, 1, callKind{kind, func() call { return asked }})
	}
	if err := loop("test", testCall(created.ID)); err != nil {
		return err
	}
	s.figures["waiting"] = float64(a.accepted["test"]) - float64(s.receiver.turnedAway.Load())

	before, err := s.metrics()
	if err != nil {
		return err
	}
	if err := loop("seek", seekCall(created.ID)); err != nil {
		return err
	}
	after, err := s.metrics()
	if err != nil {
		return err
	}
	const fetched = "eep_fetched_bytes_total"
	s.figures["seeks"], s.figures["logs"] = float64(a.accepted["seek"]), (after.Sum(fetched)-before.Sum(fetched))/float64(s.producer.logBytes.Load())
	s.report("%s: %s", s.label, a)
	return a.requireAll([]string{"test", "seek"}, nil)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

func (r *round) neighbour() (rows []row) {
	oneTenant := &filter.Filter{Match: "all", Conditions: []filter.Condition{{Path: "data.tenant", Op: "eq", Value: encoded(tenantName(0))}}}
	for _, c := range []struct {
		how   string
		scope *filter.Filter
	}{{"scoped to one tenant", oneTenant}, {"with no scope", nil}} {
		t := r.light()
		t.api = true
		f := r.explore("beside a customer at all its limits, "+c.how, t, func(ctx context.Context, s *stage) error {
			return s.endureNeighbour(ctx, c.scope)
		})
		rows = append(rows,
			f.row("the others' p99 alone, in ms", f.get("alone"), goal{}),
			f.more("ms above twice that, while it subscribes", f.get("subscribing")-2*f.get("alone"), atMost(20)),
			f.more("the same while it seeks, tests, lists and searches", f.get("calling")-2*f.get("alone"), atMost(20)),
			f.more("MiB added to the peak", f.get("added"), atMost(150)))
	}
	return rows
}

func (s *stage) endureNeighbour(ctx context.Context, scope *filter.Filter) error {
	if err := s.addHistory(ctx); err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	if err := s.noteP99(ctx, "alone", func() error { return sleep(ctx, 6*time.Second) }); err != nil {
		return err
	}
	before := s.peakBytes.Load()
	a, err := s.newAbuser(ctx, newKey{Scope: scope})
	if err != nil {
		return err
	}
	defer func() { s.report("%s: %s", s.label, a) }()

	var own holdings
	if err := s.noteP99(ctx, "subscribing", func() (err error) { own, err = a.fillQuota(ctx); return err }); err != nil {
		return err
	}
	if err := s.awaitActiveOverAPI(ctx, own.small[0]); err != nil {
		return err
	}
	if err := s.noteP99(ctx, "calling", func() error { return a.exhaustCalls(ctx, own) }); err != nil {
		return err
	}
	s.figures["added"] = mebibytes(s.peakBytes.Load() - before)

	metrics, err := s.metrics()
	if err != nil {
		return err
	}
	if active, want := int(metrics.Sum("eep_subscriptions", `status="active"`)), s.tenants+len(own.large)+len(own.small); active != want {
		return fmt.Errorf("%d subscriptions are active, want %d", active, want)
	}
	if s.receiver.turnedAway.Load() == 0 {
		return errors.New("no request went to the customer's hanging endpoints")
	}
	return a.requireAll([]string{"subscribe", "seek", "test", "list", "search"}, limitNames)
}

// holdings are the ids of an abuser's subscriptions. The large ones select nothing, so a seek reads the whole log for them.
type holdings struct{ large, small []string }

// fillQuota reaches both counts: it takes as many of the largest subscriptions as fit, and then trades half of them
// for as many small ones as it may have. Every other one of those selects all events.
func (a *abuser) fillQuota(ctx context.Context) (own holdings, err error) {
	// The API adds the owner, a secret, a lease and the scope.
	const largest, small = state.MaxSubscriptionBytes - 2048, 1800
	if own.large, err = a.exhaust(ctx, limitBytes, 4, "subscribe", func() call { return a.subscribeCall(largest, false) }); err != nil {
		return own, err
	}
	if len(own.large) < 2 {
		return own, fmt.Errorf("only %d of the largest subscriptions were accepted", len(own.large))
	}
	kept := (len(own.large) - 1) / 2
	for _, id := range own.large[kept:] {
		if _, err := a.must(ctx, call{method: http.MethodDelete, path: "subscriptions/" + id}); err != nil {
			return own, err
		}
	}
	own.large = own.large[:kept]
	var made atomic.Int64
	own.small, err = a.exhaust(ctx, limitCount, 32, "subscribe", func() call { return a.subscribeCall(small, made.Add(1)%2 == 0) })
	return own, err
}

// exhaustCalls goes to the limits on tests, seeks and searches, and then makes every kind of call without a pause.
func (a *abuser) exhaustCalls(ctx context.Context, own holdings) error {
	var turn atomic.Int64
	anyLarge := func() string { return own.large[int(turn.Add(1))%len(own.large)] }
	kinds := []struct {
		name, limit string
		callers     int
		next        func() call
	}{
		{"seek", limitReplays, 4, func() call { return seekCall(anyLarge()) }},
		{"test", limitTests, 4, func() call { return testCall(own.small[0]) }},
		{"search", limitReaders, 64, func() call { return searchCall(anyLarge()) }},
		{"list", limitCalls, 16, func() call { return listCall }},
	}
	for _, kind := range kinds {
		if _, err := a.exhaust(ctx, kind.limit, kind.callers, kind.name, kind.next); err != nil {
			return err
		}
	}
	end := time.Now().Add(10 * time.Second)
	return together(ctx, 16, func(ctx context.Context, caller int) (bool, error) {
		kind := kinds[caller%len(kinds)]
		_, _, err := a.attempt(ctx, kind.name, kind.next())
		return time.Now().Before(end), err
	})
}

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
	for _, c := range []struct {
		how   string
		scope *filter.Filter
	}{{"scoped to one tenant", onTenant("eq", tenantName(0))}, {"with no scope", nil}} {
		t := r.light()
		t.api, t.waits = true, 3*time.Minute
		f := r.explore("beside a customer at all its limits, "+c.how, t, func(ctx context.Context, s *stage) error {
			return s.endureNeighbour(ctx, c.scope)
		})
		rows = append(rows,
			f.row("the others' p99 alone, in ms", f.get("alone"), goal{}),
			f.more("ms above twice that, while it subscribes", f.get("subscribing")-2*f.get("alone"), atMost(20)),
			f.more("the same while it seeks, tests, lists and searches", f.get("calling")-2*f.get("alone"), atMost(20)),
			f.more("the same while it pages, looks for ids and leaves replies unread", f.get("reading")-2*f.get("alone"), atMost(20)),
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
	// Subscribing took most of a minute's calls. The wait for more is not measured, as it would thin out the p99.
	if err := a.awaitFreshMinute(ctx); err != nil {
		return err
	}
	if err := s.noteP99(ctx, "calling", func() error { return a.exhaustCalls(ctx, own) }); err != nil {
		return err
	}
	s.figures["added before reading"] = mebibytes(s.peakBytes.Load() - before)
	if err := a.awaitFreshMinute(ctx); err != nil {
		return err
	}
	if err := s.noteP99(ctx, "reading", func() error { return a.read(ctx, own) }); err != nil {
		return err
	}
	s.figures["added"] = mebibytes(s.peakBytes.Load() - before)

	metrics, err := s.metrics()
	if err != nil {
		return err
	}
	if active, want := int(metrics.Sum("eep_subscriptions", `status="active"`)), s.tenants+len(own.large)+len(own.templated)+len(own.small); active != want {
		return fmt.Errorf("%d subscriptions are active, want %d", active, want)
	}
	if s.receiver.turnedAway.Load() == 0 {
		return errors.New("no request went to the customer's hanging endpoints")
	}
	// Searches and lists mostly wait for their turn, so whether any is refused depends on the machine's speed.
	return a.requireAll(append([]string{"subscribe", "seek", "test", "list", "search"}, readingKinds...),
		[]string{limitBytes, limitCount, limitReaders, limitReplays, limitTests, limitCalls})
}

// holdings are the ids of an abuser's subscriptions. The large ones select nothing, so a seek reads the whole log for them.
type holdings struct{ large, templated, small []string }

// fillQuota reaches both counts: it takes as many of the largest subscriptions as fit, and then trades half of them
// for some with the largest template, and as many small ones as it may have. The former, and half the latter, select all events.
func (a *abuser) fillQuota(ctx context.Context) (own holdings, err error) {
	// The API adds the owner, a secret, a lease and the scope.
	const largest, small, templated = state.MaxSubscriptionBytes - 2048, 1800, 16
	if own.large, err = a.exhaust(ctx, limitBytes, 4, callKind{"subscribe", func() call { return a.subscribeCall(largest, false, nil) }}); err != nil {
		return own, err
	}
	if len(own.large) < 5 {
		return own, fmt.Errorf("only %d of the largest subscriptions were accepted", len(own.large))
	}
	kept := (len(own.large)-1)/2 - 1
	for _, id := range own.large[kept:] {
		if _, err := a.must(ctx, call{method: http.MethodDelete, path: "subscriptions/" + id}); err != nil {
			return own, err
		}
	}
	own.large = own.large[:kept]
	for range templated {
		created, err := a.must(ctx, a.subscribeCall(small, true, largestTemplate))
		if err != nil {
			return own, err
		}
		own.templated = append(own.templated, created.ID)
	}
	var made atomic.Int64
	own.small, err = a.exhaust(ctx, limitCount, 32, callKind{"subscribe", func() call { return a.subscribeCall(small, made.Add(1)%2 == 0, nil) }})
	return own, err
}

// exhaustCalls goes to the limits on seeks and tests, searches and lists as fast as it is let, and then goes on past its calls_per_minute.
func (a *abuser) exhaustCalls(ctx context.Context, own holdings) error {
	const span = 4 * time.Second
	var turn atomic.Int64
	anyLarge := func() string { return own.large[int(turn.Add(1))%len(own.large)] }
	seek := callKind{"seek", func() call { return seekCall(anyLarge()) }}
	test := callKind{"test", func() call { return testCall(own.small[0]) }}
	search := callKind{"search", func() call { return searchCall(anyLarge()) }}
	list := callKind{"list", func() call { return listCall }}

	if _, err := a.exhaust(ctx, limitReplays, 4, seek); err != nil {
		return err
	}
	if _, err := a.exhaust(ctx, limitTests, 4, test); err != nil {
		return err
	}
	if err := a.hammer(ctx, span, 64, search, list); err != nil {
		return err
	}
	if _, err := a.exhaust(ctx, limitCalls, 16, test); err != nil {
		return err
	}
	return a.hammer(ctx, span, 16, seek, test, search, list)
}

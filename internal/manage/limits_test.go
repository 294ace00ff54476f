package manage

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

func limited(c Caller, owner string, limits Limits) Caller {
	return c.As(Grants{owner: owner, sources: []string{"*"}, limits: limits})
}

func wantLimit(t *testing.T, doing string, err error, limit string, passes bool) {
	t.Helper()
	if reached, is := errors.AsType[LimitError](err); !is || reached.Limit != limit || reached.RetryAfter > 0 != passes {
		t.Errorf("%s gives %v, want the limit %s", doing, err, limit)
	}
}

// atOnce makes the calls together, and counts those that are not refused by that limit.
func atOnce(t *testing.T, calls int, limit string, passes bool, call func(i int) error) int {
	var accepted atomic.Int32
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() {
			if err := call(i); err == nil {
				accepted.Add(1)
			} else {
				wantLimit(t, "a call", err, limit, passes)
			}
		})
	}
	callers.Wait()
	return int(accepted.Load())
}

func TestTheCountOfSubscriptionsHoldsAcrossProcessors(t *testing.T) {
	admin, limits := withAnswers(t), Limits{Subscriptions: 3}
	processors := []Caller{limited(admin, "acme", limits), limited(withKeys(t, admin, ""), "acme", limits)}
	accepted := atOnce(t, 12, limitSubscriptions, false, func(i int) error {
		return subscribeError(t, processors[i%2], fmt.Sprintf(`,"source_did":"s%d"`, i))
	})
	views, _, err := processors[0].List(t.Context(), ListQuery{})
	if accepted != 3 || len(views) != 3 || err != nil {
		t.Fatalf("%d were accepted and %d are listed (%v)", accepted, len(views), err)
	}

	mustSubscribe(t, processors[0], `,"source_did":"`+views[0].SourceDID+`"`) // a renewal adds none
	mustSubscribe(t, limited(admin, "neighbour", limits), "")
	wantSuccess(t, "deleting", processors[0].Delete(t.Context(), views[0].ID))
	mustSubscribe(t, processors[1], "")
}

func TestAnOwnerCannotGrowPastItsBytesAndCanAlwaysShrink(t *testing.T) {
	admin := withAnswers(t)
	c, lowered := limited(admin, "acme", Limits{SubscriptionBytes: 1000}), limited(admin, "acme", Limits{SubscriptionBytes: 10})
	padded := func(bytes int) string { return `"metadata":{"a":"` + strings.Repeat("x", bytes) + `"}` }
	id := mustSubscribe(t, c, ","+padded(500)).ID

	wantLimit(t, "a second", subscribeError(t, c, `,"source_did":"b",`+padded(500)), limitBytes, false)
	wantLimit(t, "a renewal", subscribeError(t, c, ","+padded(900)), limitBytes, false)
	wantLimit(t, "a patch", errorOf(c.Patch(t.Context(), id, []byte("{"+padded(900)+"}"))), limitBytes, false)
	wantSuccess(t, "a patch that fits", errorOf(c.Patch(t.Context(), id, []byte("{"+padded(700)+"}"))))
	wantSuccess(t, "shrinking", errorOf(lowered.Patch(t.Context(), id, []byte("{"+padded(100)+"}"))))
	wantSuccess(t, "pausing", errorOf(lowered.Pause(t.Context(), id)))
}

func TestOnlyGoingBackCountsAsAReplay(t *testing.T) {
	c := limited(withAnswers(t), "acme", Limits{ReplaysPerHour: 2})
	id := mustSubscribe(t, c, `,"start_from":"earliest"`).ID
	patch := func(body string) error { return errorOf(c.Patch(t.Context(), id, []byte(body))) }
	wantSuccess(t, "the second", patch(`{"seek":{"to":"2020-01-01T00:00:00Z"}}`))

	wantLimit(t, "a seek", patch(`{"seek":{"to":"earliest"}}`), limitReplays, true)
	wantLimit(t, "a renewal with a seek", subscribeError(t, c, `,"seek":{"id":"1","to":"earliest"}`), limitReplays, true)
	wantLimit(t, "a start", subscribeError(t, c, `,"source_did":"b","start_from":"2020-01-01T00:00:00Z"`), limitReplays, true)
	wantSuccess(t, "another patch", patch(`{"max_batch_size":2}`))
	wantSuccess(t, "the same renewal", subscribeError(t, c, `,"start_from":"earliest"`))
	wantSuccess(t, "skipping", patch(`{"seek":{"to":"now"}}`))
	wantSuccess(t, "a start now", subscribeError(t, c, `,"source_did":"b"`))
}

func TestAHundredTestsMayWaitForAnyKey(t *testing.T) {
	admin := withAnswers(t)
	mustApply(t, admin, "hanging", "")
	mustApply(t, admin, "other", "")
	if accepted := atOnce(t, 150, limitWaiting, true, func(int) error { return errorOf(admin.StartTest(t.Context(), "hanging")) }); accepted > mostWaiting {
		t.Fatalf("%d were accepted", accepted)
	}
	for errorOf(admin.StartTest(t.Context(), "hanging")) == nil {
		continue
	}
	open := admin.store.OpenRequestsOf("hanging")
	if len(open) != mostWaiting {
		t.Fatalf("%d wait", len(open))
	}
	wantSuccess(t, "testing another", errorOf(admin.StartTest(t.Context(), "other")))
	wantSuccess(t, "ending one", admin.store.EndRequest(t.Context(), request.Request{ID: open[0]}))
	wantSuccess(t, "the next test", errorOf(admin.StartTest(t.Context(), "hanging")))
}

func withoutKafka() Caller { return New(store.New(store.Config{})).As(Admin()) }

func TestCallsAreCountedByOwnerAndMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admin, limits := withoutKafka(), Limits{CallsPerMinute: 2}
		call := func(c Caller) (Allowance, error) {
			a, end, err := c.BeginCall(t.Context())
			if err == nil {
				end()
			}
			return a, err
		}
		first, _ := call(limited(admin, "acme", limits))
		time.Sleep(20 * time.Second)
		second, _ := call(limited(admin, "acme", limits))
		third, err := call(limited(admin, "acme", limits))
		if first != (Allowance{2, 1, time.Minute}) || second != (Allowance{2, 0, 40 * time.Second}) || third != second {
			t.Errorf("the allowances are %v, %v and %v", first, second, third)
		}
		wantLimit(t, "the third", err, limitCalls, true)
		wantSuccess(t, "a neighbour's", errorOf(call(limited(admin, "neighbour", limits))))
		wantSuccess(t, "a key without the limit", errorOf(call(limited(admin, "acme", Limits{}))))
		time.Sleep(third.Reset)
		wantSuccess(t, "one after the reset", errorOf(call(limited(admin, "acme", limits))))
	})
}

func TestAnOwnerIsServedAFewCallsAndSoManyBytesAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admin, limits := withoutKafka(), Limits{CallsPerMinute: 100, SubscriptionBytes: pacedBytesPerSecond}
		c := limited(admin, "acme", limits)
		begun := atOnce(t, callsAtOnce+3, limitCallsAtOnce, true, func(int) error { _, _, err := c.BeginCall(t.Context()); return err })
		start := time.Now()
		wantSuccess(t, "pacing", c.pace(t.Context(), 3*pacedBytesPerSecond))
		took := time.Since(start)
		wantSuccess(t, "a neighbour's pacing", limited(admin, "neighbour", limits).pace(t.Context(), 100_000))
		if begun != callsAtOnce || took < 2*time.Second || took > 3*time.Second || time.Since(start) != took {
			t.Errorf("%d calls began, and three seconds' bytes took %s", begun, took)
		}
	})
}

func TestAnOwnersSearchesTakeTurnsAndAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admin := withoutKafka()
		c := limited(admin, "acme", Limits{Readers: 3})
		search := func(c Caller) error {
			end, err := c.beginSearch(t.Context())
			if err == nil {
				time.Sleep(time.Second)
				end()
			}
			return err
		}
		start := time.Now()
		var neighbour sync.WaitGroup
		neighbour.Go(func() {
			time.Sleep(time.Millisecond)
			if err := search(limited(admin, "neighbour", Limits{})); err != nil || time.Since(start) > 1001*time.Millisecond {
				t.Errorf("the neighbour's search gives %v after %s", err, time.Since(start))
			}
		})
		if searched := atOnce(t, 10, limitReaders, true, func(int) error { return search(c) }); searched != 3 || time.Since(start) != 3*time.Second {
			t.Errorf("%d searches took %s", searched, time.Since(start))
		}
		neighbour.Wait()
		wantSuccess(t, "a later search", search(c))
	})
}

func TestALimitedOwnersPagesAreBoundedAndMissNothing(t *testing.T) {
	admin := withAnswers(t)
	for i := range 7 {
		mustApply(t, admin, fmt.Sprint(i), `,"owner":"acme","metadata":{"a":"`+strings.Repeat("x", pacedPageBytes/5)+`"}`)
	}
	for limits, want := range map[Limits]string{{}: "0123456 ", {CallsPerMinute: 9, SubscriptionBytes: 1 << 30}: "01234 56 "} {
		got := ""
		for q, more := (ListQuery{Limit: 100}), true; more; got += " " {
			var views []View
			var err error
			views, more, err = limited(admin, "acme", limits).List(t.Context(), q)
			wantSuccess(t, "listing", err)
			for _, v := range views {
				got, q.After = got+v.ID, v.ID
			}
		}
		if got != want {
			t.Errorf("with %+v the pages are %q, want %q", limits, got, want)
		}
	}
}

func TestACallerWhoIgnoresRefusalsIsSlowedDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start := limited(withoutKafka(), "acme", Limits{CallsPerMinute: 1}), time.Now()
		call := func(int) error { _, _, err := c.BeginCall(t.Context()); return err }
		atOnce(t, refusalsPerSecond, limitCalls, true, call)
		first := time.Since(start)
		if atOnce(t, 4*refusalsPerSecond, limitCalls, true, call); first != 0 || time.Since(start) != time.Second {
			t.Errorf("the first refusals took %s, and all %s", first, time.Since(start))
		}
	})
}

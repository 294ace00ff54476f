package table

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// rig writes to both topics, and applies each record at once.
type rig struct {
	*Table
	t                           *testing.T
	now                         time.Time
	subscriptionsEnd, statusEnd int64
}

func newRig(t *testing.T, validator *Validator) *rig {
	r := &rig{Table: New(validator), t: t, now: time.Unix(1_900_000_000, 0)}
	r.stepWork = 256
	r.pass(0)
	return r
}

// pass lets time go by, in which both topics are seen at their ends.
func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.ApplyAnswers(nil, r.statusEnd, r.now)
	r.SubscriptionsApplied(r.subscriptionsEnd, r.now)
}

func subscription(eventType, more string) string {
	return `{"event_types":["` + eventType + `"],"delivery_url":"https://example.com/","delivery_secret":"sixteen-letters-or-more"` + more + `}`
}

// write returns the record's revision. An empty value deletes.
func (r *rig) write(id, value string) int64 {
	r.ApplyRecords([]event.Record{{Offset: r.subscriptionsEnd, Key: []byte(id), Value: []byte(value), Time: r.now}}, r.now)
	r.subscriptionsEnd++
	r.SubscriptionsApplied(r.subscriptionsEnd, r.now)
	return r.subscriptionsEnd - 1
}

// answer keeps the epoch of the id's last status, if it has one.
func (r *rig) answer(id string, phase state.Phase, revision int64) {
	status := &statusrecord.Record{
		Status:   state.Status{SubscriptionID: id, Status: phase, Revision: revision},
		Tracking: statusrecord.Tracking{Epoch: new(r.statusEnd), Start: &statusrecord.Start{Kind: statusrecord.StartNow}},
	}
	if e, _ := r.Get(id); e.Status != nil {
		status.Tracking = e.Status.Tracking
	}
	r.apply(Answer{id, status})
}

func (r *rig) apply(a Answer) {
	r.statusEnd++
	r.ApplyAnswers([]Answer{a}, r.statusEnd, r.now)
}

// selecting returns the ids that the index has for an event of that type.
func (r *rig) selecting(eventType string) (ids []string) {
	r.Read(func(v View) {
		epochs, err := v.NewMatcher().Match([]byte(`{"id":"1","source":"s","type":"` + eventType + `"}`))
		if err != nil {
			r.t.Fatal(err)
		}
		for _, epoch := range epochs {
			ids = append(ids, v.Route(epoch).ID)
		}
	})
	return ids
}

// route is that of subscription "s".
func (r *rig) route() *Route {
	e, _ := r.Get("s")
	return e.Route()
}

// expect checks the mode of subscription "s", and that it is indexed under that type alone, or under none for "".
func (r *rig) expect(mode Mode, indexedAs string) {
	r.t.Helper()
	if route := r.route(); route == nil || route.Mode != mode || mode.Indexed() != (indexedAs != "") {
		r.t.Fatalf("the route is %+v, want mode %d", route, mode)
	}
	for _, eventType := range []string{"a", "b"} {
		if got := r.selecting(eventType); (len(got) == 1) != (eventType == indexedAs) || len(got) > 1 {
			r.t.Fatalf("type %s selects %q, want the index to have it under %q", eventType, got, indexedAs)
		}
	}
}

func TestTheModeAndTheIndexFollowASubscriptionsLife(t *testing.T) {
	r := newRig(t, &Validator{})
	created := r.write("s", subscription("a", ""))
	r.expect(Collecting, "a")
	if !r.route().Provisional() {
		t.Error("an unanswered creation has a real epoch")
	}
	r.answer("s", state.PendingVerification, created)
	r.expect(Collecting, "a")
	r.answer("s", state.Active, created)
	r.expect(Sending, "a")

	updated := r.write("s", subscription("b", ""))
	r.expect(Collecting, "b")
	r.answer("s", state.Active, updated)
	r.expect(Sending, "b")

	paused := r.write("s", subscription("b", `,"paused":true`))
	r.expect(Stopped, "")
	r.answer("s", state.Paused, paused)
	r.expect(Dormant, "")
	resumed := r.write("s", subscription("a", ""))
	r.expect(Dormant, "")
	r.answer("s", state.Active, resumed)
	r.expect(Sending, "a")

	r.write("s", "")
	r.expect(Stopped, "")
	r.apply(Answer{ID: "s"})
	if e, known := r.Get("s"); known || r.Phases()[state.Active] != 0 {
		t.Errorf("after its deletion the table has %+v and counts %v", e, r.Phases())
	}
}

func TestARecordThatCannotBeServedStopsTheOldOneAtOnce(t *testing.T) {
	for pointer, value := range map[string]string{
		"":              "{",
		"/later_field":  subscription("a", `,"later_field":1`),
		"/tier":         subscription("a", `,"tier":"gold"`),
		"/delivery_url": strings.Replace(subscription("a", ""), "example.com", "10.0.0.1", 1),
	} {
		r := newRig(t, &Validator{})
		r.answer("s", state.Active, r.write("s", subscription("a", "")))
		r.write("s", value)
		r.expect(Stopped, "")
		if e, _ := r.Get("s"); e.Record.Problem == nil || e.Record.Problem.Pointer != pointer || e.Answered() {
			t.Errorf("%s has the problem %+v", value, e.Record.Problem)
		}
	}
}

func TestARouteNamesWhatOnlyThisProcessorRejects(t *testing.T) {
	for pointer, value := range map[string]string{
		"/later_field":  subscription("a", `,"later_field":1`),
		"/tier":         subscription("a", `,"tier":"gold"`),
		"/delivery_url": strings.Replace(subscription("a", ""), "example.com", "10.0.0.1", 1),
	} {
		r := newRig(t, &Validator{})
		r.answer("s", state.Active, r.write("s", subscription("a", "")))
		revision := r.write("s", value)
		if refusal := r.route().Refusal(); refusal != nil {
			t.Errorf("before its answer %s is refused with %v", value, refusal)
		}
		for phase, named := range map[state.Phase]bool{state.Active: true, state.PendingVerification: true, state.Rejected: false} {
			r.answer("s", phase, revision)
			if refusal := r.route().Refusal(); (refusal != nil) != named || named && refusal.Pointer != pointer {
				t.Errorf("when %s, %s is refused with %v", phase, value, refusal)
			}
		}
	}
}

func TestAStatusThatIsAheadOfItsRecordSendsNothingByTheOldOne(t *testing.T) {
	r := newRig(t, &Validator{})
	r.answer("s", state.Active, r.write("s", subscription("a", "")))
	r.answer("s", state.Active, 2)
	r.expect(Stopped, "")
	r.write("s", subscription("a", `,"max_batch_size":2`))
	r.expect(Stopped, "")
	r.write("s", subscription("b", ""))
	r.expect(Sending, "b")
}

func TestOnlyAPlainStartAtNowIsProvisionalAndOnlySoMany(t *testing.T) {
	r := newRig(t, &Validator{})
	for _, more := range []string{`,"paused":true`, `,"start_from":"earliest"`, `,"seek":{"id":"1","to":"now"}`} {
		if r.write("s", subscription("a", more)); r.route() != nil {
			t.Errorf("with %s it has a route", more)
		}
	}
	for i := range mostProvisional + 1 {
		r.write(strconv.Itoa(i), subscription("a", ""))
	}
	if n := len(r.selecting("a")); n != mostProvisional {
		t.Errorf("%d are provisional", n)
	}
	r.answer("0", state.Active, 3)
	if r.write("s", subscription("a", "")); r.route() == nil {
		t.Error("an answer made no room for another")
	}
}

func TestUnansweredHoldsEveryRecordSinceTheLastDeletion(t *testing.T) {
	r := newRig(t, &Validator{})
	expect := func(want ...int64) {
		t.Helper()
		var got []int64
		e, _ := r.Get("s")
		for _, record := range e.Unanswered {
			got = append(got, record.Offset)
		}
		if !slices.Equal(got, want) {
			t.Errorf("unanswered are %v, want %v", got, want)
		}
	}
	for range 3 {
		r.write("s", subscription("a", ""))
	}
	expect(0, 1, 2)
	r.answer("s", state.Active, 1)
	expect(2)
	r.write("s", "")
	r.write("s", subscription("a", ""))
	expect(3, 4)
}

func TestADeletionIsRememberedUntilItsTombstoneIsOld(t *testing.T) {
	r := newRig(t, &Validator{})
	entry := func() (e *Entry) {
		r.Read(func(v View) { e = v.Entry("s") })
		return e
	}
	r.answer("s", state.Active, r.write("s", subscription("a", "")))
	r.write("s", "")
	if r.pass(2 * rememberDeletionsFor); entry() == nil || !entry().TombstoneOwed() {
		t.Fatalf("before its tombstone the entry is %+v", entry())
	}
	r.apply(Answer{ID: "s"})
	if r.pass(rememberDeletionsFor); entry() == nil || entry().TombstoneOwed() {
		t.Fatalf("after its tombstone the entry is %+v", entry())
	}
	if r.pass(time.Second); entry() != nil {
		t.Errorf("it is never forgotten: %+v", entry())
	}
}

func TestAFeedYieldsEachChangeOnceAndSaysIfTheSelectionChanged(t *testing.T) {
	r := newRig(t, &Validator{})
	r.answer("s", state.Active, r.write("s", subscription("a", "")))
	var feed *Feed
	r.Read(func(v View) { feed = v.NewFeed() })
	r.write("s", subscription("a", `,"max_batch_size":5`))
	r.write("s", subscription("b", ""))
	r.write("s", subscription("b", `,"paused":true`))
	for _, want := range [][]bool{{true, false, false}, nil} {
		var alike []bool
		r.Read(func(v View) {
			for change := range v.Changes(feed) {
				alike = append(alike, change.After.SelectsLike(change.Before))
			}
		})
		if !slices.Equal(alike, want) {
			t.Errorf("the changes select alike: %v, want %v", alike, want)
		}
	}
}

func TestTheTableIsFreshOnlyWhileBothTopicsAreSeenAtTheirEnds(t *testing.T) {
	r := newRig(t, &Validator{})
	fresh := func(at time.Time) (fresh bool) {
		r.Read(func(v View) { fresh = v.Fresh(at) })
		return fresh
	}
	later := r.now.Add(freshFor + time.Millisecond)
	if !fresh(r.now.Add(freshFor)) || fresh(later) {
		t.Error("it is not fresh for just that long")
	}
	r.ApplyAnswers(nil, 0, later)
	if r.SubscriptionsApplied(9, time.Time{}); fresh(later) {
		t.Error("progress short of the end made it fresh")
	}
	r.Read(func(v View) {
		subscriptionsAt, statusesAt := v.SeenAtEnd()
		if subscriptions, statuses := v.Stale(later); !subscriptions || statuses || subscriptionsAt != r.now || statusesAt != later {
			t.Errorf("stale: %t since %s, and %t since %s", subscriptions, subscriptionsAt, statuses, statusesAt)
		}
	})
	if r.SubscriptionsApplied(9, later); !fresh(later) {
		t.Error("it did not become fresh again")
	}
}

func TestAwaitNeedsBothTopicsLoadedAndBothEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, done := New(nil), make(chan error, 1)
		go func() { done <- table.Await(t.Context(), 2, 1) }()
		for i, step := range []func(){
			func() { table.SubscriptionsApplied(2, time.Time{}) },
			func() { table.ApplyAnswers(nil, 1, time.Now()) },
			func() { table.SubscriptionsApplied(2, time.Now()) },
		} {
			step()
			if synctest.Wait(); (len(done) == 1) != (i == 2) {
				t.Fatalf("after step %d Await has returned: %t", i, len(done) == 1)
			}
		}
	})
}

func TestWholeGivesBackWhatDeliveryDropped(t *testing.T) {
	value := subscription("a", `,"metadata":{"k":"v"},"filter":{"match":"all","conditions":[{"path":"x","op":"exists"}]}`)
	want, err := state.ParseSubscription("s", []byte(value))
	if err != nil {
		t.Fatal(err)
	}
	processors, withAPI, commands := newRig(t, &Validator{}), newRig(t, &Validator{}), newRig(t, nil)
	withAPI.KeepValues()
	for _, r := range []*rig{withAPI, commands} {
		r.write("s", value)
		if e, _ := r.Get("s"); !reflect.DeepEqual(e.Record.Whole(), want) {
			t.Errorf("got %+v", e.Record.Whole())
		}
	}
	processors.write("s", value)
	if e, _ := processors.Get("s"); e.Record.Value != nil || e.Record.Subscription.Filter != nil {
		t.Errorf("a table for delivery alone keeps %+v", e.Record)
	}
}

func TestEachVisitsEveryKeyOnceAndLetsWritersIn(t *testing.T) {
	r, visits := newRig(t, nil), map[string]int{}
	for i := range 700 {
		r.write(strconv.Itoa(i), "{}")
	}
	r.Each(func(e Entry) {
		visits[e.ID]++
		r.write(e.ID, "{}") // this would deadlock under the read lock
	})
	if len(visits) != 700 || slices.Max(slices.Collect(maps.Values(visits))) != 1 {
		t.Errorf("visited %d keys: %v", len(visits), visits)
	}
}

package table

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/state"
)

// note has the table note a record of subscription "s", and returns the function that applies it.
func (r *rig) note(value string) (revision int64, apply func()) {
	records := []event.Record{{Offset: r.subscriptionsEnd, Key: []byte("s"), Value: []byte(value), Time: r.now}}
	r.subscriptionsEnd++
	r.NoteRecords(records)
	return records[0].Offset, func() { r.ApplyRecords(records, r.now) }
}

func TestANotedRecordStopsItsOwnSubscriptionUntilItIsApplied(t *testing.T) {
	r := newRig(t, &Validator{})
	r.answer("s", state.Active, r.write("s", subscription("a", "")))
	r.answer("other", state.Active, r.write("other", subscription("c", "")))
	first, applyFirst := r.note(subscription("a", `,"max_batch_size":2`))
	if e, _ := r.Get("s"); !reflect.DeepEqual(e.Route(), routeOf(&e, first)) {
		t.Errorf("the route is %+v, want %+v", e.Route(), routeOf(&e, first))
	}
	second, applySecond := r.note(subscription("b", ""))
	r.expect(Stopped, "")
	if len(r.selecting("c")) != 1 {
		t.Error("another subscription stopped too")
	}
	applyFirst()
	r.answer("s", state.Active, first)
	r.expect(Stopped, "")
	applySecond()
	r.expect(Collecting, "b")
	third, applyThird := r.note(subscription("b", ""))
	r.expect(Stopped, "")
	r.answer("s", state.Active, second)
	r.expect(Stopped, "")
	applyThird()
	r.answer("s", state.Active, third)
	r.expect(Sending, "b")
}

// A test or a redrive gives up on a subscription that is answered and not sending, and waits for one that is not answered.
func TestASubscriptionThatANotedRecordStoppedIsNotAnswered(t *testing.T) {
	for _, phase := range []state.Phase{state.Active, state.PendingVerification} {
		r := newRig(t, &Validator{})
		answered := func() bool {
			e, _ := r.Get("s")
			return e.Answered()
		}
		r.answer("s", phase, r.write("s", subscription("a", "")))
		revision, apply := r.note(subscription("b", ""))
		if answered() {
			t.Errorf("%s: the status of the record before counts as the answer", phase)
		}
		apply()
		if r.answer("s", phase, revision); !answered() {
			t.Errorf("%s: its own status does not count as the answer", phase)
		}
	}
}

func TestANewKeyIsNotServedByARecordOlderThanANotedOne(t *testing.T) {
	r := newRig(t, &Validator{})
	first, applyFirst := r.note(subscription("a", ""))
	_, applySecond := r.note(subscription("b", ""))
	if applyFirst(); r.route() != nil {
		t.Errorf("it has the route %+v", r.route())
	}
	r.answer("s", state.Active, first)
	r.expect(Stopped, "")
	applySecond()
	r.expect(Collecting, "b")
}

// Whether a reader comes by between two steps is up to the scheduler, so a test tries until one has.
const mostTries = 200

// readWhile reads the table over and over while write runs.
func readWhile(t *Table, read func(View), write func()) {
	var done atomic.Bool
	var reader sync.WaitGroup
	started := make(chan struct{})
	reader.Go(func() {
		for close(started); !done.Load(); runtime.Gosched() {
			t.Read(read)
		}
	})
	<-started
	write()
	done.Store(true)
	reader.Wait()
}

// Compaction can leave the statuses in any order of their epochs.
func TestBetweenStepsStatusEndDividesTheKnownEpochsFromTheRest(t *testing.T) {
	const n = 5000
	b := newBacklog(n, tenantRecord)
	for between, tries := 0, 0; between == 0 && !t.Failed(); tries++ {
		if tries == mostTries {
			t.Fatal("no reader ever got in between two steps")
		}
		r, answers := newRig(t, &Validator{}), b.answers(t)
		rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { answers[i], answers[j] = answers[j], answers[i] })
		readWhile(r.Table, func(v View) {
			end := v.StatusEnd()
			if 0 < end && end < n {
				between++
			}
			for epoch := range int64(n) {
				if known := v.Route(epoch) != nil; known != (epoch < end) && !t.Failed() {
					t.Errorf("at %d, epoch %d is known: %t", end, epoch, known)
				}
			}
		}, func() { r.ApplyAnswers(answers, n, time.Now()) })
	}
}

func TestLongListsAreIndexedAndRemovedAFewAtATime(t *testing.T) {
	b := newBacklog(4, listRecord("in"))
	deletions := make([]event.Record, len(b.records))
	for i, record := range b.records {
		deletions[i] = event.Record{Offset: int64(len(b.records) + i), Key: record.Key}
	}
	for seen, tries := [2]bool{}, 0; seen != [2]bool{true, true}; tries++ {
		if tries == mostTries {
			t.Fatalf("a reader got in while they were indexed and removed: %v", seen)
		}
		r := newRig(t, &Validator{})
		for i, records := range [][]event.Record{b.records, deletions} {
			readWhile(r.Table, func(v View) {
				seen[i] = seen[i] || 0 < v.Indexed() && v.Indexed() < len(records)
			}, func() { r.ApplyRecords(records, r.now) })
		}
	}
}

func TestOnlyAChangeOfRouteWakesThoseWhoFollowRoutes(t *testing.T) {
	r := newRig(t, &Validator{})
	wakes := func(change func()) (routes bool) {
		all, routesChanged := r.Changed(), r.RoutesChanged()
		change()
		select {
		case <-all:
		default:
			t.Error("Changed was not closed")
		}
		select {
		case <-routesChanged:
			return true
		default:
			return false
		}
	}
	if !wakes(func() { r.answer("s", state.Active, r.write("s", subscription("a", ""))) }) {
		t.Error("a new route woke nobody")
	}
	route := r.route()
	if wakes(func() { r.answer("s", state.Active, 0); r.write("broken", "{") }) || r.route() != route {
		t.Error("changes that left the routes alone woke their followers")
	}
	if !wakes(func() {
		for range mostQuietChanges {
			r.answer("s", state.Active, 0)
		}
	}) {
		t.Error("changes pile up behind a sleeping feed")
	}
}

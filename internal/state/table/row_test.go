package table

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

func TestAPackedRowGivesBackWhatWasApplied(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), newRig(t, &Validator{})
	r.KeepValues()
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	want := map[string]Entry{}
	for i := range 500 {
		id, more := fmt.Sprint("s", i%100), ""
		for _, field := range []string{
			`"owner":"o#"`, `"source_did":"did:#"`, `"previous_delivery_secret":"the-secret-before-#"`, `"headers":{"X-A":"#"}`,
			`"max_batch_bytes":1000#`, `"verify_intent":false`, `"seek":{"id":"#","to":"now"}`, `"lease_seconds":300`,
		} {
			more += pick("", "", ","+strings.ReplaceAll(field, "#", fmt.Sprint(i)))
		}
		value := subscription("a", more)
		parsed, err := state.ParseSubscription(id, []byte(value))
		if err != nil {
			t.Fatal(err)
		}
		parsed.EventTypes = nil
		revision := r.write(id, value)
		status := &statusrecord.Record{
			Status: state.Status{
				SubscriptionID: id, Status: state.Phase(pick("active", "paused", "expired")), Revision: revision,
				LastError: pick("", "", "HTTP 500"), ExpiresAt: r.now.Add(time.Duration(i)),
				Owner: pick("", parsed.Owner, "another"), CreatedAt: []time.Time{{}, time.UnixMilli(int64(i)).UTC(), time.Unix(9, 9)}[i%3],
			},
			Tracking: statusrecord.Tracking{
				Epoch: new(r.statusEnd), Start: &statusrecord.Start{Kind: statusrecord.StartAtTime, At: r.now, Revision: revision},
				Verified: pick("", "short", fmt.Sprintf("%016d", i), strings.Repeat("\x00", 16)),
			},
		}
		if i%7 == 0 {
			status.Gaps = []state.Gap{{Topic: "events", LastOffset: int64(i)}}
		}
		r.apply(Answer{id, status})
		want[id] = Entry{Record: &Record{Offset: revision, Time: r.now, Value: []byte(value), Subscription: parsed}, Status: status}
	}
	for id, want := range want {
		got, _ := r.Get(id)
		got.Record.packed = nil
		if r.rows[id].open != nil || got.ID != id || !reflect.DeepEqual(got.Record, want.Record) || !reflect.DeepEqual(got.Status, want.Status) {
			t.Fatalf("%s has\n%+v\n%+v, want\n%+v\n%+v", id, got.Record.Subscription, got.Status, want.Record.Subscription, want.Status)
		}
	}
}

func TestStatusesAreSharedAcrossOwnersAndCreationTimes(t *testing.T) {
	r := newRig(t, &Validator{})
	for i, id := range []string{"a", "b"} {
		revision := r.write(id, subscription("a", `,"owner":"`+id+`"`))
		r.apply(Answer{id, &statusrecord.Record{
			Status:   state.Status{SubscriptionID: id, Status: state.Active, Revision: revision, Owner: id, CreatedAt: time.UnixMilli(int64(1 + i))},
			Tracking: statusrecord.Tracking{Epoch: new(r.statusEnd), Start: &statusrecord.Start{}, Told: &statusrecord.Told{}},
		}})
	}
	if a, b := r.rows["a"].status, r.rows["b"].status; a == nil || a != b {
		t.Errorf("the rows hold %+v and %+v", a, b)
	}
}

func TestARecordKeepsItsAddressWhileTheRegistrarMayChallengeIt(t *testing.T) {
	r := newRig(t, &Validator{})
	revision := r.write("s", subscription("a", ""))
	first, _ := r.Get("s")
	for _, phase := range []state.Phase{state.Rejected, state.PendingVerification} {
		r.answer("s", phase, revision)
		if e, _ := r.Get("s"); e.Record != first.Record {
			t.Errorf("when %s it has moved", phase)
		}
	}
}

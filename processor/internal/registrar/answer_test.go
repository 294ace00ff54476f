package registrar

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

func TestAStatusKeepsItsOwnerAndCreationTime(t *testing.T) {
	o := newOffice(t, false)
	o.append(`{"filters":1}`)
	o.pass(time.Hour)
	created := o.now
	o.write("", `,"owner":"acme"`)
	o.pass(time.Hour)
	o.write("", `,"owner":"acme","seek":{"id":"1","to":"earliest"}`)
	o.expect(state.Active)
	o.append(`{"filters":1}`)
	if s := o.expect(state.Rejected); s.Owner != "acme" || !s.CreatedAt.Equal(created) {
		t.Errorf("the status is %+v", s.Status)
	}
	o.append("")
	o.write("", "")
	if s := o.expect(state.Active); s.Owner != "" || !s.CreatedAt.Equal(o.now) {
		t.Errorf("after a deletion the status is %+v", s.Status)
	}
}

func TestTheFeedNeverChanges(t *testing.T) {
	for feed, other := range map[string]string{"events": "notices", "notices": "events"} {
		o := newOffice(t, false)
		o.write("", fmt.Sprintf(`,"feed":%q`, feed))
		o.write("", fmt.Sprintf(`,"feed":%q,"seek":{"id":"1","to":"earliest"}`, other))
		o.expect(state.Rejected)
		o.takeOver(nil)
		if problem := o.expect(state.Rejected).Error; problem.Pointer != "/feed" || !strings.Contains(problem.Detail, `"feed": "`+feed+`"`) {
			t.Errorf("the problem is %v", problem)
		}
		o.write("", fmt.Sprintf(`,"feed":%q`, feed))
		if start := o.expect(state.Active).Tracking.Start; start.Revision != 0 || (start.Feed == state.FeedNotices) != (feed == "notices") {
			t.Errorf("the start is %+v", start)
		}
		o.append("")
		o.write("", fmt.Sprintf(`,"feed":%q`, other))
		o.expect(state.Active)
	}
}

func TestASubscriptionToNoticesOutlastsARollback(t *testing.T) {
	o := newTellingOffice(t, `,"feed":"notices"`)
	for _, updated := range []bool{false, true} {
		if o.rewriteAsFirstRelease(rejectNewField); updated {
			o.write("", `,"feed":"notices","max_batch_size":2`)
		}
		if s := o.expect(state.Active); s.Tracking.Start.Feed != state.FeedNotices || *s.Tracking.Epoch != 0 {
			t.Errorf("the tracking is %+v", s.Tracking)
		}
	}
}

func TestARollbackLetsNoSubscriptionToEventsChangeItsFeed(t *testing.T) {
	o := newTellingOffice(t, "")
	o.write("", `,"feed":"notices"`)
	o.expect(state.Rejected)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expect(state.Rejected)
	o.write("", "")
	o.expect(state.Active)
}

func TestWhatTheFirstReleaseHasServedEventsStaysWithEvents(t *testing.T) {
	o := newTellingOffice(t, `,"feed":"notices"`)
	o.write("", "")
	o.expect(state.Rejected)
	o.rewriteAsFirstRelease(func(s *state.Status) { s.Status, s.Error = state.Active, nil })
	o.expect(state.Active)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expect(state.Active)
}

func TestAnUpdateIsAnsweredAheadOfTheRewritesAfterAnUpgrade(t *testing.T) {
	const count = 5000
	o := newOffice(t, false)
	for i := range int64(count) {
		o.id = fmt.Sprintf("s%04d", i)
		o.write("", "")
		o.statuses = append(o.statuses, table.Answer{ID: o.id, Status: &statusrecord.Record{
			Status:   state.Status{SubscriptionID: o.id, Revision: i, Status: state.Active},
			Tracking: statusrecord.Tracking{Version: 1, Start: &statusrecord.Start{Kind: statusrecord.StartEarliest, Revision: i}, Epoch: &i},
		}})
	}
	o.write("", `,"paused":true`)
	o.noticesOn = true
	o.takeOver(nil)
	updated := []string{o.id, "s4998", "s0000"}
	for _, o.id = range updated[1:] {
		o.write("", `,"paused":true`)
	}

	writes := make(map[string]int)
	for round := 0; o.registrar.Pending(o.now); round++ {
		plan := o.registrar.Plan(o.now, 8, 4*count, count)
		for _, w := range plan.Writes {
			writes[w.ID]++
			o.table.ApplyAnswers([]table.Answer{{ID: w.ID, Status: w.Status}}, int64(count+len(writes)), o.now)
		}
		for _, id := range updated {
			if writes[id] != 1 || len(plan.Writes) > count/2 {
				t.Fatalf("round %d has %d writes, and %s has had %d", round, len(plan.Writes), id, writes[id])
			}
		}
	}
	if len(writes) != count {
		t.Errorf("%d statuses were rewritten", len(writes))
	}
}

// sealingOffice writes sealed records, whether or not its registrar has the key.
type sealingOffice struct {
	*office
	keys seal.Keys
}

func newSealingOffice(t *testing.T, verify bool) sealingOffice {
	keys, err := seal.NewKeys([][]byte{bytes.Repeat([]byte{1}, seal.KeyBytes)})
	if err != nil {
		t.Fatal(err)
	}
	return sealingOffice{newOffice(t, verify), keys}
}

func (o sealingOffice) writeSealed(more string) {
	record := `{"event_types":["a"],"delivery_url":"https://example.com/","delivery_secret":"sixteen-letters-or-more"` + more + `}`
	o.append(string(o.keys.Seal(o.id, []byte(record))))
}

func (o sealingOffice) takeOverWith(keys seal.Keys) {
	o.sealKeys = keys
	o.takeOver(nil)
}

func TestARegistrarWithoutTheKeyLeavesAVerdictStanding(t *testing.T) {
	o := newSealingOffice(t, true)
	o.takeOverWith(o.keys)
	o.writeSealed(`,"lease_seconds":300`)
	o.expect(state.PendingVerification)

	o.takeOverWith(nil)
	if s := o.expect(state.PendingVerification); !strings.Contains(s.LastError, "--seal-keys") || len(o.challenges) != 1 {
		t.Errorf("after %d challenges the status is %+v", len(o.challenges), s.Status)
	}
	o.takeOverWith(o.keys)
	o.expect(state.PendingVerification)
	o.registrar.Verified(o.challenges[1], errors.New("HTTP 404"))
	o.expect(state.Rejected)
	for _, keys := range []seal.Keys{nil, o.keys} {
		if o.takeOverWith(keys); !strings.Contains(o.expect(state.Rejected).Error.Detail, "404") {
			t.Error("the endpoint's refusal is forgotten")
		}
	}

	o.writeSealed(`,"lease_seconds":300,"verify_intent":false`)
	o.expect(state.Active)
	written := len(o.statuses)
	o.takeOverWith(nil)
	o.expect(state.Active)
	if e, _ := o.table.Get(o.id); len(o.statuses) != written || e.Route().Mode != table.Stopped || e.Route().Refusal() == nil {
		t.Errorf("it wrote %d statuses, and the route is %+v", len(o.statuses)-written, e.Route())
	}
	o.pass(5 * time.Minute)
	o.expect(state.Expired)
}

func TestARecordThatCannotBeOpenedKeepsItsPosition(t *testing.T) {
	o := newSealingOffice(t, false)
	created := o.now
	o.writeSealed("")
	if problem := o.expect(state.Rejected).Error; !strings.Contains(problem.Detail, "--seal-keys") {
		t.Errorf("the problem is %v", problem)
	}
	o.pass(time.Hour)
	o.writeSealed(`,"max_batch_size":2`)
	o.expect(state.Rejected)
	o.takeOverWith(o.keys)
	if s := o.expect(state.Active); !s.Tracking.Start.At.Equal(created) || *s.Tracking.Epoch != 0 {
		t.Errorf("the start is %+v", s.Tracking.Start)
	}

	o.takeOverWith(nil)
	o.writeSealed(`,"seek":{"id":"1","to":"earliest"}`)
	o.writeSealed("")
	o.expect(state.Rejected)
	o.takeOverWith(o.keys)
	if start := o.expect(state.Active).Tracking.Start; start.Kind != statusrecord.StartEarliest {
		t.Errorf("after a seek the start is %+v", start)
	}
}

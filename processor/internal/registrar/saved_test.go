package registrar

import (
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

func (o *office) save(more string) {
	o.append(`{"event_types":["a"],"delivery_method":"sse"` + more + `}`)
}

func (o *office) expectRoutes(routes, indexed int) {
	o.t.Helper()
	o.table.Read(func(v table.View) {
		for range v.Routes() {
			routes--
		}
		if routes != 0 || v.Indexed() != indexed {
			o.t.Errorf("%d routes are missing, and %d are in the index", routes, v.Indexed())
		}
	})
}

func (o *office) expectMethodRefused() {
	o.t.Helper()
	if p := o.expect(state.Rejected).Error; p.Pointer != "/delivery_method" {
		o.t.Errorf("it is rejected for %v", p)
	}
}

func TestASavedSelectionLivesLikeAnyOtherWithoutARoute(t *testing.T) {
	o := newOffice(t, true)
	o.setNotices(true)
	o.save(`,"lease_seconds":1000`)
	o.expectRoutes(0, 0)
	if start := o.expect(state.Active).Tracking.Start; !start.At.Equal(o.now) || len(o.challenges) > 0 {
		t.Errorf("it starts at %v, after %d challenges", start, len(o.challenges))
	}
	o.save(`,"lease_seconds":1000,"paused":true`)
	o.expectNotices(state.Paused, paused)
	o.save(`,"lease_seconds":1000,"seek":{"id":"1","to":"earliest"}`)
	if start := o.expect(state.Active).Tracking.Start; start.Kind != statusrecord.StartEarliest {
		t.Errorf("the seek left it at %v", start)
	}
	o.expectRoutes(0, 0)
	written := len(o.statuses)
	o.takeOver(nil)
	if o.expect(state.Active); len(o.statuses) != written {
		t.Error("a new registrar wrote the status again")
	}
	o.pass(950 * time.Second)
	o.expectNotices(state.Active, expiring)
	o.pass(time.Minute)
	o.expectNotices(state.Expired, expired)
	o.expectRoutes(0, 0)
}

func TestTheMethodChangesOnlyByADeletion(t *testing.T) {
	o := newOffice(t, false)
	o.write("", "")
	epoch, _ := o.expect(state.Active).Epoch()
	o.save(`,"seek":{"id":"1","to":"now"}`)
	o.expectRoutes(1, 0)
	o.expectMethodRefused()
	o.write("", "")
	if kept, _ := o.expect(state.Active).Epoch(); kept != epoch {
		t.Error("the webhook lost its position")
	}

	o.append("")
	o.save("")
	o.expect(state.Active)
	o.write("", "")
	o.expectRoutes(0, 0)
	o.expectMethodRefused()
	o.expectRoutes(0, 0)
}

func TestASavedSelectionOutlastsATermOfTheFirstRelease(t *testing.T) {
	o := newOffice(t, false)
	o.save("")
	created := o.expect(state.Active).CreatedAt
	o.pass(time.Hour)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expectRoutes(0, 0)
	if status := o.expect(state.Active); !status.Tracking.Start.At.Equal(created) || !status.CreatedAt.Equal(created) {
		t.Errorf("it is now %+v", status)
	}

	// A webhook that the first release accepts in its place is owed events, and stays a webhook.
	o.write("", "")
	o.expectMethodRefused()
	o.rewriteAsFirstRelease(func(s *state.Status) { s.Status, s.Error = state.Active, nil })
	o.expect(state.Active)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expect(state.Active)
	o.expectRoutes(1, 1)
}

func TestASavedSelectionOfNoticesOutlastsATermOfTheFirstRelease(t *testing.T) {
	o := newOffice(t, false)
	o.save(`,"feed":"notices"`)
	o.expect(state.Active)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expect(state.Active)
	o.expectRoutes(0, 0)
	o.save("")
	if p := o.expect(state.Rejected).Error; p.Pointer != "/feed" {
		t.Errorf("without its feed it is rejected for %v", p)
	}

	// A webhook that the first release accepts in its place is owed events, not notices.
	o.write("", "")
	o.expectMethodRefused()
	o.rewriteAsFirstRelease(func(s *state.Status) { s.Status, s.Error = state.Active, nil })
	o.expect(state.Active)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expect(state.Active)
	o.expectRoutes(1, 1)
}

func TestWarningsFollowTheRecordAndAreWrittenOnce(t *testing.T) {
	o := newOffice(t, false)
	expectWarnings := func(count, writes int) {
		t.Helper()
		before := len(o.statuses)
		if status := o.expect(state.Active); len(status.Warnings) != count || len(o.statuses)-before != writes {
			t.Errorf("after %d writes the status has %v", len(o.statuses)-before, status.Warnings)
		}
	}
	o.write("", `,"max_batch_wait_ms":250`)
	expectWarnings(1, 1)
	o.takeOver(nil)
	expectWarnings(1, 0)

	// A release without warnings has answered it.
	o.statuses[0].Status.Warnings = nil
	o.takeOver(nil)
	expectWarnings(1, 1)
	o.expectRoutes(1, 1)

	o.write("", "")
	expectWarnings(0, 1)
}

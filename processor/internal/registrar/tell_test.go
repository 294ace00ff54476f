package registrar

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const noticeAfter = 5 * time.Minute

// newTellingOffice has notices on, and an active subscription with those fields.
func newTellingOffice(t *testing.T, more string) *office {
	o := newOffice(t, false)
	o.settings.NoticeAfter, o.settings.NoticesTopic, o.noticesOn = noticeAfter, "notices", true
	o.takeOver(nil)
	o.write("", more)
	o.expectNotices(state.Active)
	return o
}

// expectNotices is expect, and demands just those kinds of notice since the last call. It returns the last notice.
func (o *office) expectNotices(phase state.Phase, kinds ...string) (last Notice) {
	o.t.Helper()
	o.expect(phase)
	var got []string
	for _, last = range o.notices[o.seen:] {
		got = append(got, strings.TrimPrefix(last.Type, "com.eep.subscription."))
		if slices.ContainsFunc(o.notices[:o.seen], func(n Notice) bool { return n.ID == last.ID }) {
			o.t.Errorf("two notices have the id %s", last.ID)
		}
		o.seen++
	}
	if !slices.Equal(got, kinds) {
		o.t.Fatalf("the notices are %q, want %q", got, kinds)
	}
	return last
}

// report has partition 0 say that of epoch 0 and the newest record.
func (o *office) report(trouble *checkpoint.Trouble, gaps ...checkpoint.Range) {
	o.registrar.Observe(&checkpoint.Checkpoint{Entries: []checkpoint.Entry{{Revision: int64(len(o.records) - 1), Trouble: trouble, Gaps: gaps}}})
}

func (o *office) troubleNow() *checkpoint.Trouble {
	return &checkpoint.Trouble{Since: o.now, Error: "HTTP 500"}
}

func (o *office) pass(d time.Duration) { o.now = o.now.Add(d) }

// rewriteAsFirstRelease drops from the status what the first release does not know, and starts a registrar of this one.
func (o *office) rewriteAsFirstRelease(change func(*state.Status)) {
	last := o.statuses[len(o.statuses)-1]
	status, start := *last.Status, *last.Status.Tracking.Start
	start.Feed, start.Method, status.Warnings = "", "", nil
	status.Owner, status.CreatedAt, status.Tracking.Told, status.Tracking.Start = "", time.Time{}, nil, &start
	change(&status.Status)
	value, err := status.Encode()
	if err == nil {
		last.Status, err = statusrecord.Decode(int64(len(o.statuses)), value)
	}
	if err != nil {
		o.t.Fatal(err)
	}
	o.statuses = append(o.statuses, last)
	o.takeOver(nil)
}

// rejectNewField is what the first release does with a record that has a field of this one.
func rejectNewField(s *state.Status) {
	s.Status, s.Error, s.ExpiresAt = state.Rejected, table.Invalid("/feed", "is unknown"), time.Time{}
}

func TestFailingAndRecoveredAreToldOnceAcrossHandovers(t *testing.T) {
	o := newTellingOffice(t, `,"owner":"acme"`)
	o.report(o.troubleNow())
	o.expectNotices(state.Active)
	o.pass(noticeAfter - time.Second)
	o.report(nil)
	o.expectNotices(state.Active)

	trouble := o.troubleNow()
	o.report(trouble)
	o.expectNotices(state.Active)
	if o.pass(noticeAfter); !o.registrar.NextExpiry().Equal(o.now) {
		t.Errorf("the registrar sleeps until %s", o.registrar.NextExpiry())
	}
	value, _ := json.Marshal(o.expectNotices(state.Active, failing))
	const want = `{"specversion":"1.0","id":"failing-2hqZk1npbOGxgSo6","source":"urn:eep-stream","type":"com.eep.subscription.failing",` +
		`"subject":"s","time":"2030-03-17T17:56:39Z","datacontenttype":"application/json","eep_version":"0.1",` +
		`"data":{"subscription_id":"s","owner":"acme","cause":"HTTP 500","failing_since":"2030-03-17T17:51:39Z"}}`
	if string(value) != want {
		t.Errorf("the notice is %s", value)
	}

	o.takeOver(nil)
	o.report(trouble)
	o.write("", `,"owner":"acme","max_batch_size":2`)
	o.expectNotices(state.Active)
	o.takeOver(nil)
	o.expectNotices(state.Active, recovered)
	o.takeOver(nil)
	o.expectNotices(state.Active)

	o.report(o.troubleNow())
	o.pass(noticeAfter)
	o.expectNotices(state.Active, failing)
	o.write("", `,"owner":"acme","seek":{"id":"1","to":"now"}`)
	if n := o.expectNotices(state.Active, recovered); !strings.Contains(n.Data.Cause, "seek") {
		t.Errorf("after a seek the cause is %q", n.Data.Cause)
	}
}

func TestEachPauseIsToldAndAResumeGetsTimeToSucceed(t *testing.T) {
	o := newTellingOffice(t, "")
	gone := &checkpoint.Trouble{Since: o.now, Error: "HTTP 410", Gone: true}
	o.report(gone)
	if n := o.expectNotices(state.Paused, paused); n.Data.Reason != state.ReasonGone || n.Data.Cause != "HTTP 410" {
		t.Errorf("the data is %+v", n.Data)
	}
	o.pass(time.Hour)
	o.takeOver(nil)
	o.report(gone)
	o.expectNotices(state.Paused)

	o.write("", "")
	o.expectNotices(state.Active)
	o.pass(noticeAfter)
	o.expectNotices(state.Active, failing)
	o.write("", `,"paused":true`)
	o.expectNotices(state.Paused, paused)
	o.write("", `,"paused":true,"max_batch_size":2`)
	o.expectNotices(state.Paused)

	// The new subscription has told nothing, and was never anything but paused.
	o.append("")
	o.write("", `,"paused":true`)
	o.expectNotices(state.Paused)
	o.write("", "")
	o.expectNotices(state.Active)
}

func TestALeaseIsToldBeforeAndAtItsEnd(t *testing.T) {
	const day = 24 * time.Hour
	for lease, warning := range map[string]time.Duration{"300": 30 * time.Second, "432000": day / 2, "2592000": day} {
		o := newTellingOffice(t, `,"lease_seconds":`+lease)
		for range 2 {
			ends := o.expect(state.Active).ExpiresAt
			o.now = ends.Add(-warning - time.Second)
			o.expectNotices(state.Active)
			o.pass(time.Second)
			if n := o.expectNotices(state.Active, expiring); !n.Data.ExpiresAt.Equal(ends) {
				t.Errorf("the data is %+v", n.Data)
			}
			o.takeOver(nil)
			o.expectNotices(state.Active)
			o.now = ends
			o.expectNotices(state.Expired, expired)
			o.takeOver(nil)
			o.expectNotices(state.Expired)
			o.write("", `,"lease_seconds":`+lease)
		}
	}

	o := newTellingOffice(t, `,"lease_seconds":2592000`)
	o.pass(29*day + 300*time.Millisecond)
	o.expectNotices(state.Active, expiring)
	o.write("", `,"lease_seconds":86399`)
	o.pass(day - time.Minute)
	o.expectNotices(state.Active)

	o.write("", `,"lease_seconds":0`)
	o.pass(1000 * day)
	if o.expectNotices(state.Active); !o.registrar.NextExpiry().IsZero() || !o.expect(state.Active).ExpiresAt.IsZero() {
		t.Error("a lease of 0 has an end")
	}
}

func TestAnUpdateThatKeepsTheLeaseKeepsItsWarning(t *testing.T) {
	o := newTellingOffice(t, `,"lease_seconds":2592000`)
	o.pass((30*24 - 26) * time.Hour)
	for _, left := range []string{"93600", "90000"} {
		o.write("", `,"lease_seconds":`+left)
		o.expectNotices(state.Active)
		o.takeOver(nil)
		o.pass(time.Hour)
	}
	o.expectNotices(state.Active, expiring)

	o.write("", `,"lease_seconds":3600`)
	o.pass(53 * time.Minute)
	o.expectNotices(state.Active)
	o.pass(time.Minute)
	o.expectNotices(state.Active, expiring)
}

func TestARejectedUpdateDoesNotRenewTheWarning(t *testing.T) {
	o := newTellingOffice(t, `,"lease_seconds":2592000`)
	o.pass((30*24 - 25) * time.Hour)
	for i, left := range []string{"90000", "86400"} {
		o.append(`{"filters":1}`)
		o.expectNotices(state.Rejected)
		o.takeOver(nil)
		o.write("", `,"lease_seconds":`+left)
		o.expectNotices(state.Active)
		o.pass(time.Hour)
		o.expectNotices(state.Active, []string{expiring}[i:]...)
	}
}

func TestANewOwnerIsToldWhatStillHoldsAndNothingElse(t *testing.T) {
	o := newTellingOffice(t, `,"owner":"acme","lease_seconds":86400`)
	o.report(o.troubleNow())
	o.pass(23 * time.Hour)
	o.expectNotices(state.Active, failing, expiring)
	o.write("", `,"owner":"globex","lease_seconds":3600`)
	o.expectNotices(state.Active, failing, expiring)
	o.write("", `,"lease_seconds":86400`)
	o.report(nil)
	o.expectNotices(state.Active)
	for i, owner := range []string{"acme", "acme", "globex", "globex"} {
		if got := o.notices[i].Data.Owner; got != owner {
			t.Errorf("notice %d goes to %q", i, got)
		}
	}
}

func TestOnlyNewGapsAreTold(t *testing.T) {
	o := newTellingOffice(t, "")
	o.report(nil, checkpoint.Range{First: 3, Last: 4})
	o.expectNotices(state.Active, gap)
	o.takeOver(nil)
	o.report(nil, checkpoint.Range{First: 3, Last: 4})
	o.expectNotices(state.Active)
	o.report(nil, checkpoint.Range{First: 8, Last: 9})
	if n := o.expectNotices(state.Active, gap); !slices.Equal(n.Data.Gaps, []state.Gap{{Topic: "events", FirstOffset: 8, LastOffset: 9}}) {
		t.Errorf("the data is %+v", n.Data)
	}
}

func TestWhatStillHoldsIsToldWhenNoticesAreOnAgain(t *testing.T) {
	o := newTellingOffice(t, "")
	o.registrar.SetNotices(false)
	o.report(nil, checkpoint.Range{First: 3, Last: 4})
	o.expectNotices(state.Active)
	o.write("", `,"paused":true`)
	o.expectNotices(state.Paused)
	o.registrar.SetNotices(true)
	o.expectNotices(state.Paused, gap, paused)
	if len(o.notices[0].Data.Gaps) != 1 {
		t.Errorf("the data is %+v", o.notices[0].Data)
	}
}

func TestASubscriptionToNoticesCannotFeedItself(t *testing.T) {
	o := newTellingOffice(t, `,"feed":"notices"`)
	for _, kinds := range [][]string{{failing, recovered}, nil, nil} {
		o.report(o.troubleNow())
		o.pass(noticeAfter)
		o.expect(state.Active)
		o.report(nil)
		o.expectNotices(state.Active, kinds...)
	}
	o.write("", `,"feed":"notices"`)
	for i, kinds := range [][]string{{gap}, nil} {
		lost := []checkpoint.Range{{First: int64(10 * i), Last: int64(10 * i)}}
		o.registrar.Observe(&checkpoint.Checkpoint{AddedTopic: checkpoint.NoticesPlace, Entries: []checkpoint.Entry{{Gaps: lost}}})
		o.expectNotices(state.Active, kinds...)
	}
	if gaps := o.expect(state.Active).Gaps; len(gaps) != 2 || gaps[0].Topic != "notices" {
		t.Errorf("the gaps are %v", gaps)
	}
}

func TestATermOfTheFirstReleaseRepeatsNoNotice(t *testing.T) {
	o := newTellingOffice(t, `,"lease_seconds":86400,"owner":"acme"`)
	created, trouble := o.now, o.troubleNow()
	o.report(trouble)
	o.pass(23 * time.Hour)
	o.expectNotices(state.Active, failing, expiring)

	o.rewriteAsFirstRelease(func(*state.Status) {})
	o.report(trouble)
	o.expectNotices(state.Active)
	if s := o.expect(state.Active); s.Owner != "acme" || !s.CreatedAt.Equal(created) {
		t.Errorf("the status is %+v", s.Status)
	}
	o.rewriteAsFirstRelease(func(s *state.Status) { s.FailingSince, s.LastError = time.Time{}, "" })
	o.expectNotices(state.Active, recovered)

	o.write("", `,"paused":true`)
	o.expectNotices(state.Paused, paused)
	o.rewriteAsFirstRelease(func(*state.Status) {})
	o.expectNotices(state.Paused)
}

func TestNoNoticeIsRepeatedIfTheyAreOffAfterARollback(t *testing.T) {
	o := newTellingOffice(t, `,"lease_seconds":86400`)
	trouble := o.troubleNow()
	o.report(trouble)
	o.pass(23 * time.Hour)
	o.expectNotices(state.Active, failing, expiring)

	for _, handover := range []bool{false, true} {
		o.noticesOn = false
		o.rewriteAsFirstRelease(func(*state.Status) {})
		o.report(trouble)
		o.expectNotices(state.Active)
		if handover {
			o.takeOver(nil)
			o.report(trouble)
		}
		o.setNotices(true)
		o.expectNotices(state.Active)
	}
	o.noticesOn = false
	if o.takeOver(nil); o.registrar.NeedsRecall() {
		t.Error("every registrar reads the notices again")
	}
	o.setNotices(true)
	o.expectNotices(state.Active, recovered)
}

func TestExpiringIsNotRepeatedForARecordThatTheFirstReleaseRejects(t *testing.T) {
	o := newTellingOffice(t, `,"lease_seconds":86400,"timeout_ms":500`)
	o.pass(23 * time.Hour)
	o.expectNotices(state.Active, expiring)
	o.rewriteAsFirstRelease(rejectNewField)
	o.expectNotices(state.Active)
}

func TestNoNoticeIsWrittenWhileTheOwnerIsUnknown(t *testing.T) {
	o := newTellingOffice(t, `,"owner":"acme"`)
	o.append(`{"filters":1}`)
	o.expectNotices(state.Rejected)
	o.rewriteAsFirstRelease(func(*state.Status) {})
	o.report(nil, checkpoint.Range{First: 3, Last: 4})
	o.expectNotices(state.Rejected)
	o.write("", `,"owner":"acme"`)
	if n := o.expectNotices(state.Active, gap); n.Data.Owner != "acme" {
		t.Errorf("the data is %+v", n.Data)
	}
}

func TestAnotherOwnersNoticeUnderTheSameIDIsNotRecalled(t *testing.T) {
	o := newTellingOffice(t, `,"owner":"acme"`)
	o.report(o.troubleNow())
	o.pass(noticeAfter)
	o.expectNotices(state.Active, failing)
	o.append("")
	o.pass(time.Hour)
	// After a seek, a status of the first release does not show when the subscription was made.
	o.write("", `,"owner":"globex","seek":{"id":"1","to":"earliest"}`)
	o.expectNotices(state.Active)
	o.rewriteAsFirstRelease(func(*state.Status) {})
	o.expectNotices(state.Active)
}

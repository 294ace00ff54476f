package registrar

import (
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// The warning comes a tenth of a lease before its end, and a longer lease counts as this long.
	longestLeaseSeconds = 10 * 24 * 60 * 60
	// An update that keeps the lease moves its end by rounding and by the writer's clock. A renewal moves it by minutes at least.
	leaseSlack = time.Minute
)

// SetNotices says whether notices can be written, which at first they cannot. A change that has no notice
// for that reason gets one later, if it still holds.
func (r *Registrar) SetNotices(on bool) {
	if on && !r.noticesOn {
		r.table.Read(func(v table.View) { r.unswept = slices.Sorted(v.IDs()) })
	}
	r.noticesOn = on
}

// telling is the work on one subscription's notices.
type telling struct {
	// before is the stored status, or empty for a new subscription.
	before, status *statusrecord.Record
	told           statusrecord.Told
	now            time.Time

	notices []Notice
	next    time.Time
}

// tell returns the notices that the status calls for, and notes them in it. next is when another falls due, or zero.
func (r *Registrar) tell(status *statusrecord.Record, e *table.Entry, now time.Time) (notices []Notice, next time.Time) {
	t := telling{before: predecessor(e), status: status, now: now}
	if t.before == nil {
		t.before = &statusrecord.Record{Tracking: statusrecord.Tracking{Told: new(statusrecord.Told)}}
	}
	t.carryOver()
	t.followLease(e.Record)
	// A malformed record names no owner, and the first release drops the status's. Those who have none must not get its notices.
	ownerKnown := e.Record.Subscription != nil || status.Owner != ""
	if r.noticesOn && status.Tracking.Start != nil && ownerKnown {
		t.remember(r.recalled[e.ID])
		t.tellFailures(r.settings.NoticeAfter)
		t.tellGaps()
		t.tellPhase()
		t.tellExpiring()
	}
	status.Tracking.Told = new(t.told)
	return t.notices, t.next
}

// carryOver keeps of what was told only what still holds, and notes what is new.
func (t *telling) carryOver() {
	before, status, told := t.before, t.status, &t.told
	was, phase := before.Status.Status, status.Status.Status
	if before.Tracking.Told != nil {
		*told = *before.Tracking.Told
	} else {
		told.Forgotten = status.Tracking.Start != nil
		if was == state.Paused || was == state.Expired {
			told.Phase = was // or an upgrade would tell of every old pause
		}
	}

	if before.Owner != status.Owner {
		told.Failing, told.Expiring = false, false // the new owner has had neither
	}

	renewed := !sameLease(before.ExpiresAt, status.ExpiresAt)
	switch {
	case before.Tracking.Start == nil && phase == state.Paused:
		told.Phase = phase // it was made that way
	case phase == state.Active, phase == state.PendingVerification, phase == state.Expired && was == state.Expired && renewed:
		told.Phase = ""
	}
	told.Muted = told.Muted && before.Revision == status.Revision
	told.GapOwed = told.GapOwed || len(t.newGaps()) > 0

	switch {
	case phase != state.Active || status.FailingSince.IsZero() || told.Failing:
		told.ResumedAt = time.Time{}
	case was != state.Active:
		told.ResumedAt = stamp(t.now)
	}
}

// followLease tells a renewal from an update that keeps the lease.
func (t *telling) followLease(record *table.Record) {
	told, ends := &t.told, t.before.ExpiresAt
	if ends.IsZero() {
		ends = told.LeaseEnds
	}
	if t.status.Status.Status == state.Rejected {
		told.LeaseEnds = ends
		return
	}
	if !sameLease(ends, t.status.ExpiresAt) {
		told.Expiring, told.LeaseSeconds = false, 0
	}
	told.LeaseSeconds = max(told.LeaseSeconds, min(record.Subscription.LeaseSeconds, longestLeaseSeconds))
	told.LeaseEnds = time.Time{}
}

// remember puts back what the first release has dropped.
func (t *telling) remember(recalled recollection) {
	status, told := t.status, &t.told
	if !told.Forgotten {
		return
	}
	told.Forgotten = false
	told.Failing = !recalled.failingAt.IsZero() && recalled.failingOwner == status.Owner && !recalled.failingAt.Before(status.CreatedAt)
	if told.Failing {
		told.ResumedAt = time.Time{}
	}
	told.Expiring = recalled.expiringOwner == status.Owner && sameLease(recalled.expiresAt, status.ExpiresAt)
	if status.Status.Status == state.Rejected && recalled.expiringOwner == status.Owner && !recalled.expiresAt.IsZero() {
		told.Expiring, told.LeaseEnds = true, recalled.expiresAt
	}
}

func sameLease(a, b time.Time) bool { return !a.IsZero() && a.Sub(b).Abs() < leaseSlack }

func (t *telling) add(kind, change string, data NoticeData) {
	t.notices = append(t.notices, newNotice(kind, change, &t.status.Status, data, t.now))
}

// due reports whether the time has come, and otherwise asks to be called then.
func (t *telling) due(at time.Time) bool {
	if at.After(t.now) {
		t.next = sooner(t.next, at)
	}
	return !at.After(t.now)
}

// sooner takes a zero a for never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// mute keeps subscriptions to notices from feeding themselves or each other: a notice of theirs can fail or be
// lost too, so each record has only one round of such notices.
func (t *telling) mute() { t.told.Muted = t.status.Tracking.Start.Feed == state.FeedNotices }

func (t *telling) tellFailures(after time.Duration) {
	status, since := t.status, t.status.FailingSince
	switch {
	case status.Status.Status != state.Active:
	case since.IsZero() && t.told.Failing:
		cause := "the endpoint takes deliveries again"
		if _, kept := status.Epoch(); !kept {
			cause = "a seek has set the failing deliveries aside"
		}
		t.add(recovered, fmt.Sprint(status.Revision, t.now.UnixMilli()), NoticeData{Cause: cause, FailingSince: t.before.FailingSince})
		t.told.Failing = false
		t.mute()
	case since.IsZero() || t.told.Failing || t.told.Muted:
	// A resumed subscription keeps its failures until a 2xx, and gets the time to have one.
	case t.due(since.Add(after)) && t.due(t.told.ResumedAt.Add(after)):
		t.add(failing, fmt.Sprint(status.Tracking.Start.Revision, since.UnixMilli()), NoticeData{Cause: status.LastError, FailingSince: since})
		t.told.Failing, t.told.ResumedAt = true, time.Time{}
	}
}

func (t *telling) newGaps() []state.Gap {
	return slices.DeleteFunc(slices.Clone(t.status.Gaps), func(g state.Gap) bool { return slices.Contains(t.before.Gaps, g) })
}

func (t *telling) tellGaps() {
	if t.told.GapOwed && !t.told.Muted {
		gaps := t.newGaps()
		if stored := t.before.Tracking.Told; stored != nil && stored.GapOwed {
			gaps = t.status.Gaps
		}
		t.add(gap, fmt.Sprint(t.status.Tracking.Start.Revision, gaps), NoticeData{
			Cause: "Kafka removed records before they were delivered: any event among them is lost", Gaps: gaps,
		})
		t.mute()
	}
	t.told.GapOwed = false
}

func (t *telling) tellPhase() {
	status := t.status
	switch phase := status.Status.Status; phase {
	case t.told.Phase:
	case state.Paused:
		data := NoticeData{Cause: "it was paused on request", Reason: status.Reason, FailingSince: status.FailingSince}
		if status.Reason != state.ReasonRequested {
			data.Cause = status.LastError
		}
		t.add(paused, fmt.Sprint(status.Revision, status.Reason), data)
		t.told.Phase = phase
	case state.Expired:
		t.add(expired, fmt.Sprint(status.Revision), NoticeData{
			Cause: "its lease has ended: renew it to go on from where it stands", ExpiresAt: status.ExpiresAt,
		})
		t.told.Phase = phase
	}
}

func (t *telling) tellExpiring() {
	ends := t.status.ExpiresAt
	if t.told.Expiring || !ends.After(t.now) {
		return
	}
	if lease := time.Duration(t.told.LeaseSeconds) * time.Second; t.due(ends.Add(-lease / 10)) {
		t.add(expiring, fmt.Sprint(t.status.Revision), NoticeData{Cause: "its lease ends soon: renew it", ExpiresAt: ends})
		t.told.Expiring = true
	}
}

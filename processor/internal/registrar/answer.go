package registrar

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/format"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	rememberedSeeks = 16
	// A key that is no valid id is not repeated whole in the value.
	longestID = 128
)

// answer returns the status that the entry's newest record should have.
func (r *Registrar) answer(e *table.Entry, now time.Time, partitions int32) *statusrecord.Record {
	previous, unanswered := predecessor(e), e.Unanswered
	if e.Status == nil && len(unanswered) == 0 {
		// Somebody removed the status of a record that had been answered.
		unanswered = []*table.Record{e.Record}
	}
	status := &statusrecord.Record{Status: state.Status{SubscriptionID: shownID(e.ID), Revision: e.Record.Offset}}
	if previous != nil {
		status.Tracking, status.Gaps, status.Owner, status.CreatedAt = previous.Tracking, previous.Gaps, previous.Owner, previous.CreatedAt
		restoreCreatedAt(status, previous, e.Record)
	}
	// Every record counts, not just the last: the first sets the start. The newest is applied again because the
	// processors' settings may have changed, unless another registrar could read more of it.
	for _, record := range append(slices.Clip(unanswered), e.Record) {
		if record.Subscription != nil {
			status.Owner = record.Subscription.Owner
		}
		counts := record.Valid() || unopened(record) && (previous == nil || previous.Revision < record.Offset)
		if !counts || changesFeed(status, record) || changesMethod(status, record) {
			continue
		}
		if status.Tracking.Start == nil {
			status.CreatedAt = stamp(record.Time)
		}
		r.setStart(&status.Tracking, record, now, partitions)
	}
	status.Tracking.Version, status.Tracking.Declined = format.Version, false
	if previous != nil && previous.Revision != status.Revision {
		previous = nil
	}

	if status.Warnings = e.Record.Warnings; unopened(e.Record) && previous != nil && previous.Warnings != nil {
		status.Warnings = previous.Warnings // a registrar with the key may have seen more
	}

	r.reports.fill(status, r.settings)
	r.setPhase(status, previous, e, now)
	if status.Status.Status != state.Active {
		status.NextAttemptAt = time.Time{}
	}
	return status
}

// predecessor returns the stored status, unless a deletion since has made the id a new subscription.
func predecessor(e *table.Entry) *statusrecord.Record {
	if slices.ContainsFunc(e.Unanswered, func(r *table.Record) bool { return r.Deleted }) {
		return nil
	}
	return e.Status
}

// restoreCreatedAt puts back, where it can, what the first release leaves out of a status.
func restoreCreatedAt(status, previous *statusrecord.Record, newest *table.Record) {
	start := previous.Tracking.Start
	if previous.Tracking.Told != nil || start == nil {
		return
	}
	switch {
	case !status.CreatedAt.IsZero() || len(previous.Tracking.Seeks) > 0:
	case start.Kind == statusrecord.StartNow:
		status.CreatedAt = start.At
	case start.Revision == newest.Offset:
		status.CreatedAt = stamp(newest.Time)
	}
}

// unopened reports whether the record is well formed, but has a seal that this processor cannot open. All that
// decides its start, its lease and its pause is in the clear.
func unopened(record *table.Record) bool {
	return record.Seal == seal.Unopened && record.Subscription != nil
}

func changesFeed(status *statusrecord.Record, record *table.Record) bool {
	start := status.Tracking.Start
	return start != nil && record.Subscription != nil && record.Subscription.Feed != start.Feed
}

func changesMethod(status *statusrecord.Record, record *table.Record) bool {
	start := status.Tracking.Start
	return start != nil && record.Subscription != nil && record.Subscription.DeliveryMethod != start.DeliveryMethod()
}

// problem returns why the record is rejected, or nil. previous is nil unless it answers the same record.
func problem(status, previous *statusrecord.Record, record *table.Record) *state.Problem {
	switch {
	case changesMethod(status, record):
		return table.Invalid("/delivery_method", fmt.Sprintf(
			"cannot be changed: write it with \"delivery_method\": %q, or delete it and create it again", status.Tracking.Start.DeliveryMethod()))
	case changesFeed(status, record):
		return table.Invalid("/feed", fmt.Sprintf(
			"cannot be changed, as the subscription's position is among the %s: write it with \"feed\": %[1]q, or delete it and create it again",
			cmp.Or(status.Tracking.Start.Feed, "events")))
	case unopened(record) && previous != nil && previous.Tracking.Told != nil:
		// The verdict may be that of a registrar with the key, and the processors that have it must go on.
		return previous.Error
	}
	return record.Problem
}

// setStart gives the subscription a new start, and so a new epoch, if the record creates or seeks.
func (r *Registrar) setStart(t *statusrecord.Tracking, record *table.Record, now time.Time, partitions int32) {
	s := record.Subscription
	place := s.StartFrom
	switch {
	case s.Seek != nil && !slices.Contains(t.Seeks, statusrecord.Digest(s.ID, s.Seek.ID)):
		place = s.Seek.To
		kept := t.Seeks[max(len(t.Seeks)-rememberedSeeks+1, 0):]
		t.Seeks = append(slices.Clip(kept), statusrecord.Digest(s.ID, s.Seek.ID))
	case t.Start != nil:
		return
	}
	start := &statusrecord.Start{Kind: statusrecord.StartNow, At: stamp(record.Time), Revision: record.Offset, Partitions: partitions, Added: r.added}
	if place == state.Earliest {
		start = &statusrecord.Start{Kind: statusrecord.StartEarliest, Revision: record.Offset}
	} else if at, err := time.Parse(time.RFC3339, place); err == nil && at.Before(record.Time) && at.Before(now) {
		start = &statusrecord.Start{Kind: statusrecord.StartAtTime, At: stamp(at), Revision: record.Offset}
	}
	if start.Feed = s.Feed; s.Feed == state.FeedNotices {
		start.Partitions = statusrecord.PartitionsOfNotices
	}
	if s.DeliveryMethod == state.MethodSSE {
		start.Method, start.Partitions, start.Added = state.MethodSSE, statusrecord.PartitionsOfSaved, nil
		if s.Feed == state.FeedNotices {
			start.Partitions = statusrecord.PartitionsOfSavedNotices
		}
	}
	t.Start, t.Epoch = start, nil
}

// setPhase sets the phase and its reason. previous is nil unless it answers the same record.
func (r *Registrar) setPhase(status, previous *statusrecord.Record, e *table.Entry, now time.Time) {
	declined := previous != nil && previous.Tracking.Declined
	if status.Error = problem(status, previous, e.Record); status.Error != nil {
		status.Status.Status, status.Tracking.Declined = state.Rejected, declined && unopened(e.Record)
		return
	}
	if declined {
		status.Status.Status, status.Error, status.Tracking.Declined = state.Rejected, previous.Error, true
		return
	}
	s := e.Record.Subscription
	if s.LeaseSeconds > 0 {
		status.ExpiresAt = stamp(e.Record.Time.Add(time.Duration(s.LeaseSeconds) * time.Second))
	}
	if previous != nil && (previous.Reason == state.ReasonFailures || previous.Reason == state.ReasonGone) {
		// Only a new record resumes, whatever a stale checkpoint or another partition's 2xx says.
		status.Reason, status.FailureCount = previous.Reason, max(status.FailureCount, previous.FailureCount)
		status.FailingSince, status.LastError = previous.FailingSince, previous.LastError
	}
	if status.Reason == "" && status.FailureCount >= r.settings.PauseAfter {
		status.Reason = state.ReasonFailures
	}

	switch {
	case s.LeaseSeconds > 0 && !status.ExpiresAt.After(now):
		status.Status.Status, status.Reason = state.Expired, ""
	case s.Paused:
		status.Status.Status, status.Reason = state.Paused, state.ReasonRequested
	case status.Reason != "":
		status.Status.Status = state.Paused
	case s.DeliveryMethod == state.MethodSSE, unopened(e.Record) && previous.Status.Status == state.Active:
		status.Status.Status = state.Active
	case unopened(e.Record):
		status.Status.Status, status.LastError = state.PendingVerification, "no challenge can be sent: "+e.Record.Problem.Error()
	default:
		r.setPhaseByIntent(status, previous, e)
	}
}

func (r *Registrar) setPhaseByIntent(status, previous *statusrecord.Record, e *table.Entry) {
	s := e.Record.Subscription
	url := statusrecord.Digest(s.ID, s.DeliveryURL)
	c := r.challenges[e.ID]
	answered := c != nil && c.answered && c.Record == e.Record
	switch {
	case !r.settings.VerifyIntent || !*s.VerifyIntent || status.Tracking.Verified == url || (answered && c.refusal == nil):
		status.Status.Status, status.Tracking.Verified = state.Active, url
	case answered:
		status.Status.Status, status.Tracking.Declined = state.Rejected, true
		status.Error, status.ExpiresAt = table.Invalid("/delivery_url", c.refusal.Error()), time.Time{}
	default:
		status.Status.Status = state.PendingVerification
		if c != nil && c.Record == e.Record && c.cause != "" {
			status.LastError = c.cause
		} else if previous != nil && previous.Status.Status == state.PendingVerification {
			// A predecessor's cause stands until this registrar's own challenge fails.
			status.LastError = cmp.Or(previous.LastError, status.LastError)
		}
	}
}

// stamp rounds a time as storing it would, and keeps it within what JSON can hold.
func stamp(t time.Time) time.Time {
	const lastMilli = 253402300799999
	return time.UnixMilli(min(max(t.UnixMilli(), 0), lastMilli)).UTC()
}

func shownID(key string) string {
	return strings.ToValidUTF8(key[:min(len(key), longestID)], "\uFFFD")
}

// sameStatus compares the encodings where the values differ, as text can change in being stored,
// and a status that never equals its stored form would be written again and again.
func sameStatus(status, stored *statusrecord.Record) bool {
	if stored == nil || status.Revision != stored.Revision || status.Status.Status != stored.Status.Status {
		return false
	}
	if reflect.DeepEqual(status, stored) {
		return true
	}
	value, err := status.Encode()
	if err != nil {
		return false
	}
	// No stored epoch is negative, so a new one compares unequal.
	readBack, err := statusrecord.Decode(-1, value)
	return err == nil && reflect.DeepEqual(readBack, stored)
}

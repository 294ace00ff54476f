package manage

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// stored is a subscription that exists: its Record is set, though it may be malformed.
type stored struct{ table.Entry }

// malformed returns why the record cannot be parsed, or nil. What the processors' settings reject
// is left to the status, so that the commands and the API give the same answer.
func (s stored) malformed() *state.Problem {
	if s.Record.Subscription != nil {
		return nil
	}
	return s.Record.Problem
}

// fields returns the record's fields for the caller to change. A record that is no JSON object has none.
func (s stored) fields() fields {
	f, err := parseFields(s.Record.Value)
	if err != nil {
		return fields{}
	}
	return f
}

// owner is known even of a record that is malformed in another field.
func (s stored) owner() string {
	if s.Record.Subscription != nil {
		return s.Record.Subscription.Owner
	}
	return s.fields().text(fieldOwner)
}

// reach is known even of a record that is malformed in another field.
func (s stored) reach() reach {
	if parsed := s.Record.Subscription; parsed != nil {
		return reachOf(parsed, s.Record.Scope)
	}
	f := s.fields()
	r := reach{source: f.text("source_did"), tier: f.text("tier"), notices: s.followsNotices(), allOwners: string(f["all_owners"]) == "true"}
	if selection, err := state.ParseSelection(f.alone(fieldScope).encode()); err == nil {
		r.scope = scope.Text(selection.Scope)
	}
	return r
}

// feed is the one that the subscription started on, whatever a later record says.
func (s stored) feed() string {
	if s.Answered() && s.Status.Tracking.Start != nil {
		return s.Status.Tracking.Start.Feed
	}
	if parsed := s.Record.Subscription; parsed != nil && parsed.Feed == state.FeedNotices || parsed == nil && s.fields().text("feed") == state.FeedNotices {
		return state.FeedNotices
	}
	return ""
}

func (s stored) followsNotices() bool { return s.feed() == state.FeedNotices }

// pauseRequested reports whether the record itself asks for a pause.
func (s stored) pauseRequested() bool {
	return s.Record.Subscription != nil && s.Record.Subscription.Paused
}

// current returns the status or, until the newest record is answered, what the record itself implies.
func (s stored) current() state.Status {
	if s.Answered() {
		status := s.Status.Status
		if status.Warnings == nil {
			status.Warnings = s.Record.Warnings // the registrar may be of the first release, or lack the seal's key
		}
		return status
	}
	implied := state.Status{SubscriptionID: s.ID, Owner: s.owner(), Revision: s.Record.Offset, Status: state.PendingVerification, ExpiresAt: s.expiry()}
	implied.Warnings = s.Record.Warnings
	switch {
	case s.malformed() != nil:
		implied.Status, implied.Error = state.Rejected, s.malformed()
	case s.pauseRequested():
		implied.Status, implied.Reason = state.Paused, state.ReasonRequested
	case s.isSaved():
		implied.Status = state.Active
	}
	return implied
}

// expiry is zero for a subscription without a lease.
func (s stored) expiry() time.Time {
	if s.Record.Subscription == nil || s.Record.Subscription.LeaseSeconds == 0 {
		return time.Time{}
	}
	return s.Record.Time.Add(time.Duration(s.Record.Subscription.LeaseSeconds) * time.Second).UTC()
}

// is reports whether the draft means the same as the stored record, however each is spelled.
func (s stored) is(d draft) bool { return sameJSON(s.Record.Whole(), d.subscription) }

func sameJSON[T any](a, b T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

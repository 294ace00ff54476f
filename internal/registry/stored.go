package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// Stored is a subscription that exists: its Record is set, though it may be malformed.
type Stored table.Entry

// Answered reports whether the status is that of the newest record.
func (s Stored) Answered() bool { return s.Status != nil && s.Status.Revision >= s.Record.Offset }

// Fields returns the record's fields for the caller to change. A record that is no JSON object has none.
func (s Stored) Fields() Fields {
	f, err := ParseFields(s.Record.Value)
	if err != nil {
		return Fields{}
	}
	return f
}

// Owner is known even of a record that is malformed in another field.
func (s Stored) Owner() string {
	if s.Record.Subscription != nil {
		return s.Record.Subscription.Owner
	}
	return s.Fields().Text(FieldOwner)
}

// Current returns the status or, until the newest record is answered, what the record itself implies.
func (s Stored) Current() state.Status {
	if s.Answered() {
		return s.Status.Status
	}
	implied := state.Status{SubscriptionID: s.ID, Revision: s.Record.Offset, Status: state.PendingVerification, ExpiresAt: s.expiry()}
	switch {
	case s.Record.Problem != nil:
		implied.Status, implied.Error = state.Rejected, s.Record.Problem
	case s.Record.Subscription.Paused:
		implied.Status, implied.Reason = state.Paused, state.ReasonRequested
	}
	return implied
}

// expiry is zero for a subscription without a lease.
func (s Stored) expiry() time.Time {
	if s.Record.Subscription == nil || s.Record.Subscription.LeaseSeconds == 0 {
		return time.Time{}
	}
	return s.Record.Time.Add(time.Duration(s.Record.Subscription.LeaseSeconds) * time.Second).UTC()
}

// Is reports whether the draft means the same as the stored record, however each is spelled.
func (s Stored) Is(d Draft) bool { return sameJSON(s.Record.Subscription, d.Subscription) }

func sameJSON[T any](a, b T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// AsksLike reports whether both are the same owner's request for the same events at the same URL.
func (s Stored) AsksLike(d Draft) bool {
	a, b := s.Record.Subscription, d.Subscription
	return a != nil && a.DeliveryURL == b.DeliveryURL && a.Owner == b.Owner && a.SourceDID == b.SourceDID &&
		slices.Equal(asSet(a.EventTypes), asSet(b.EventTypes)) && sameJSON(a.Filter, b.Filter)
}

// RequestDigest is equal for drafts that ask alike.
func (d Draft) RequestDigest() string {
	s := d.Subscription
	selected, _ := json.Marshal(s.Filter) // it was parsed from JSON
	digest := sha256.Sum256(fmt.Appendf(selected, "%q %q %q %q", s.Owner, s.DeliveryURL, s.SourceDID, asSet(s.EventTypes)))
	return hex.EncodeToString(digest[:16])
}

func asSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// View is a subscription as its owner may see it: without secrets, header values or proofs.
type View struct {
	// ID hides the two embedded fields of that JSON name, which would otherwise cancel out.
	ID string `json:"subscription_id"`
	// Subscription is nil for a malformed record.
	*state.Subscription
	HeaderNames []string `json:"header_names,omitempty"`
	state.Status
	// Answered is false while Status is only what the record implies.
	Answered  bool      `json:"answered"`
	UpdatedAt time.Time `json:"updated_at"`
	*Lag
}

// View leaves Lag to the caller.
func (s Stored) View() View {
	v := View{ID: s.ID, Status: s.Current(), Answered: s.Answered(), UpdatedAt: s.Record.Time.UTC()}
	if s.Record.Subscription != nil {
		shown := *s.Record.Subscription
		v.Subscription, v.HeaderNames = &shown, slices.Sorted(maps.Keys(shown.Headers))
		shown.DeliverySecret, shown.PreviousDeliverySecret, shown.Headers, shown.GateProofs = "", "", nil, nil
	}
	return v
}

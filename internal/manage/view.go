package manage

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

// View is a subscription as its owner may see it: without secrets, header values or proofs.
type View struct {
	// ID and Owner hide the two embedded fields of their JSON names, which would otherwise cancel out.
	ID string `json:"subscription_id"`
	// Owner is known even of a record that is malformed in another field.
	Owner string `json:"owner,omitempty"`
	// Subscription is nil for a malformed record.
	*state.Subscription
	HeaderNames []string `json:"header_names,omitempty"`
	state.Status
	// Answered is false while Status is only what the record implies.
	Answered  bool      `json:"answered"`
	UpdatedAt time.Time `json:"updated_at"`
	// Stored is for the operator, and not in the API's replies.
	Stored seal.Form `json:"-"`
	// Reading is set only for a saved selection.
	*Reading
	// Lag is set by Show and Diagnose, except for a saved selection.
	*Lag
}

func (s stored) view() View {
	v := View{ID: s.ID, Status: s.current(), Answered: s.Answered(), UpdatedAt: s.Record.Time.UTC(), Owner: s.owner(), Stored: s.Record.Seal}
	if whole := s.Record.Whole(); whole != nil {
		shown := *whole
		v.Subscription, v.HeaderNames = &shown, slices.Sorted(maps.Keys(shown.Headers))
		shown.DeliverySecret, shown.PreviousDeliverySecret, shown.Headers, shown.GateProofs, shown.Sealed = "", "", nil, nil, ""
		if shown.DeliveryMethod == state.MethodSSE {
			hideSending(&shown)
		}
		if o := shown.OAuth2; o != nil {
			shown.OAuth2 = &state.OAuth2{TokenURL: o.TokenURL, ClientID: o.ClientID, Scopes: o.Scopes, Audience: o.Audience}
		}
		if t := shown.TLS; t != nil {
			shown.TLS = &state.TLS{CA: t.CA, Cert: t.Cert}
		}
	}
	if s.isSaved() {
		v.Reading = s.reading()
	}
	return v
}

// StatusWords sums a status up in a word or two, such as "paused (gone)".
func StatusWords(status state.Status, answered bool) string {
	switch {
	case !answered:
		return "unanswered"
	case status.Reason != "":
		return fmt.Sprintf("%s (%s)", status.Status, status.Reason)
	case status.Status == state.Active && !status.FailingSince.IsZero():
		return "active (failing)"
	default:
		return string(status.Status)
	}
}

// StoredWords says how the secrets are stored, or is empty if in the clear.
func (v View) StoredWords() string {
	return map[seal.Form]string{
		seal.Current:  "sealed",
		seal.Earlier:  "sealed with an earlier key: run `eep-stream subscriptions reseal`",
		seal.Unopened: "sealed, and not opened: --seal-keys with its key shows the URL",
	}[v.Stored]
}

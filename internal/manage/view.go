package manage

import (
	"fmt"
	"maps"
	"slices"
	"time"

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
	// Lag is set by Show and Diagnose.
	*Lag
}

func (s stored) view() View {
	v := View{ID: s.ID, Status: s.current(), Answered: s.Answered(), UpdatedAt: s.Record.Time.UTC(), Owner: s.owner()}
	if whole := s.Record.Whole(); whole != nil {
		shown := *whole
		v.Subscription, v.HeaderNames = &shown, slices.Sorted(maps.Keys(shown.Headers))
		shown.DeliverySecret, shown.PreviousDeliverySecret, shown.Headers, shown.GateProofs = "", "", nil, nil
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

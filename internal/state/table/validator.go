package table

import (
	"errors"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/state"
)

// Validator holds the operator's settings that a well-formed subscription must also satisfy.
type Validator struct {
	Gates *filter.Gates
	Guard guard.Policy
}

// Check returns the compiled selection, or the problem that rejects the subscription.
func (v *Validator) Check(s *state.Subscription) (*filter.Selector, *state.Problem) {
	selector, err := v.compile(s)
	if err != nil {
		if fault := (*filter.Error)(nil); errors.As(err, &fault) {
			return nil, Invalid(fault.Pointer, fault.Detail)
		}
		return nil, Invalid("", err.Error())
	}
	if s.DeliveryMethod == state.MethodSSE {
		return selector, nil
	}
	if err := v.Guard.CheckURL(s.DeliveryURL); err != nil {
		return nil, Invalid("/delivery_url", err.Error())
	}
	if s.OAuth2 != nil {
		if err := v.Guard.CheckURL(s.OAuth2.TokenURL); err != nil {
			return nil, Invalid("/oauth2/token_url", err.Error())
		}
	}
	return selector, nil
}

// compile gives a subscription to notices no gate, and its owner in place of its scope.
func (v *Validator) compile(s *state.Subscription) (*filter.Selector, error) {
	if s.Feed != state.FeedNotices {
		return filter.Compile(s.Selection, v.Gates)
	}
	selection := s.Selection
	selection.Tier, selection.Scope = "", scope.OfNotices(s.Owner, s.AllOwners)
	return filter.Compile(selection, nil)
}

// Invalid returns the problem that rejects a record for the field at the pointer.
func Invalid(pointer, detail string) *state.Problem {
	return &state.Problem{Status: 400, Title: "invalid subscription", Pointer: pointer, Detail: detail}
}

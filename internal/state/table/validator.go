package table

import (
	"errors"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/state"
)

// Validator holds the operator's settings that a well-formed subscription must also satisfy.
type Validator struct {
	Gates *filter.Gates
	Guard guard.Policy
}

// Check returns the compiled selection, or the problem that rejects the subscription.
func (v *Validator) Check(s *state.Subscription) (*filter.Selector, *state.Problem) {
	selector, err := filter.Compile(s.Selection, v.Gates)
	if err != nil {
		if fault := (*filter.Error)(nil); errors.As(err, &fault) {
			return nil, Invalid(fault.Pointer, fault.Detail)
		}
		return nil, Invalid("", err.Error())
	}
	if err := v.Guard.CheckURL(s.DeliveryURL); err != nil {
		return nil, Invalid("/delivery_url", err.Error())
	}
	return selector, nil
}

// Invalid returns the problem that rejects a record for the field at the pointer.
func Invalid(pointer, detail string) *state.Problem {
	return &state.Problem{Status: 400, Title: "invalid subscription", Pointer: pointer, Detail: detail}
}

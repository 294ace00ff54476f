package table

import (
	"bytes"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/state"
)

// Validator holds the operator's settings that a well-formed subscription must also satisfy.
type Validator struct {
	Gates *filter.Gates
	Guard guard.Policy
}

// Record is one record of the subscriptions topic. It never changes.
type Record struct {
	Offset int64
	Time   time.Time
	// Value is kept only by a table without a validator.
	Value []byte
	// Deleted marks a tombstone.
	Deleted bool
	// Subscription is nil if the record is malformed. A table with a validator keeps only what
	// delivery needs of it: the filter, once compiled, is most of its size.
	Subscription *state.Subscription
	// Problem is nil if the record is acceptable.
	Problem *state.Problem

	selector *filter.Selector
	// digest is the selector's.
	digest [16]byte
}

// Valid reports whether r is a subscription that may be served.
func (r *Record) Valid() bool { return r != nil && !r.Deleted && r.Problem == nil }

func readRecord(id string, raw *event.Record, validator *Validator) *Record {
	r := &Record{Offset: raw.Offset, Time: raw.Time, Deleted: len(raw.Value) == 0}
	if r.Deleted {
		return r
	}
	if validator == nil {
		r.Value = bytes.Clone(raw.Value)
	}
	var err error
	if r.Subscription, err = state.ParseSubscription(id, raw.Value); err != nil {
		if !errors.As(err, &r.Problem) {
			r.Problem = Invalid("", err.Error())
		}
		return r
	}
	if validator != nil {
		s := r.Subscription
		if r.selector, r.Problem = validator.Check(s); r.Problem == nil {
			r.digest = r.selector.Digest()
		}
		s.EventTypes, s.Filter, s.Metadata, s.GateProofs = nil, nil, nil, nil
	}
	return r
}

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

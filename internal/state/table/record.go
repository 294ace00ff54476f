package table

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

// Record is one record of the subscriptions topic. It never changes.
type Record struct {
	Offset int64
	Time   time.Time
	// Value is nil unless the table keeps values. It has in the clear what the table could open.
	Value []byte
	Seal  seal.Form
	// Deleted marks a tombstone.
	Deleted bool
	// Subscription is nil if the record is malformed. A table with a validator keeps only what
	// delivery needs of it: the filter, once compiled, is most of its size. Whole has the rest.
	Subscription *state.Subscription
	// Problem is nil if the record is acceptable.
	Problem *state.Problem

	// packed is set if the record is valid and the table has a validator.
	packed *packedRecord
}

// Valid reports whether r is a subscription that may be served.
func (r *Record) Valid() bool { return r != nil && !r.Deleted && r.Problem == nil }

// Whole returns the subscription with all its fields, or nil if the record is malformed.
// The table must keep values.
func (r *Record) Whole() *state.Subscription {
	if r.Subscription == nil || r.Subscription.EventTypes != nil {
		return r.Subscription
	}
	whole, _ := state.ParseSubscription(r.Subscription.ID, r.Value) // it has been parsed before
	return whole
}

var errMisspeltSeal = errors.New("must be spelt without escapes")

func (t *Table) readRecord(id string, raw *event.Record) *Record {
	r := &Record{Offset: raw.Offset, Time: raw.Time, Deleted: len(raw.Value) == 0}
	if r.Deleted {
		return r
	}
	value, form, unopened := t.sealKeys.Open(id, raw.Value)
	if r.Seal = form; t.keepValues {
		r.Value = bytes.Clone(value)
	}
	var err error
	if r.Subscription, err = state.ParseSubscription(id, value); err != nil {
		if !errors.As(err, &r.Problem) {
			r.Problem = Invalid("", err.Error())
		}
		return r
	}
	if r.Subscription.Sealed != "" {
		r.Seal, r.Problem = seal.Unopened, Invalid("/"+seal.Field, cmp.Or(unopened, errMisspeltSeal).Error())
	}
	if t.validator == nil || r.Problem != nil {
		return r
	}
	s := r.Subscription
	selector, problem := t.validator.Check(s)
	scopeText := scope.Text(s.Scope)
	s.EventTypes, s.Filter, s.Scope, s.Metadata, s.GateProofs = nil, nil, nil, nil, nil
	if r.Problem = problem; problem == nil {
		r.packed = t.pack(r, selector, scopeText, len(value))
		r.packed.unpack(id, s) // so that no text is held twice
	}
	return r
}

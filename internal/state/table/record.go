package table

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/warning"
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
	// Scope is the scope.Text of a record that is well-formed.
	Scope string
	// Problem is nil if the record is acceptable.
	Problem *state.Problem
	// Warnings is set for a record that is well-formed.
	Warnings []state.Warning

	// packed is set if the record is a valid webhook and the table has a validator.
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

// readRecord returns no listing for a tombstone, or if the table keeps no values.
func (t *Table) readRecord(id string, raw *event.Record) (*Record, *listing) {
	r := &Record{Offset: raw.Offset, Time: raw.Time, Deleted: len(raw.Value) == 0}
	if r.Deleted {
		return r, nil
	}
	value, form, unopened := t.sealKeys.Open(id, raw.Value)
	r.Seal = form
	var err error
	if r.Subscription, err = state.ParseSubscription(id, value); err != nil && !errors.As(err, &r.Problem) {
		r.Problem = Invalid("", err.Error())
	} else if err == nil && r.Subscription.Sealed != "" {
		r.Seal, r.Problem = seal.Unopened, Invalid("/"+seal.Field, cmp.Or(unopened, errMisspeltSeal).Error())
	}
	var listed *listing
	if t.keepValues {
		r.Value, listed = bytes.Clone(value), listingOf(id, r.Subscription, value)
	}
	if r.Subscription != nil {
		r.Scope, r.Warnings = scope.Text(r.Subscription.Scope), warning.Of(r.Subscription, value)
	}
	if t.validator != nil && r.Problem == nil {
		t.compile(r, len(value))
	}
	return r, listed
}

// compile checks a well-formed record against the operator's settings, and keeps of it only what delivery needs.
func (t *Table) compile(r *Record, size int) {
	s := r.Subscription
	selector, problem := t.validator.Check(s)
	s.EventTypes, s.Filter, s.Scope, s.Metadata, s.GateProofs = nil, nil, nil, nil, nil
	if r.Problem = problem; problem == nil && !r.saved() {
		r.packed = t.pack(r, selector, size)
		r.packed.unpack(s.ID, s) // so that no text is held twice
		r.Scope = r.packed.text(scopeText)
	}
}

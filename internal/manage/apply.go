package manage

import (
	"context"
	"maps"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// Declaration is a subscription as a user's file declares it.
type Declaration struct {
	ID     string
	fields fields
}

// leastSubscription is valid under every valid id.
const leastSubscription = `{"event_types":["*"],"delivery_url":"https://example.com","delivery_secret":"0123456789abcdef"}`

// Declare reads a declaration, and checks all that does not depend on what is stored. It needs no Kafka.
// An error is a *state.Problem.
func Declare(value []byte) (Declaration, error) {
	f, err := parseFields(value)
	if err != nil {
		return Declaration{}, err
	}
	f.normalizeTimes()
	// This comes first so that a misspelt subscription_id is reported as that, not as a missing one.
	if err := f.check(); err != nil {
		return Declaration{}, err
	}
	d := Declaration{ID: f.text(fieldID), fields: f}
	if d.ID == "" {
		return d, table.Invalid("/"+fieldID, `is required: give the subscription a name, such as "orders"`)
	}
	if _, err := state.ParseSubscription(d.ID, []byte(leastSubscription)); err != nil {
		return d, table.Invalid("/"+fieldID, "must be 1 to 128 of A-Z a-z 0-9 . _ : -")
	}
	return d, d.decide(new(Change), stored{}, false)
}

// PlanApply plans to create or update the subscriptions, whose ids must differ. The changes are in the same order.
func (c Caller) PlanApply(ctx context.Context, declarations []Declaration) ([]Change, error) {
	ids, byID := make([]string, len(declarations)), make(map[string]Declaration, len(declarations))
	for i, d := range declarations {
		ids[i], byID[d.ID] = d.ID, d
	}
	return c.plan(ctx, ids, func(change *Change, s stored, missing error) error {
		if err := byID[change.ID].decide(change, s, missing == nil); err != nil {
			return PlanError{change.ID, err}
		}
		return nil
	})
}

// decide fills in what to write, given what is stored.
func (d Declaration) decide(change *Change, s stored, exists bool) error {
	f := maps.Clone(d.fields)
	if exists {
		f.keep(s.fields(), fieldSecret, fieldPaused, fieldSeek)
	}
	if !f.has(fieldSecret) {
		change.NewSecret = state.NewSecret()
		f.setText(fieldSecret, change.NewSecret)
	}
	wanted, err := f.draft(d.ID)
	if err != nil {
		return err
	}
	change.draft = &wanted
	switch {
	case !exists:
		change.Action = actionCreated
	case !s.is(wanted):
		change.Action = actionUpdated
	case s.current().Status == state.Rejected:
		// The cause may have been the endpoint or the processors' settings, and a new record is validated again.
		change.Action = actionResubmitted
	case wanted.subscription.LeaseSeconds > 0:
		change.Action = actionRenewed
	default:
		change.Action, change.draft = actionUnchanged, nil
	}
	return nil
}

package manage

import (
	"context"
	"maps"

	"github.com/eep-stream/eep-stream/internal/state/seal"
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
	if f.has(seal.Field) {
		return d, table.Invalid("/"+seal.Field, "is written by eep-stream: give the URL and the secrets in the clear, and pass --seal-keys")
	}
	_, _, err = d.draft(maps.Clone(f))
	return d, err
}

// PlanApply plans to create or update the subscriptions, whose ids must differ. The changes are in the same order.
func (c Caller) PlanApply(ctx context.Context, declarations []Declaration) ([]Change, error) {
	ids, byID := make([]string, len(declarations)), make(map[string]Declaration, len(declarations))
	for i, d := range declarations {
		ids[i], byID[d.ID] = d.ID, d
	}
	return c.plan(ctx, ids, func(change *Change, s stored, missing error) error {
		var err error
		if missing != nil {
			err = c.planCreation(change, byID[change.ID])
		} else {
			err = c.planUpdate(change, byID[change.ID], s)
		}
		if err != nil {
			return PlanError{change.ID, err}
		}
		if change.Writes() {
			change.Warnings = change.draft.warnings()
		} else {
			change.Warnings = s.Record.Warnings
		}
		return nil
	})
}

// draft gives the fields of a webhook a new secret if they have none, and returns that too.
func (d Declaration) draft(f fields) (wanted draft, newSecret string, err error) {
	if f.lacksSecret() {
		newSecret = state.NewSecret()
		f.setText(fieldSecret, newSecret)
	}
	wanted, err = f.draft(d.ID)
	return wanted, newSecret, err
}

func (c Caller) planCreation(change *Change, d Declaration) error {
	f := maps.Clone(d.fields)
	c.setDefaults(f)
	wanted, secret, err := d.draft(f)
	change.Action, change.NewSecret, change.draft = actionCreated, secret, &wanted
	return err
}

func (c Caller) planUpdate(change *Change, d Declaration, s stored) error {
	f, old, seals := maps.Clone(d.fields), s.fields(), len(c.store.SealKeys) > 0
	// A record whose key is lost can be replaced, but neither its secret nor its being sealed is dropped by mistake.
	if err := s.requireOpened(); err != nil && (!seals || !f.has(fieldSecret)) {
		return err
	}
	if err := s.requireMethod(f.method()); err != nil {
		return err
	}
	if f.keep(old, fieldPaused, fieldSeek); f.method() == state.MethodWebhook {
		f.keep(old, fieldSecret, fieldWebhookID)
	}
	if !f.names(fieldScope) && old.has(fieldScope) {
		if f[fieldScope] = old[fieldScope]; old.alone(fieldScope).check() != nil {
			return table.Invalid("", `its stored scope is malformed: write "scope" out, as null if it is to have none`)
		}
	}
	wanted, secret, err := d.draft(f)
	if err != nil {
		return err
	}
	change.NewSecret, change.draft = secret, &wanted
	switch {
	case !s.is(wanted):
		change.Action = actionUpdated
	case s.current().Status == state.Rejected:
		// The cause may have been the endpoint or the processors' settings, and a new record is validated again.
		change.Action = actionResubmitted
	case wanted.subscription.LeaseSeconds > 0:
		change.Action = actionRenewed
	case seals && !wanted.isSaved() && s.Record.Seal != seal.Current && s.whyNotRewritten() == "":
		change.Action = actionSealed
	default:
		change.Action, change.draft = actionUnchanged, nil
	}
	return s.requireSameKind(wanted.subscription)
}

package manage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// Declaration is a subscription as a user's file declares it.
type Declaration struct {
	ID     string
	fields fields
	// leaseEnds is set if the lease is to be kept, and not renewed.
	leaseEnds time.Time
	// owner is set if no other owner's subscription may be replaced.
	owner string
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
	leaseEnds, err := f.takeLeaseEnd()
	if err != nil {
		return Declaration{}, err
	}
	// This comes first so that a misspelt subscription_id is reported as that, not as a missing one.
	if err := f.withoutKept().check(); err != nil {
		return Declaration{}, err
	}
	d := Declaration{ID: f.text(fieldID), fields: f, leaseEnds: leaseEnds}
	if d.ID == "" {
		return d, table.Invalid("/"+fieldID, `is required: give the subscription a name, such as "orders"`)
	}
	if _, err := state.ParseSubscription(d.ID, []byte(leastSubscription)); err != nil {
		return d, table.Invalid("/"+fieldID, "must be 1 to 128 of A-Z a-z 0-9 . _ : -")
	}
	if f.has(seal.Field) {
		return d, table.Invalid("/"+seal.Field, "is written by eep-stream: give the URL and the secrets in the clear, and pass --seal-keys")
	}
	_, _, err = d.draft(f.withoutKept())
	return d, err
}

// OwnedBy gives the subscription that owner, and keeps it from replacing another's. An error is a *state.Problem.
func (d Declaration) OwnedBy(owner string) (Declaration, error) {
	if written := d.fields.text(fieldOwner); written != "" && written != owner {
		return d, table.Invalid("/"+fieldOwner, fmt.Sprintf("is %q, but --owner is %q: leave one of them out", written, owner))
	}
	d.fields, d.owner = maps.Clone(d.fields), owner
	d.fields.setText(fieldOwner, owner)
	return d, nil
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
			change.Warnings = append(change.Warnings, change.draft.warnings()...)
		} else {
			change.Warnings = append(change.Warnings, s.Record.Warnings...)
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
	if err := f.fillKept(fields{}); err != nil {
		return err
	}
	if c.setDefaults(f); !d.leaseEnds.IsZero() {
		f.endLeaseAt(d.leaseEnds, time.Now())
	}
	wanted, secret, err := d.draft(f)
	change.Action, change.NewSecret, change.draft = actionCreated, secret, &wanted
	return err
}

func (c Caller) planUpdate(change *Change, d Declaration, s stored) error {
	seals := len(c.store.SealKeys) > 0
	f, err := d.over(s, seals)
	if err != nil {
		return err
	}
	keepsLease := !d.leaseEnds.IsZero() && !s.expiry().IsZero()
	if keepsLease {
		f.setNumber(fieldLease, s.Record.Subscription.LeaseSeconds)
	}
	wanted, secret, err := d.draft(f)
	if err != nil {
		return err
	}
	if s.requireOpened() == nil {
		change.replaces = s.Record.Whole()
	}
	change.NewSecret, change.draft = secret, &wanted
	same, started := s.isApartFromStart(wanted), s.Answered() && s.Status.Tracking.Start != nil
	if change.replaces != nil && wanted.subscription.StartFrom != change.replaces.StartFrom {
		// Once it has started, a write for that alone would move nothing, and yet resume one that failures have paused.
		if same = same && started; started && f.has(fieldStartFrom) {
			change.Warnings = []state.Warning{{Pointer: "/" + fieldStartFrom, Detail: "is read only when a subscription is created: to move this one, use seek"}}
		}
	}
	switch {
	case !same:
		change.Action = actionUpdated
	case s.current().Status == state.Rejected:
		// The cause may have been the endpoint or the processors' settings, and a new record is validated again.
		change.Action = actionResubmitted
	case wanted.subscription.LeaseSeconds > 0 && !keepsLease:
		change.Action = actionRenewed
	case seals && !wanted.isSaved() && s.Record.Seal != seal.Current && s.whyNotRewritten() == "":
		change.Action = actionSealed
	default:
		change.Action, change.draft = actionUnchanged, nil
	}
	if keepsLease && change.Writes() {
		if err := s.keepLease(f, time.Now()); err != nil {
			return err
		}
		if wanted, err = f.draft(d.ID); err != nil {
			return err
		}
	}
	return s.requireSameKind(wanted.subscription)
}

// over returns the declared fields together with those that are kept of the stored ones.
func (d Declaration) over(s stored, seals bool) (fields, error) {
	if owner := s.owner(); d.owner != "" && owner != "" && owner != d.owner {
		return nil, table.Invalid("/"+fieldID, fmt.Sprintf("%q belongs to the owner %q, not %q: choose another id, or hand it over "+
			`by applying it with "owner" in the file and without --owner`, d.ID, owner, d.owner))
	}
	f, old := maps.Clone(d.fields), s.fields()
	// A record whose key is lost can be replaced, but neither its secret nor its being sealed is dropped by mistake.
	if err := s.requireOpened(); err != nil && (!seals || !f.has(fieldSecret) || len(f.keptSecrets()) > 0) {
		return nil, err
	}
	if err := cmp.Or(s.requireMethod(f.method()), f.fillKept(old)); err != nil {
		return nil, err
	}
	if f.keep(old, fieldPaused, fieldSeek); f.method() == state.MethodWebhook {
		f.keep(old, fieldSecret, fieldWebhookID)
	}
	if !f.names(fieldScope) && old.has(fieldScope) {
		if f[fieldScope] = old[fieldScope]; old.alone(fieldScope).check() != nil {
			return nil, table.Invalid("", `its stored scope is malformed: write "scope" out, as null if it is to have none`)
		}
	}
	return f, nil
}

// isApartFromStart reports whether the draft means the same as the stored record, whatever their start_from.
func (s stored) isApartFromStart(d draft) bool {
	old, wanted := s.Record.Whole(), *d.subscription
	if old == nil || s.requireOpened() != nil {
		return false
	}
	wanted.StartFrom = old.StartFrom
	// Escapes in a template do not outlast YAML, and are no difference.
	return s.is(draft{subscription: &wanted}) || bytes.Equal(encodeWhole(old), encodeWhole(&wanted))
}

package api

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

func (k *Key) sees(s registry.Stored) bool { return k.admin || s.Owner() == k.owner }

// hasSource takes "" for every source, which only "*" covers.
func (k *Key) hasSource(source string) bool {
	return slices.ContainsFunc(k.sources, func(granted string) bool {
		prefix, isPrefix := strings.CutSuffix(granted, "*")
		return granted == source || isPrefix && strings.HasPrefix(source, prefix)
	})
}

// reaches returns a 403 unless the key may receive what the selection asks for.
func (k *Key) reaches(s filter.Selection, gates *filter.Gates) error {
	switch {
	case k.admin:
		return nil
	case s.SourceDID == "" && !k.hasSource(""):
		return forbidden("/source_did", "is required, since this key may not subscribe to every source")
	case !k.hasSource(s.SourceDID):
		return forbidden("/source_did", "is not among this key's sources")
	// Without gates every tier is unknown, which is a 400 for any key.
	case s.Tier != "" && gates != nil && !slices.Contains(k.tiers, s.Tier) && s.Tier != gates.DefaultTier():
		return forbidden("/tier", "is not among this key's tiers")
	}
	return nil
}

// reachesStored guards the calls that start or reveal deliveries, as an owner's keys may differ in their grants.
func (k *Key) reachesStored(s registry.Stored, gates *filter.Gates) error {
	if s.Record.Subscription != nil {
		return k.reaches(s.Record.Subscription.Selection, gates)
	}
	f := s.Fields()
	return k.reaches(filter.Selection{SourceDID: f.Text("source_did"), Tier: f.Text("tier")}, gates)
}

// admit judges a record that a caller wants written. before is the one that a patch changed, or nil.
func (s *server) admit(k *Key, wanted, before *state.Subscription) error {
	if err := k.reaches(wanted.Selection, s.Gates); err != nil {
		return err
	}
	// An admin's waiver of the challenge holds for the URL that it was given for.
	waived := before != nil && !*before.VerifyIntent && before.DeliveryURL == wanted.DeliveryURL
	if !*wanted.VerifyIntent && !k.admin && !waived {
		return forbidden("/verify_intent", "only an admin's key may skip the challenge: set it to true")
	}
	if _, err := filter.Compile(wanted.Selection, s.Gates); err != nil {
		if fault, ok := errors.AsType[*filter.Error](err); ok {
			return table.Invalid(fault.Pointer, fault.Detail)
		}
		return err
	}
	if err := s.Guard.CheckURL(wanted.DeliveryURL); err != nil {
		return table.Invalid("/delivery_url", err.Error())
	}
	return nil
}

func forbidden(pointer, detail string) error {
	return &state.Problem{Status: http.StatusForbidden, Pointer: pointer, Detail: detail}
}

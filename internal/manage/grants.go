package manage

import (
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/state"
)

// Grants is what a caller may do. A key has those of its entry, and a command has Admin.
type Grants struct {
	owner   string
	admin   bool
	sources []string
	tiers   []string
	// scope is a scope.Text, or empty.
	scope      string
	skipIntent bool
	limits     Limits
}

// Admin returns the grants of someone who can read and write the topics themselves.
func Admin() Grants { return Grants{admin: true} }

func (g Grants) sees(s stored) bool { return g.admin || s.owner() == g.owner }

// hasSource takes "" for every source, which only "*" covers.
func (g Grants) hasSource(source string) bool {
	return slices.ContainsFunc(g.sources, func(granted string) bool {
		prefix, isPrefix := strings.CutSuffix(granted, "*")
		return granted == source || isPrefix && strings.HasPrefix(source, prefix)
	})
}

// requireAdmin guards the operations that reach beyond one owner, or that change without a lock.
func (c Caller) requireAdmin() error {
	if !c.grants.admin {
		return forbidden("", "only an admin may do this")
	}
	return nil
}

// reach is what a subscription may receive, whatever its types and its filter.
type reach struct {
	source, tier string
	// scope is a scope.Text.
	scope              string
	notices, allOwners bool
}

func reachOf(s *state.Subscription, scopeText string) reach {
	return reach{source: s.SourceDID, tier: s.Tier, scope: scopeText, notices: s.Feed == state.FeedNotices, allOwners: s.AllOwners}
}

// mayReceive returns a 403 unless the caller's grants cover all that is within reach.
func (c Caller) mayReceive(r reach) error {
	if err := c.mayChange(r); err != nil || r.notices {
		return err
	}
	return c.mayRead(r.source, r.tier)
}

// mayChange returns a 403 for the part of a reach that no patch by the caller can bring within its grants.
func (c Caller) mayChange(r reach) error {
	switch g := c.grants; {
	case g.admin:
		return nil
	case g.scope != "" && r.scope != g.scope:
		return forbidden("", "the subscription does not have this key's scope, so the key may only read, pause and delete it")
	case r.allOwners:
		return forbidden("/all_owners", "only an admin's key may receive the notices of all owners")
	}
	return nil
}

// mayRead returns a 403 unless the caller has that source and tier.
func (c Caller) mayRead(source, tier string) error {
	switch g, gates := c.grants, c.gates(); {
	case g.admin:
		return nil
	case source == "" && !g.hasSource(""):
		return forbidden("/source_did", "is required, since this key may not subscribe to every source")
	case !g.hasSource(source):
		return forbidden("/source_did", "is not among this key's sources")
	// Without gates every tier is unknown, which is a 400 for any key.
	case tier != "" && gates != nil && !slices.Contains(g.tiers, tier) && tier != gates.DefaultTier():
		return forbidden("/tier", "is not among this key's tiers")
	}
	return nil
}

// maySee reports whether an attempt of the caller's subscription was made within the caller's grants. The
// subscription may have had another source, tier or scope then.
func (c Caller) maySee(a Attempt, s reach) bool {
	switch g := c.grants; {
	case g.admin:
		return true
	case a.Grant == nil: // the first release logged it, which had no scopes
		return g.scope == ""
	case s.notices || a.Topic == c.names.Notices:
		return a.Grant.Scope == scope.DigestOfNotices(g.owner, false)
	default:
		return (g.scope == "" || a.Grant.Scope == scope.Digest(g.scope)) && c.mayRead(a.Grant.Source, a.Grant.Tier) == nil
	}
}

func (s *Service) gates() *filter.Gates {
	if s.store.Validator == nil {
		return s.ownGates
	}
	return s.store.Validator.Gates
}

// admit checks a record that the caller wants written. before is the one that a patch changed, or nil.
func (c Caller) admit(wanted, before *state.Subscription) error {
	if err := c.mayReceive(reachOf(wanted, scope.Text(wanted.Scope))); err != nil {
		return err
	}
	// A waiver of the challenge holds for the URL that it was given for.
	waived := before != nil && !*before.VerifyIntent && before.DeliveryURL == wanted.DeliveryURL
	if !*wanted.VerifyIntent && !c.grants.admin && !c.grants.skipIntent && !waived {
		return forbidden("/verify_intent", "only an admin's key, or one with skip_intent, may skip the challenge: set it to true")
	}
	// Outside a processor its settings are unknown, and the registrar's answer is the check.
	if validator := c.store.Validator; validator != nil {
		if _, problem := validator.Check(wanted); problem != nil {
			return problem
		}
	}
	return nil
}

package manage

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const defaultLeaseSeconds = 30 * 24 * 60 * 60

// refuseReserved returns a 400 if the caller gave a field that is not its to set.
func (c Caller) refuseReserved(f fields, gave func(name string) bool) error {
	for _, name := range []string{fieldOwner, fieldID, seal.Field} {
		if gave(name) {
			return table.Invalid("/"+name, "is set by the API: leave it out")
		}
	}
	if f.names(fieldScope) && !c.grants.admin {
		return table.Invalid("/"+fieldScope, `comes from the key, and only an admin may set it: leave it out, and narrow with "filter"`)
	}
	return nil
}

// Subscribed is a subscription with its secret. A saved selection has none.
type Subscribed struct {
	View
	Secret string `json:"delivery_secret,omitempty"`
}

// Subscribe creates a subscription for the caller, or renews the one that asks for the same events at the same URL.
func (c Caller) Subscribe(ctx context.Context, body []byte) (s Subscribed, created bool, err error) {
	if err := c.pace(ctx, writeWeight*len(body)); err != nil {
		return s, false, err
	}
	asked, err := c.askedFields(body)
	if err != nil {
		return s, false, err
	}
	f := maps.Clone(asked)
	if f.lacksSecret() {
		f.setText(fieldSecret, state.NewSecret())
	}
	c.setDefaults(f)
	fresh, err := f.draft("sub_" + strings.ToLower(rand.Text()))
	if err != nil {
		return s, false, err
	}
	if err := c.admit(fresh.subscription, nil); err != nil {
		return s, false, err
	}
	if err := c.awaitWritable(ctx); err != nil {
		return s, false, err
	}
	digest := table.DigestRequest(fresh.subscription)
	// This look is only so that a refusal costs no lock.
	if _, err := c.alikeOrRoom(ctx, fresh, digest); err != nil {
		return s, false, err
	}
	var written draft
	err = c.withOwnerLock(ctx, func(ctx context.Context) error {
		return c.store.WithLock(ctx, "request-"+hex.EncodeToString(digest[:]), func(ctx context.Context) (err error) {
			written, err = c.renewOrCreate(ctx, asked, fresh, digest)
			return err
		})
	})
	if err != nil {
		return s, false, err
	}
	view, err := c.awaitAnswer(ctx, written.id)
	return Subscribed{View: view, Secret: written.subscription.DeliverySecret}, written.id == fresh.id, err
}

// askedFields returns the body with the caller's owner and scope, and with a lease.
func (c Caller) askedFields(body []byte) (fields, error) {
	f, err := parseFields(body)
	if err != nil {
		return nil, err
	}
	if err := c.refuseReserved(f, f.has); err != nil {
		return nil, err
	}
	f.setText(fieldOwner, c.grants.owner)
	if c.grants.scope != "" {
		f[fieldScope] = json.RawMessage(c.grants.scope)
	}
	if !f.has(fieldLease) {
		f.setNumber(fieldLease, defaultLeaseSeconds)
	}
	return f, nil
}

// setDefaults fills in what the operator chose for new subscriptions.
func (s *Service) setDefaults(f fields) {
	if s.uniqueIDs && f.method() == state.MethodWebhook && !f.has(fieldWebhookID) {
		f.setText(fieldWebhookID, state.WebhookIDUnique)
	}
}

// alikeOrRoom returns the subscriptions that ask the same as fresh. If there is none, the owner must have room for it.
func (c Caller) alikeOrRoom(ctx context.Context, fresh draft, digest table.RequestDigest) ([]stored, error) {
	candidates := func(visit func(table.Entry)) { c.store.Table.EachWithRequest(digest, visit) }
	alike, err := c.findAmong(ctx, candidates, func(s stored) bool { return s.asksLike(fresh) })
	if err == nil && len(alike) == 0 {
		err = c.requireRoom(1, len(fresh.value))
	}
	return alike, err
}

// renewOrCreate returns what it wrote: the renewal of a subscription that asks the same as fresh, or else fresh.
func (c Caller) renewOrCreate(ctx context.Context, asked fields, fresh draft, digest table.RequestDigest) (draft, error) {
	alike, err := c.alikeOrRoom(ctx, fresh, digest)
	if err != nil {
		return draft{}, err
	}
	for _, earlier := range alike {
		renewal, err := c.writeLocked(ctx, earlier.ID, func(_ context.Context, s stored) (draft, error) {
			if !s.asksLike(fresh) {
				return draft{}, NotFoundError{s.ID}
			}
			d, err := s.renewal(asked)
			if err != nil {
				return draft{}, err
			}
			return d, c.chargeReplacement(s, d)
		})
		// One that was changed or deleted just now is not there to renew.
		if !isNotFound(err) {
			return renewal, err
		}
	}
	if err := c.requireRoom(1, len(fresh.value)); err != nil {
		return draft{}, err
	}
	if err := c.countReplay(fresh.subscription, nil); err != nil {
		return draft{}, err
	}
	return fresh, c.write(ctx, fresh)
}

// renewal keeps the secret whatever was asked, so that a repeated call cannot break the receiver.
func (s stored) renewal(asked fields) (draft, error) {
	f := maps.Clone(asked)
	delete(f, fieldSecret)
	f.keep(s.fields(), fieldSecret, fieldPreviousSecret, fieldPaused, fieldSeek, fieldWebhookID)
	return f.draft(s.ID)
}

// asksLike reports whether both are the same owner's request for the same events, shaped alike, at the same URL.
func (s stored) asksLike(d draft) bool {
	a, b := s.Record.Subscription, d.subscription
	// These come first because they need no second parse of the record.
	if a == nil || a.DeliveryURL != b.DeliveryURL || a.Owner != b.Owner || a.SourceDID != b.SourceDID ||
		a.Feed != b.Feed || a.AllOwners != b.AllOwners || a.DeliveryMethod != b.DeliveryMethod || s.Record.Scope != scope.Text(b.Scope) {
		return false
	}
	a = s.Record.Whole()
	return s.method() == b.DeliveryMethod && sameJSON(renewalKey(a.Selection), renewalKey(b.Selection)) &&
		slices.Equal(asSet(a.Fields), asSet(b.Fields)) && sameTemplate(a.Template, b.Template)
}

// sameTemplate lets strings differ in their escapes, but not keys in their order, nor numbers in their digits.
func sameTemplate(a, b json.RawMessage) bool {
	first, second := json.NewDecoder(bytes.NewReader(a)), json.NewDecoder(bytes.NewReader(b))
	first.UseNumber()
	second.UseNumber()
	for {
		x, firstErr := first.Token()
		y, secondErr := second.Token()
		if firstErr != nil || secondErr != nil || x != y {
			return firstErr != nil && secondErr != nil // both are valid, so an error is the end
		}
	}
}

// renewalKey keeps every selecting field, also one added later, except the tier, which a renewal may change,
// and the scope, which has several spellings.
func renewalKey(s filter.Selection) filter.Selection {
	s.EventTypes, s.Tier, s.Scope = asSet(s.EventTypes), "", nil
	return s
}

func asSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

package manage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const defaultLeaseSeconds = 30 * 24 * 60 * 60

// reservedFields are set by Subscribe, and may not be given to it or to Patch.
var reservedFields = []string{fieldOwner, fieldID}

func reservedField(name string) error {
	return table.Invalid("/"+name, "is set by the API: leave it out")
}

// Subscribed is a subscription with its secret.
type Subscribed struct {
	View
	Secret string `json:"delivery_secret"`
}

// Subscribe creates a subscription for the caller, or renews the one that asks for the same events at the same URL.
func (c Caller) Subscribe(ctx context.Context, body []byte) (s Subscribed, created bool, err error) {
	asked, err := c.askedFields(body)
	if err != nil {
		return s, false, err
	}
	f := maps.Clone(asked)
	if !f.has(fieldSecret) {
		f.setText(fieldSecret, state.NewSecret())
	}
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
	var written draft
	err = c.store.WithLock(ctx, "request-"+fresh.requestDigest(), func(ctx context.Context) (err error) {
		written, err = c.renewOrCreate(ctx, asked, fresh)
		return err
	})
	if err != nil {
		return s, false, err
	}
	view, err := c.awaitAnswer(ctx, written.id)
	return Subscribed{View: view, Secret: written.subscription.DeliverySecret}, written.id == fresh.id, err
}

// askedFields returns the body with the caller as its owner, and with a lease.
func (c Caller) askedFields(body []byte) (fields, error) {
	f, err := parseFields(body)
	if err != nil {
		return nil, err
	}
	for _, name := range reservedFields {
		if f.has(name) {
			return nil, reservedField(name)
		}
	}
	f.setText(fieldOwner, c.grants.owner)
	if !f.has(fieldLease) {
		f.setNumber(fieldLease, defaultLeaseSeconds)
	}
	return f, nil
}

// renewOrCreate returns what it wrote: the renewal of a subscription that asks the same as fresh, or else fresh.
func (c Caller) renewOrCreate(ctx context.Context, asked fields, fresh draft) (draft, error) {
	alike, err := c.findAll(ctx, func(s stored) bool { return s.asksLike(fresh) })
	if err != nil {
		return draft{}, err
	}
	for _, earlier := range alike {
		renewal, err := c.writeLocked(ctx, earlier.ID, func(_ context.Context, s stored) (draft, error) {
			if !s.asksLike(fresh) {
				return draft{}, NotFoundError{s.ID}
			}
			return s.renewal(asked)
		})
		// One that was changed or deleted just now is not there to renew.
		if !isNotFound(err) {
			return renewal, err
		}
	}
	return fresh, c.write(ctx, fresh)
}

// renewal keeps the secret whatever was asked, so that a repeated call cannot break the receiver.
func (s stored) renewal(asked fields) (draft, error) {
	f := maps.Clone(asked)
	delete(f, fieldSecret)
	f.keep(s.fields(), fieldSecret, fieldPreviousSecret, fieldPaused, fieldSeek)
	return f.draft(s.ID)
}

// asksLike reports whether both are the same owner's request for the same events at the same URL.
func (s stored) asksLike(d draft) bool {
	a, b := s.Record.Subscription, d.subscription
	// These come first because they need no second parse of the record.
	if a == nil || a.DeliveryURL != b.DeliveryURL || a.Owner != b.Owner || a.SourceDID != b.SourceDID {
		return false
	}
	return sameJSON(renewalKey(s.Record.Whole().Selection), renewalKey(b.Selection))
}

// renewalKey keeps every selecting field, also one added later, except the tier, which a renewal may change.
func renewalKey(s filter.Selection) filter.Selection {
	s.EventTypes, s.Tier = asSet(s.EventTypes), ""
	return s
}

// requestDigest is equal for drafts that ask alike. It names a lock, so every release must compute
// the same; leaving out a new field only makes more callers share that lock.
func (d draft) requestDigest() string {
	s := d.subscription
	selected, _ := json.Marshal(s.Filter) // it was parsed from JSON
	digest := sha256.Sum256(fmt.Appendf(selected, "%q %q %q %q", s.Owner, s.DeliveryURL, s.SourceDID, asSet(s.EventTypes)))
	return hex.EncodeToString(digest[:16])
}

func asSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

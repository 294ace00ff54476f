package api

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const defaultLeaseSeconds = 30 * 24 * 60 * 60

// The API sets these, and a caller may not.
var reservedFields = []string{registry.FieldOwner, registry.FieldID}

func reservedField(name string) error {
	return table.Invalid("/"+name, "is set by the API: leave it out")
}

type subscribed struct {
	registry.View
	Secret string `json:"delivery_secret"`
}

func (s *server) subscribe(ctx context.Context, c call) error {
	asked, err := askedFields(c)
	if err != nil {
		return err
	}
	fresh := maps.Clone(asked)
	if !fresh.Has(registry.FieldSecret) {
		fresh.SetText(registry.FieldSecret, state.NewSecret())
	}
	draft, err := fresh.Draft("sub_" + strings.ToLower(rand.Text()))
	if err != nil {
		return err
	}
	if err := s.admit(c.key, draft.Subscription, nil); err != nil {
		return err
	}
	written, err := s.createOrRenew(ctx, c.key, asked, draft)
	if err != nil {
		return err
	}
	id, status := written.Subscription.ID, http.StatusOK
	if id == draft.Subscription.ID {
		status = http.StatusCreated
		c.w.Header().Set("Location", "/eep/subscriptions/"+id)
	}
	view, err := s.answered(ctx, c.key, id)
	if err != nil {
		return err
	}
	return reply(c.w, status, subscribed{View: view, Secret: written.Subscription.DeliverySecret})
}

// askedFields returns the body with the caller as its owner, and with a lease.
func askedFields(c call) (registry.Fields, error) {
	f, err := registry.ParseFields(c.body)
	if err != nil {
		return nil, err
	}
	for _, name := range reservedFields {
		if f.Has(name) {
			return nil, reservedField(name)
		}
	}
	f.SetText(registry.FieldOwner, c.key.owner)
	if !f.Has(registry.FieldLease) {
		f.SetNumber(registry.FieldLease, defaultLeaseSeconds)
	}
	return f, nil
}

// createOrRenew returns what it wrote: the draft, or the renewal of a subscription that asks the same.
func (s *server) createOrRenew(ctx context.Context, key *Key, asked registry.Fields, draft registry.Draft) (registry.Draft, error) {
	release, err := s.locks.Acquire(ctx, "request-"+draft.RequestDigest())
	if err != nil {
		return registry.Draft{}, err
	}
	defer release()
	if err := s.registry.Sync(ctx); err != nil {
		return registry.Draft{}, err
	}
	for _, earlier := range s.registry.Select(func(stored registry.Stored) bool { return stored.AsksLike(draft) }) {
		var renewal registry.Draft
		err := s.withLocked(ctx, key, earlier.ID, func(stored registry.Stored) (err error) {
			if !stored.AsksLike(draft) {
				return errNoSubscription
			}
			if renewal, err = renew(stored, asked); err != nil {
				return err
			}
			return s.registry.Put(ctx, renewal)
		})
		// One that was changed or deleted just now is not there to renew.
		if !errors.Is(err, errNoSubscription) {
			return renewal, err
		}
	}
	return draft, s.registry.Put(ctx, draft)
}

// renew keeps the secret whatever was asked, so that a repeated call cannot break the receiver.
func renew(stored registry.Stored, asked registry.Fields) (registry.Draft, error) {
	f := maps.Clone(asked)
	delete(f, registry.FieldSecret)
	f.Keep(stored.Fields(), registry.FieldSecret, registry.FieldPreviousSecret, registry.FieldPaused, registry.FieldSeek)
	return f.Draft(stored.ID)
}

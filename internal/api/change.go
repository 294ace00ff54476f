package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/internal/errand"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/state"
)

// A write is answered in milliseconds, unless the group is rebalancing.
const answerWait = 3 * time.Second

// withLocked calls change with the subscription as it is, while no other API call can write it.
func (s *server) withLocked(ctx context.Context, key *Key, id string, change func(registry.Stored) error) error {
	// Looking first keeps a stranger from holding the lock.
	if _, err := s.find(ctx, key, id); err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(id))
	release, err := s.locks.Acquire(ctx, "subscription-"+hex.EncodeToString(digest[:16]))
	if err != nil {
		return err
	}
	defer release()
	stored, err := s.find(ctx, key, id)
	if err != nil {
		return err
	}
	return change(stored)
}

// rewrite replaces the subscription in the path with what edit makes of it, and replies with the result.
func (s *server) rewrite(ctx context.Context, c call, edit func(registry.Stored) (registry.Draft, error)) error {
	id := c.PathValue("id")
	err := s.withLocked(ctx, c.key, id, func(stored registry.Stored) error {
		draft, err := edit(stored)
		if err != nil {
			return err
		}
		return s.registry.Put(ctx, draft)
	})
	if err != nil {
		return err
	}
	view, err := s.answered(ctx, c.key, id)
	if err != nil {
		return err
	}
	return reply(c.w, http.StatusOK, view)
}

// answered returns a subscription that was just written, with its status if that comes soon.
func (s *server) answered(ctx context.Context, key *Key, id string) (registry.View, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	_ = s.registry.AwaitAnswer(ctx, id) // the write stands either way, and the view says whether it is answered
	stored, exists := s.registry.Get(id)
	if !exists || !key.sees(stored) {
		return registry.View{}, refuse(http.StatusConflict, "the subscription was written, and then deleted by another call")
	}
	return stored.View(), nil
}

func (s *server) patch(ctx context.Context, c call) error {
	patch, err := registry.ParseFields(c.body)
	if err != nil {
		return err
	}
	for _, name := range reservedFields {
		if _, named := patch[name]; named {
			return reservedField(name)
		}
	}
	// As in a new subscription, no lease means the default one.
	if _, named := patch[registry.FieldLease]; named && !patch.Has(registry.FieldLease) {
		patch.SetNumber(registry.FieldLease, defaultLeaseSeconds)
	}
	patch.NameSeek()
	return s.rewrite(ctx, c, func(stored registry.Stored) (registry.Draft, error) {
		draft, err := stored.Patch(patch, time.Now())
		if err != nil {
			return draft, err
		}
		return draft, s.admit(c.key, draft.Subscription, stored.Record.Subscription)
	})
}

func (s *server) pause(ctx context.Context, c call) error {
	return s.rewrite(ctx, c, func(stored registry.Stored) (registry.Draft, error) {
		if stored.PauseRequested() || stored.Current().Status == state.Paused {
			return registry.Draft{}, refuse(http.StatusConflict, "the subscription is paused already")
		}
		return setPaused(stored, true)
	})
}

func (s *server) resume(ctx context.Context, c call) error {
	return s.rewrite(ctx, c, func(stored registry.Stored) (registry.Draft, error) {
		if err := c.key.reachesStored(stored, s.Gates); err != nil {
			return registry.Draft{}, err
		}
		draft, err := setPaused(stored, false)
		if err == nil && !s.registry.Resumable(ctx, stored) {
			err = refuse(http.StatusConflict, "the subscription is %s: neither paused nor retrying", stored.Current().Status)
		}
		return draft, err
	})
}

func setPaused(stored registry.Stored, paused bool) (registry.Draft, error) {
	if problem := stored.Record.Problem; problem != nil {
		return registry.Draft{}, refuse(http.StatusConflict, "the subscription is rejected: patch it first (%v)", problem)
	}
	return stored.Patch(registry.PausePatch(paused), time.Now())
}

func (s *server) delete(ctx context.Context, c call) error {
	err := s.withLocked(ctx, c.key, c.PathValue("id"), func(stored registry.Stored) error { return s.registry.Delete(ctx, stored.ID) })
	if err != nil && !errors.Is(err, errNoSubscription) {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

type testAccepted struct {
	SubscriptionID string `json:"subscription_id"`
	EventID        string `json:"event_id"`
}

func (s *server) test(ctx context.Context, c call) error {
	stored, err := s.find(ctx, c.key, c.PathValue("id"))
	if err != nil {
		return err
	}
	if err := c.key.reachesStored(stored, s.Gates); err != nil {
		return err
	}
	view, err := s.answered(ctx, c.key, stored.ID)
	if err != nil {
		return err
	}
	if view.Status.Status != state.Active {
		return refuse(http.StatusConflict, "the subscription is %s, and must be active", view.Status.Status)
	}
	test := errand.NewTest(stored.ID)
	if err := errand.Request(ctx, s.registry.Client(), s.Names.Checkpoints, test); err != nil {
		return err
	}
	return reply(c.w, http.StatusAccepted, testAccepted{SubscriptionID: stored.ID, EventID: test.EventID()})
}

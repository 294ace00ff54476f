package manage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// The operations in this file change one subscription under its lock, and refuse a change that would do
// nothing, as EEP's API asks. Those in plan.go change many without a lock, and pass over such changes.

// A write is answered in milliseconds, unless the group is rebalancing.
const answerWait = 3 * time.Second

// Patch applies a JSON merge patch to a subscription.
func (c Caller) Patch(ctx context.Context, id string, body []byte) (View, error) {
	patch, err := parseFields(body)
	if err != nil {
		return View{}, err
	}
	if err := c.refuseReserved(patch, patch.names); err != nil {
		return View{}, err
	}
	// As in a new subscription, no lease means the default one.
	if patch.names(fieldLease) && !patch.has(fieldLease) {
		patch.setNumber(fieldLease, defaultLeaseSeconds)
	}
	patch.nameSeek()
	if err := c.prepareRewrite(ctx, id, len(body)); err != nil {
		return View{}, err
	}
	err = c.withOwnerLock(ctx, func(ctx context.Context) error {
		_, err := c.writeLocked(ctx, id, func(_ context.Context, s stored) (draft, error) { return c.patched(s, patch) })
		return err
	})
	if err != nil {
		return View{}, err
	}
	return c.awaitAnswer(ctx, id)
}

func (c Caller) patched(s stored, patch fields) (draft, error) {
	if err := cmp.Or(c.mayChange(s.reach()), s.requireOpened()); err != nil {
		return draft{}, err
	}
	if patch.names(fieldMethod) {
		if err := s.requireMethod(patch.method()); err != nil {
			return draft{}, err
		}
	}
	d, err := s.patch(patch, time.Now())
	if err != nil {
		return draft{}, err
	}
	wanted := d.subscription
	if err := cmp.Or(s.requireSameKind(wanted), c.admit(wanted, s.Record.Subscription), s.requireCredentials(patch, wanted)); err != nil {
		return draft{}, err
	}
	return d, c.chargeReplacement(s, d)
}

// Pause holds a subscription's deliveries.
func (c Caller) Pause(ctx context.Context, id string) (View, error) {
	return c.rewrite(ctx, id, func(_ context.Context, s stored) (draft, error) {
		if s.pauseRequested() || s.current().Status == state.Paused {
			return draft{}, conflict("the subscription is paused already")
		}
		return s.withPaused(true)
	})
}

// Resume ends a pause, or brings a retry forward.
func (c Caller) Resume(ctx context.Context, id string) (View, error) {
	return c.rewrite(ctx, id, func(ctx context.Context, s stored) (draft, error) {
		if err := c.mayReceive(s.reach()); err != nil {
			return draft{}, err
		}
		d, err := s.withPaused(false)
		if err == nil && !c.resumable(ctx, s) {
			err = conflict(fmt.Sprintf("the subscription is %s: neither paused nor retrying", s.current().Status))
		}
		return d, err
	})
}

func (s stored) withPaused(paused bool) (draft, error) {
	if problem := s.malformed(); problem != nil {
		return draft{}, conflict(fmt.Sprintf("the subscription is rejected: patch it first (%v)", problem))
	}
	return s.patch(pausePatch(paused), time.Now())
}

// Delete deletes a subscription. One that does not exist is no error.
func (c Caller) Delete(ctx context.Context, id string) error {
	_, err := c.writeLocked(ctx, id, func(context.Context, stored) (draft, error) { return deletion(id), nil })
	if isNotFound(err) {
		return nil
	}
	return err
}

// edit returns the record that is to replace a subscription.
type edit func(context.Context, stored) (draft, error)

// rewrite is writeLocked, and returns the subscription as it is afterwards.
func (c Caller) rewrite(ctx context.Context, id string, change edit) (View, error) {
	if err := c.prepareRewrite(ctx, id, 0); err != nil {
		return View{}, err
	}
	if _, err := c.writeLocked(ctx, id, change); err != nil {
		return View{}, err
	}
	return c.awaitAnswer(ctx, id)
}

// prepareRewrite paces a change to a subscription that the caller has, before any lock is held.
func (c Caller) prepareRewrite(ctx context.Context, id string, patchBytes int) error {
	s, err := c.find(ctx, id)
	if err != nil {
		return err
	}
	return c.pace(ctx, writeWeight*(len(s.Record.Value)+patchBytes))
}

func lockName(kind, of string) string {
	digest := sha256.Sum256([]byte(of))
	return kind + "-" + hex.EncodeToString(digest[:16])
}

// writeLocked writes what change makes of the subscription, while no other locked call can write it.
func (c Caller) writeLocked(ctx context.Context, id string, change edit) (written draft, err error) {
	if err := c.awaitWritable(ctx); err != nil {
		return draft{}, err
	}
	// Looking first keeps a stranger from holding the lock.
	if _, err := c.get(id); err != nil {
		return draft{}, err
	}
	err = c.store.WithLock(ctx, lockName("subscription", id), func(ctx context.Context) error {
		s, err := c.find(ctx, id)
		if err != nil {
			return err
		}
		if written, err = change(ctx, s); err != nil {
			return err
		}
		return c.write(ctx, written)
	})
	return written, err
}

// awaitAnswer returns a subscription that was just written, with its status if that comes soon.
// The write stands either way, and the view says whether it is answered.
func (c Caller) awaitAnswer(ctx context.Context, id string) (View, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for {
		changed := c.store.Table.Changed()
		s, err := c.get(id)
		if err != nil {
			return View{}, conflict("the subscription was written, and then deleted by another call")
		}
		if s.Answered() || ctx.Err() != nil {
			return s.view(), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

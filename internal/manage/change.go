package manage

import (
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
	for _, name := range reservedFields {
		if _, named := patch[name]; named {
			return View{}, reservedField(name)
		}
	}
	// As in a new subscription, no lease means the default one.
	if _, named := patch[fieldLease]; named && !patch.has(fieldLease) {
		patch.setNumber(fieldLease, defaultLeaseSeconds)
	}
	patch.nameSeek()
	return c.rewrite(ctx, id, func(_ context.Context, s stored) (draft, error) {
		d, err := s.patch(patch, time.Now())
		if err != nil {
			return d, err
		}
		return d, c.admit(d.subscription, s.Record.Subscription)
	})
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
		if err := c.mayReceive(s.sourceAndTier()); err != nil {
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
	if _, err := c.writeLocked(ctx, id, change); err != nil {
		return View{}, err
	}
	return c.awaitAnswer(ctx, id)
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
	digest := sha256.Sum256([]byte(id))
	err = c.store.WithLock(ctx, "subscription-"+hex.EncodeToString(digest[:16]), func(ctx context.Context) error {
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

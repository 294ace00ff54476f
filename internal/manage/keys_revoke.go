package manage

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/state"
)

// What a revocation does with the subscriptions of the key's owner.
const (
	KeepSubscriptions   = "keep"
	PauseSubscriptions  = "pause"
	DeleteSubscriptions = "delete"
)

// Revocation says what RevokeKey did.
type Revocation struct {
	ID            string `json:"key_id"`
	Owner         string `json:"owner"`
	Subscriptions string `json:"subscriptions"`
	// Changed counts the subscriptions that were paused or deleted.
	Changed int `json:"changed"`
	// OtherKeys counts the owner's stored keys that are still active.
	OtherKeys int `json:"other_keys"`
}

// RevokeKey ends a key of the topic, and then keeps, pauses or deletes all its owner's subscriptions.
// It can be repeated, also with another choice.
func (c Caller) RevokeKey(ctx context.Context, id, subscriptions string) (Revocation, error) {
	if err := c.requireAdmin(); err != nil {
		return Revocation{}, err
	}
	// No message repeats an id that is not one, as it may be a token.
	switch {
	case subscriptions != KeepSubscriptions && subscriptions != PauseSubscriptions && subscriptions != DeleteSubscriptions:
		return Revocation{}, &state.Problem{Status: http.StatusBadRequest, Detail: "subscriptions must be keep, pause or delete"}
	case apikey.IsToken(id):
		return Revocation{}, &state.Problem{Status: http.StatusBadRequest, Detail: "that is a key, not its id: revoke " + apikey.HashOf(id).ID()}
	}
	if err := c.syncKeys(ctx); err != nil {
		return Revocation{}, err
	}
	r, _ := c.store.Keys.Get(id)
	switch {
	case r == nil:
		return Revocation{}, &state.Problem{Status: http.StatusNotFound,
			Detail: "no stored key has that id: list the keys to find it, or, for a key of the file, take it out of the file"}
	case r.Unreadable != nil && subscriptions != KeepSubscriptions:
		return Revocation{}, conflict("the key's record cannot be read, so its owner is unknown: revoke it and keep the subscriptions")
	}
	if err := c.revoke(ctx, r); err != nil {
		return Revocation{}, err
	}
	done := Revocation{ID: id, Owner: r.Owner, Subscriptions: subscriptions}
	for _, other := range c.store.Keys.All() {
		if other.ID != id && other.Owner == r.Owner && other.Hash != "" && !other.Expired(time.Now()) {
			done.OtherKeys++
		}
	}
	if subscriptions == KeepSubscriptions {
		return done, nil
	}
	// Another processor may honour the key a little longer, so a second round takes what was done with it meanwhile.
	for _, start := range []time.Time{{}, time.Now().Add(store.KeysFreshFor)} {
		changed, err := c.endSubscriptions(ctx, r.Owner, subscriptions, start)
		if err != nil {
			return done, fmt.Errorf("the key is revoked, but not all its owner's subscriptions are changed, so revoke it again: %w", err)
		}
		done.Changed += changed
	}
	return done, nil
}

func (c Caller) revoke(ctx context.Context, r *apikey.Record) error {
	if r.Revoked() {
		return nil
	}
	record := kgo.Record{Key: []byte(r.ID)}
	if r.Unreadable == nil {
		record.Value = apikey.Record{Fields: KeyFields{Owner: r.Owner}, RevokedAt: time.Now().UTC().Truncate(time.Millisecond)}.Encode()
	}
	if err := c.writeKeys(ctx, record); err != nil {
		return err
	}
	c.log.Info("revoked an API key", "key_id", r.ID, "owner", r.Owner, "by", c.grants.owner)
	return c.syncKeys(ctx)
}

// endSubscriptions waits for start, pauses or deletes the owner's subscriptions, and counts those that it changed.
func (c Caller) endSubscriptions(ctx context.Context, owner, how string, start time.Time) (changed int, err error) {
	if err := kafkaconn.Sleep(ctx, max(time.Until(start), 0)); err != nil {
		return 0, err
	}
	found, err := c.findAll(ctx, func(s stored) bool {
		// One that is malformed or expired receives nothing, and cannot be paused.
		expired := s.current().Status == state.Expired || !s.expiry().IsZero() && time.Now().After(s.expiry())
		return s.owner() == owner && (how == DeleteSubscriptions || s.malformed() == nil && !expired)
	})
	if err != nil {
		return 0, err
	}
	ids := make([]string, len(found))
	for i, s := range found {
		ids[i] = s.ID
	}
	var changes []Change
	if how == DeleteSubscriptions {
		changes, err = c.PlanDelete(ctx, ids, true)
	} else {
		changes, err = c.PlanPause(ctx, ids)
	}
	if isNotFound(err) {
		// One has just been deleted.
		return c.endSubscriptions(ctx, owner, how, start)
	} else if err != nil {
		return 0, err
	}
	for _, change := range changes {
		if change.Writes() {
			changed++
		}
	}
	return changed, c.Commit(ctx, changes, transactionWait)
}

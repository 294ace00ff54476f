package manage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

// What a revocation does with the subscriptions of the key's owner.
const (
	KeepSubscriptions   = "keep"
	PauseSubscriptions  = "pause"
	DeleteSubscriptions = "delete"
)

// lastWriteWithin is how long a key is honoured after its revocation, and the time for a write that passed just then.
const lastWriteWithin = store.KeysFreshFor + 500*time.Millisecond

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

// RevokeKey ends a key of the topic and its portal links, and then keeps, pauses or deletes all its owner's subscriptions.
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
	if err := c.requireKey(ctx); err != nil {
		return Revocation{}, err
	}
	// The key that ends may be the caller's own, and the rest must still be done.
	c = c.As(c.grants)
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
		if other.ID != id && other.Owner == r.Owner && c.active(other) {
			done.OtherKeys++
		}
	}
	if subscriptions == KeepSubscriptions {
		return done, nil
	}
	// Another processor may honour the key a little longer, so a second round takes what was done with it meanwhile.
	var refusal error
	for _, start := range []time.Time{{}, time.Now().Add(lastWriteWithin)} {
		changed, refused, err := c.endSubscriptions(ctx, r.Owner, subscriptions, start)
		if err != nil {
			return done, fmt.Errorf("the key is revoked, but not all its owner's subscriptions are changed, so revoke it again: %w", err)
		}
		if done.Changed, refusal = done.Changed+changed, nil; len(refused) > 0 {
			refusal = conflict(fmt.Sprintf("the key is revoked, but %d of its owner's subscriptions cannot be paused, so shorten or delete them: %v",
				len(refused), refused[0]))
		}
	}
	return done, refusal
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
// A record that has no room for a pause is refused alone.
func (c Caller) endSubscriptions(ctx context.Context, owner, how string, start time.Time) (changed int, refused []PlanError, err error) {
	if err := kafkaconn.Sleep(ctx, max(time.Until(start), 0)); err != nil {
		return 0, nil, err
	}
	if err := c.awaitWritable(ctx); err != nil {
		return 0, nil, err
	}
	owned := func(visit func(table.Entry)) { c.store.Table.EachOwnedBy(owner, visit) }
	found, err := c.findAmong(ctx, owned, func(s stored) bool { return s.owner() == owner })
	if err != nil {
		return 0, nil, err
	}
	var drafts []draft
	for _, s := range found {
		// One that is malformed or expired receives nothing, and cannot be paused.
		if how == DeleteSubscriptions {
			drafts = append(drafts, deletion(s.ID))
		} else if s.malformed() == nil && !s.pauseRequested() && s.current().Status != state.Expired {
			d, err := s.withPaused(true)
			if _, expired := errors.AsType[ExpiredError](err); err == nil {
				drafts = append(drafts, d)
			} else if !expired {
				refused = append(refused, PlanError{s.ID, err})
			}
		}
	}
	return len(drafts), refused, c.write(ctx, drafts...)
}

package manage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/store"
)

// KeyView is a stored key without its hash.
type KeyView struct {
	ID string `json:"key_id"`
	KeyFields
	// CopiedFrom is set for a portal link.
	CopiedFrom string `json:"copied_from,omitempty"`
	// Status is active, expired or unreadable.
	Status    string    `json:"status"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func viewOfKey(r *apikey.Record, now time.Time) KeyView {
	v := KeyView{ID: r.ID, KeyFields: r.Fields, CopiedFrom: r.CopiedFrom, Status: "active", CreatedAt: r.CreatedAt, ExpiresAt: r.ExpiresAt}
	if r.Unreadable != nil {
		v.Status = "unreadable"
		return v
	} else if r.Expired(now) {
		v.Status = "expired"
	}
	// The limits in force are shown, named or not.
	limits := storedKey(r).limits
	v.Limits = apikey.Limits{
		Subscriptions: new(KeyCount(limits.Subscriptions)), SubscriptionBytes: new(KeyCount(limits.SubscriptionBytes)),
		CallsPerMinute: new(KeyCount(limits.CallsPerMinute)), Readers: new(KeyCount(limits.Readers)),
		ReplaysPerHour: new(KeyCount(limits.ReplaysPerHour)),
	}
	return v
}

// ListKeys returns the keys of the topic that are not revoked, oldest first. An empty owner stands for all.
func (c Caller) ListKeys(ctx context.Context, owner string) ([]KeyView, error) {
	if err := c.requireAdmin(); err != nil {
		return nil, err
	}
	if err := c.syncKeys(ctx); err != nil {
		return nil, err
	}
	views, now := []KeyView{}, time.Now()
	for _, r := range c.store.Keys.All() {
		if !c.revoked(r) && (owner == "" || r.Owner == owner) {
			views = append(views, viewOfKey(r, now))
		}
	}
	slices.SortFunc(views, func(a, b KeyView) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), strings.Compare(a.ID, b.ID)) })
	return views, nil
}

// syncKeys is for an admin, who may be told why the keys are off.
func (s *Service) syncKeys(ctx context.Context) error {
	err := s.store.SyncKeys(ctx)
	if off, is := errors.AsType[store.KeysOffError](err); is {
		return unavailable(off.Error())
	}
	return err
}

func (c Caller) writeKeys(ctx context.Context, records ...kgo.Record) error {
	if err := c.requireKey(ctx); err != nil {
		return err
	}
	err := kafkaconn.Explain(c.store.WriteKeys(ctx, records...), "writing to topic "+c.names.Keys)
	if kafkaconn.Permanent(err) {
		return unavailable("stored API keys cannot be changed: " + err.Error())
	}
	return err
}

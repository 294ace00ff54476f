package manage

import (
	"cmp"
	"context"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

// RotateSecret gives a subscription a new secret, and returns it. The one that it replaces goes on signing, in place of any
// earlier one. seen is the UpdatedAt that the caller saw: sent twice, the call would retire the secret that the receiver has.
func (c Caller) RotateSecret(ctx context.Context, id string, seen time.Time) (secret string, err error) {
	if err := c.prepareRewrite(ctx, id, 0); err != nil {
		return "", err
	}
	secret = state.NewSecret()
	err = c.withOwnerLock(ctx, func(ctx context.Context) error {
		_, err := c.writeLocked(ctx, id, func(_ context.Context, s stored) (draft, error) {
			if err := cmp.Or(c.mayReceive(s.reach()), s.requireWebhook()); err != nil {
				return draft{}, err
			}
			if !s.Record.Time.Equal(seen) {
				return draft{}, conflict("the subscription has changed since you asked, so its secret was left as it is")
			}
			patch := fields{}
			patch.setText(fieldSecret, secret)
			if old := s.fields(); old.has(fieldSecret) {
				patch[fieldPreviousSecret] = old[fieldSecret]
			}
			return c.patched(s, patch)
		})
		return err
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// HasPreviousSecret reports whether a second secret signs a subscription's requests.
func (c Caller) HasPreviousSecret(ctx context.Context, id string) (bool, error) {
	s, err := c.find(ctx, id)
	if err != nil {
		return false, err
	}
	return s.fields().has(fieldPreviousSecret), nil
}

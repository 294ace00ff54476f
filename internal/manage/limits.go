package manage

import (
	"context"
	"fmt"
	"time"
)

// Limits bounds what a key's owner may have and do. Zero is no limit.
type Limits struct {
	Subscriptions     int `json:"subscriptions"`
	SubscriptionBytes int `json:"subscription_bytes"`
	// These three count on each processor alone.
	CallsPerMinute int `json:"calls_per_minute"`
	Readers        int `json:"readers"`
	ReplaysPerHour int `json:"replays_per_hour"`
}

// The names of the limits, as a refusal gives them. The last two are fixed.
const (
	limitSubscriptions = "subscriptions"
	limitBytes         = "subscription_bytes"
	limitCalls         = "calls_per_minute"
	limitReaders       = "readers"
	limitReplays       = "replays_per_hour"
	limitCallsAtOnce   = "concurrent_calls"
	limitWaiting       = "waiting_requests"
)

// LimitError refuses a call that would pass a limit.
type LimitError struct {
	Limit, Detail string
	// RetryAfter is zero for a count, which no waiting brings down.
	RetryAfter time.Duration
}

func (e LimitError) Error() string {
	return fmt.Sprintf("the limit %s is reached: %s", e.Limit, e.Detail)
}

// withOwnerLock calls work while no other key with a count to keep can add to what the owner has.
// It comes before any other lock.
func (c Caller) withOwnerLock(ctx context.Context, work func(context.Context) error) error {
	if c.grants.limits.Subscriptions == 0 && c.grants.limits.SubscriptionBytes == 0 {
		return work(ctx)
	}
	return c.store.WithLock(ctx, lockName("owner", c.grants.owner), work)
}

// requireRoom refuses to add to what the owner has beyond its limits. An owner who is past one can still shrink.
func (c Caller) requireRoom(subscriptions, bytes int) error {
	switch held, limits := c.store.Table.HoldingsOf(c.grants.owner), c.grants.limits; {
	case subscriptions > 0 && limits.Subscriptions > 0 && held.Subscriptions+subscriptions > limits.Subscriptions:
		return LimitError{Limit: limitSubscriptions, Detail: fmt.Sprintf(
			"the owner has %d subscriptions, and may have %d: delete one, or ask for a higher limit", held.Subscriptions, limits.Subscriptions)}
	case bytes > 0 && limits.SubscriptionBytes > 0 && held.Bytes+bytes > limits.SubscriptionBytes:
		return LimitError{Limit: limitBytes, Detail: fmt.Sprintf(
			"the owner's subscriptions would have %d bytes, and may have %d: shorten a filter, delete one, or ask for a higher limit",
			held.Bytes+bytes, limits.SubscriptionBytes)}
	}
	return nil
}

// chargeReplacement holds a draft that replaces s to the limits.
func (c Caller) chargeReplacement(s stored, d draft) error {
	if err := c.requireRoom(0, len(d.value)-len(s.Record.Value)); err != nil {
		return err
	}
	return c.countReplay(d.subscription, s.Record.Subscription)
}

package manage

import (
	"context"
	"time"
)

// Counts is what happened in some span of time. Tests, redrives and redeliveries are not counted.
type Counts struct {
	// Events were acknowledged. Failures are those of the Requests that had no 2xx.
	Events   int64 `json:"events"`
	Requests int64 `json:"requests"`
	Failures int64 `json:"failures"`
	// ReplyMS is the mean time that a request took.
	ReplyMS float64 `json:"reply_ms"`
}

// Minute is one point of a plot.
type Minute struct {
	Start time.Time `json:"start"`
	Counts
	// DelayMS is the greatest age that an event reached before it was acknowledged, or while it was still owed.
	DelayMS int64 `json:"delay_ms"`
}

// Summary sums the last hour up.
type Summary struct {
	Counts
	// DelayMS is the age now of the oldest event that is known to be owed, or zero.
	DelayMS int64 `json:"delay_ms"`
}

// Delay is DelayMS as a duration.
func (s Summary) Delay() time.Duration { return time.Duration(s.DelayMS) * time.Millisecond }

// Activity is the last hour of one subscription, or of all that a caller may see.
type Activity struct {
	SubscriptionID string  `json:"subscription_id,omitempty"`
	Hour           Summary `json:"hour"`
	// Minutes has 60 points, oldest first. The last is still being counted.
	Minutes []Minute `json:"minutes"`
	// Off says, in words for the caller, why nothing is counted. Minutes is then empty.
	Off string `json:"off,omitempty"`
}

// Activity returns a subscription's last hour, without what was counted outside the caller's grants.
func (c Caller) Activity(ctx context.Context, id string) (Activity, error) {
	if _, err := c.findGranted(ctx, id); err != nil {
		return Activity{}, err
	}
	return Activity{SubscriptionID: id, Minutes: emptyHour(time.Now())}, nil
}

func emptyHour(now time.Time) []Minute {
	minutes := make([]Minute, 60)
	for i := range minutes {
		minutes[i].Start = now.UTC().Truncate(time.Minute).Add(time.Duration(i-59) * time.Minute)
	}
	return minutes
}

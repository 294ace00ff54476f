package manage

import (
	"context"
	"math"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/state"
)

// For this long after the first call, calls wait for the activity topic to be read. A processor reads it only once.
const (
	processorPatience = 2 * time.Second
	commandPatience   = time.Minute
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
	// DelayMS is the age of the oldest event that is known to be owed, as last reported, or zero.
	DelayMS int64 `json:"delay_ms"`
	// DelayUnknown means that the subscription is stopped and no event is matched for it, so it may be owed older ones.
	DelayUnknown bool `json:"delay_unknown,omitempty"`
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
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return Activity{}, err
	}
	m := c.measure(ctx)
	a := m.activity(m.hourOf(s))
	a.SubscriptionID, a.Hour.DelayUnknown = id, s.dormant()
	return a, c.requireKey(ctx)
}

// measurer is the activity as one caller may see it at one moment.
type measurer struct {
	caller Caller
	store.Activity
	now time.Time
}

func (c Caller) measure(ctx context.Context) measurer {
	patience := commandPatience
	if c.inProcessor() {
		patience = processorPatience
	}
	m := measurer{caller: c, Activity: c.store.Activity(ctx, patience)}
	switch m.now = time.Now(); {
	case m.Off == "" || c.grants.admin:
	case m.Loading:
		m.Off = "the counts are still being loaded: look again in a few seconds"
	default:
		m.Off = "this service does not provide counts at present"
	}
	return m
}

func (s *Service) inProcessor() bool { return s.store.Validator != nil }

// dormant holds while no event is matched for a webhook that has started.
func (s stored) dormant() bool {
	phase := s.current().Status
	return s.Life() != 0 && phase != state.Active && phase != state.PendingVerification
}

func (m measurer) hourOf(s stored) *activity.Hour {
	hour := new(activity.Hour)
	if m.Off != "" {
		return hour
	}
	notices := s.followsNotices()
	visible := func(a activity.Access) bool { return m.caller.maySeeCounts(a, notices) }
	m.View.AddTo(hour, activity.Subscription{ID: s.ID, Life: s.Life()}, visible, m.now)
	if since := s.HeldSince(); !since.IsZero() {
		hour.Owed = max(hour.Owed, m.now.Sub(since))
	}
	return hour
}

// maySeeCounts is maySee for counts. The subscription may have had another owner, source, tier or scope when they were made.
func (c Caller) maySeeCounts(a activity.Access, notices bool) bool {
	switch g := c.grants; {
	case g.admin:
		return true
	case a.Owner != g.owner:
		return false
	case notices:
		return a.Scope == scope.DigestOfNotices(g.owner, false)
	default:
		return (g.scope == "" || a.Scope == scope.Digest(g.scope)) && c.mayRead(a.Source, a.Tier) == nil
	}
}

// shows reports whether the caller may have any figure of the subscription.
func (m measurer) shows(s stored) bool {
	return m.Off == "" && (m.caller.grants.admin || m.caller.mayReceive(s.reach()) == nil)
}

// summary is nil for a subscription that the measurer does not show.
func (m measurer) summary(s stored) *Summary {
	if !m.shows(s) {
		return nil
	}
	sum := summaryOf(m.hourOf(s))
	sum.DelayUnknown = s.dormant()
	return &sum
}

func (m measurer) activity(hour *activity.Hour) Activity {
	a := Activity{Hour: summaryOf(hour), Minutes: []Minute{}, Off: m.Off}
	for i := 0; m.Off == "" && i < activity.Minutes; i++ {
		c := hour.Minutes[i]
		a.Minutes = append(a.Minutes, Minute{Start: activity.Start(m.now, i), Counts: countsOf(c), DelayMS: c.Delay.Milliseconds()})
	}
	return a
}

func summaryOf(hour *activity.Hour) Summary {
	return Summary{Counts: countsOf(hour.Sum()), DelayMS: hour.Owed.Milliseconds()}
}

func countsOf(c activity.Counts) Counts {
	mean := float64(c.Reply) / float64(time.Millisecond) / float64(max(c.Requests, 1))
	return Counts{Events: c.Events, Requests: c.Requests, Failures: c.Failures, ReplyMS: math.Round(10*mean) / 10}
}

package manage

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/eep-stream/eep-stream/state"
)

const (
	// An owner with calls_per_minute is served this many calls at a time. Others wait for that long, and are then refused.
	callsAtOnce = 4
	longestTurn = 5 * time.Second
	// Refusals cost CPU too, so a caller who repeats them without a pause gets this many a second, each within a second.
	refusalsPerSecond = 500

	// A call's cost is in the bytes that it parses, which a count of calls does not bound. So an owner's calls
	// get through this much each second, or through all its subscription_bytes if that is more.
	pacedBytesPerSecond = 4 << 20
	// A page of such an owner's subscriptions ends once it has this many bytes of records.
	pacedPageBytes = 1 << 20
	// A record is parsed for the call, and again by the table.
	writeWeight = 2
	// Scanning the delivery log costs about this many times less for each byte than parsing.
	scanDiscount = 8
)

// usages is what each owner is using of this process.
type usages struct {
	mu      sync.Mutex
	byOwner map[string]*usage
	swept   time.Time
}

// usage is guarded by usages.mu, except for its channels and its limiters.
type usage struct {
	calls, replays window
	readers        int
	lastUsed       time.Time

	callTurns, searchTurn chan struct{}
	bytes, refusals       *rate.Limiter
}

// with calls use under the lock, and returns the usage.
func (us *usages) with(owner string, use func(u *usage, now time.Time)) *usage {
	us.mu.Lock()
	defer us.mu.Unlock()
	now := time.Now()
	if now.Sub(us.swept) > time.Hour {
		us.swept = now
		maps.DeleteFunc(us.byOwner, func(_ string, u *usage) bool { return u.readers == 0 && now.Sub(u.lastUsed) > time.Hour })
	}
	u := us.byOwner[owner]
	if u == nil {
		u = &usage{
			callTurns: make(chan struct{}, callsAtOnce), searchTurn: make(chan struct{}, 1),
			bytes:    rate.NewLimiter(pacedBytesPerSecond, writeWeight*state.MaxSubscriptionBytes),
			refusals: rate.NewLimiter(refusalsPerSecond, refusalsPerSecond),
		}
		us.byOwner[owner] = u
	}
	u.lastUsed = now
	use(u, now)
	return u
}

// window counts uses from the first one for a fixed time, which is what RateLimit-Reset can describe.
type window struct {
	ends time.Time
	used int
}

// take counts one use, unless there have been limit of them.
func (w *window) take(limit int, length time.Duration, now time.Time) (a Allowance, taken bool) {
	if !now.Before(w.ends) {
		*w = window{ends: now.Add(length)}
	}
	if taken = w.used < limit; taken {
		w.used++
	}
	return Allowance{Limit: limit, Remaining: max(limit-w.used, 0), Reset: w.ends.Sub(now)}, taken
}

// Allowance is how a caller stands with calls_per_minute. Limit is zero without that limit.
type Allowance struct {
	Limit, Remaining int
	// Reset is the time until Remaining is Limit again.
	Reset time.Duration
}

// BeginCall counts one call, and waits for its turn among the owner's. Unless there is an error, end must
// be called, once or more, when the call is answered. The allowance is set either way.
func (c Caller) BeginCall(ctx context.Context) (a Allowance, end func(), err error) {
	limit, taken := c.grants.limits.CallsPerMinute, false
	if limit == 0 {
		return a, func() {}, nil
	}
	u := c.usages.with(c.grants.owner, func(u *usage, now time.Time) { a, taken = u.calls.take(limit, time.Minute, now) })
	if !taken {
		u.paceRefusal(ctx)
		return a, nil, LimitError{limitCalls, fmt.Sprintf("the owner has made the %d calls that it may in a minute", limit), a.Reset}
	}
	end, err = awaitTurn(ctx, u.callTurns, LimitError{limitCallsAtOnce, "the owner's earlier calls are still being answered: make fewer at a time", time.Second})
	return a, end, err
}

// InTurn returns the caller of a call that BeginCall let in. A reading of events calls end as soon as it counts
// among the owner's readers, since it may wait for long.
func (c Caller) InTurn(end func()) Caller {
	c.endTurn = end
	return c
}

func (u *usage) paceRefusal(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if u.refusals.Wait(ctx) != nil {
		<-ctx.Done()
	}
}

// awaitTurn returns refusal if no turn comes in time.
func awaitTurn(ctx context.Context, turns chan struct{}, refusal error) (end func(), err error) {
	select {
	case turns <- struct{}{}:
		return sync.OnceFunc(func() { <-turns }), nil
	case <-time.After(longestTurn):
		return nil, refusal
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l Limits) paced() bool { return l.CallsPerMinute > 0 && l.SubscriptionBytes > 0 }

// pace waits until the owner's calls may go on after parsing that many bytes.
func (c Caller) pace(ctx context.Context, bytes int) error {
	limits := c.grants.limits
	if !limits.paced() {
		return nil
	}
	limiter := c.usages.with(c.grants.owner, func(*usage, time.Time) {}).bytes
	for left := bytes * pacedBytesPerSecond / max(pacedBytesPerSecond, limits.SubscriptionBytes); left > 0; left -= limiter.Burst() {
		if limiter.WaitN(ctx, min(left, limiter.Burst())) != nil {
			return LimitError{limitCallsAtOnce, "the owner's calls read too much at once: make fewer at a time, or ask for smaller pages", time.Second}
		}
	}
	return c.requireKey(ctx)
}

// beginReader counts a stream, a page or a search until leave is called.
func (c Caller) beginReader() (leave func(), err error) {
	limit, taken := c.grants.limits.Readers, false
	c.usages.with(c.grants.owner, func(u *usage, _ time.Time) {
		if taken = limit == 0 || u.readers < limit; taken {
			u.readers++
		}
	})
	if !taken {
		return nil, LimitError{limitReaders, fmt.Sprintf("the owner has the %d streams, polls and searches open that it may have: end one", limit), time.Second}
	}
	return func() { c.usages.with(c.grants.owner, func(u *usage, _ time.Time) { u.readers-- }) }, nil
}

// beginSearch counts a reader, and waits for a turn at the delivery log: one owner gets one at a time.
func (c Caller) beginSearch(ctx context.Context) (end func(), err error) {
	leave, err := c.beginReader()
	if err != nil {
		return nil, err
	}
	u := c.usages.with(c.grants.owner, func(*usage, time.Time) {})
	endTurn := func() {}
	if !c.grants.admin {
		endTurn, err = awaitTurn(ctx, u.searchTurn, LimitError{limitReaders, "the owner's earlier searches are still running: make fewer at a time", time.Second})
	}
	if err != nil {
		leave()
		return nil, err
	}
	select {
	case c.logSearches <- struct{}{}:
		return func() { <-c.logSearches; endTurn(); leave() }, nil
	case <-ctx.Done():
		endTurn()
		leave()
		return nil, ctx.Err()
	}
}

// countReplay counts a write that has the log read again: before is nil for a new subscription.
func (c Caller) countReplay(wanted, before *state.Subscription) (err error) {
	limit := c.grants.limits.ReplaysPerHour
	if limit == 0 || !replays(wanted, before, time.Now()) {
		return nil
	}
	c.usages.with(c.grants.owner, func(u *usage, now time.Time) {
		if a, taken := u.replays.take(limit, time.Hour, now); !taken {
			err = LimitError{limitReplays, fmt.Sprintf("the owner has made the %d seeks and starts in the past that it may in an hour", limit), a.Reset}
		}
	})
	return err
}

func replays(wanted, before *state.Subscription, now time.Time) bool {
	past := func(position string) bool {
		at, err := time.Parse(time.RFC3339, position)
		return position == state.Earliest || err == nil && at.Before(now)
	}
	seeks := wanted.Seek != nil && (before == nil || before.Seek == nil || *before.Seek != *wanted.Seek)
	// A subscription that was never accepted starts where its first accepted record says.
	starts := before == nil || before.StartFrom != wanted.StartFrom
	return seeks && past(wanted.Seek.To) || starts && past(wanted.StartFrom)
}

package manage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/request"
)

// mostWaiting bounds the on-demand requests of one subscription, for every key.
const mostWaiting = 100

// mostWaitingOfOwner bounds a customer's redrives and redeliveries, which every processor holds and which never expire.
const mostWaitingOfOwner = 500

// asking has the ids of the requests that this process is writing, by subscription.
type asking struct {
	mu  sync.Mutex
	ids map[string][]string
}

// askUnlessMany writes a request, unless too many of its subscription's are open.
func (c Caller) askUnlessMany(ctx context.Context, r request.Request) error {
	if s, err := c.get(r.Subscription); err == nil && s.isSaved() {
		return s.requireWebhook()
	}
	// One that was written before this moment is in the topic, and any other is ahead or will count this one.
	ahead, done := c.asking.join(r)
	defer done()
	if len(ahead) < mostWaiting {
		if err := c.store.SyncCheckpoints(ctx); err != nil {
			return err
		}
		if err := c.requireKey(ctx); err != nil {
			return err
		}
		if r.Kind != request.Test && !c.grants.admin && c.waitingOfOwner() >= mostWaitingOfOwner {
			return LimitError{limitWaiting, fmt.Sprintf("%d redeliveries and redrives of the owner's subscriptions are waiting: let them end", mostWaitingOfOwner), 5 * time.Second}
		}
		if len(asSet(append(ahead, c.store.OpenRequestsOf(r.Subscription)...))) < mostWaiting {
			return c.ask(ctx, r)
		}
	}
	return LimitError{limitWaiting, fmt.Sprintf("%d tests, redeliveries and redrives of this subscription are waiting for its endpoint: let them end", mostWaiting), 5 * time.Second}
}

// waitingOfOwner leaves out those being written, which the limit on calls at once keeps few.
func (c Caller) waitingOfOwner() (waiting int) {
	for id, n := range c.store.OpenResends() {
		if _, err := c.get(id); err == nil {
			waiting += n
		}
	}
	return waiting
}

func (a *asking) join(r request.Request) (ahead []string, done func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ahead = slices.Clone(a.ids[r.Subscription]); len(ahead) >= mostWaiting {
		return ahead, func() {}
	}
	a.ids[r.Subscription] = append(a.ids[r.Subscription], r.ID)
	return ahead, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		left := slices.DeleteFunc(a.ids[r.Subscription], func(id string) bool { return id == r.ID })
		if a.ids[r.Subscription] = left; len(left) == 0 {
			delete(a.ids, r.Subscription)
		}
	}
}

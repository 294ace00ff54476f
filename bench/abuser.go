package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

// The limits, by the names that a refusal gives them.
const (
	limitCount   = "subscriptions"
	limitBytes   = "subscription_bytes"
	limitCalls   = "calls_per_minute"
	limitReaders = "readers"
	limitReplays = "replays_per_hour"
	limitTests   = "waiting_requests"
	limitAtOnce  = "concurrent_calls"
)

var limitNames = []string{limitCount, limitBytes, limitCalls, limitReaders, limitReplays, limitTests, limitAtOnce}

// abuser is a customer who goes to every limit of its key. It counts the calls accepted, and those refused by each limit.
type abuser struct {
	caller
	receiver *receiver

	mu                sync.Mutex
	accepted, refused map[string]int
	made              int
}

func (s *stage) newAbuser(ctx context.Context, key newKey) (*abuser, error) {
	key.Owner, key.Sources = "abuser", []string{"*"}
	c, err := s.admit(ctx, key)
	return &abuser{caller: c, receiver: s.receiver, accepted: map[string]int{}, refused: map[string]int{}}, err
}

// callKind makes calls that are counted under one name.
type callKind struct {
	name string
	next func() call
}

// attempt makes one call of a kind, and returns the name of the limit that refused it, if one did.
func (a *abuser) attempt(ctx context.Context, kind string, asked call) (_ answer, limit string, _ error) {
	got, err := a.try(ctx, asked)
	if err != nil {
		return got, "", err
	}
	limit, err = a.count(kind, asked, got)
	return got, limit, err
}

func (a *abuser) count(kind string, asked call, got answer) (limit string, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if got.code/100 == 2 || kind == kindLookUp && searchedInVain(got) {
		a.accepted[kind]++
		return "", nil
	}
	named := slices.IndexFunc(limitNames, func(name string) bool { return strings.Contains(got.Detail, "limit "+name+" ") })
	if named < 0 || got.code != http.StatusForbidden && got.code != http.StatusTooManyRequests {
		return "", asked.unexpected(got)
	}
	a.refused[limitNames[named]]++
	return limitNames[named], nil
}

// exhaust has that many callers make calls until the limit refuses one, and returns the ids in the accepted ones' replies.
// A call that another limit refuses is made again.
func (a *abuser) exhaust(ctx context.Context, limit string, callers int, kind callKind) (ids []string, _ error) {
	var mu sync.Mutex
	var reached bool
	err := together(ctx, callers, func(ctx context.Context, _ int) (bool, error) {
		got, refusedBy, err := a.attempt(ctx, kind.name, kind.next())
		if err == nil && refusedBy != "" && refusedBy != limit {
			err = sleep(ctx, 50*time.Millisecond)
		}
		mu.Lock()
		defer mu.Unlock()
		if refusedBy == "" {
			ids = append(ids, got.ID)
		}
		reached = reached || refusedBy == limit
		return !reached, err
	})
	if err != nil {
		return nil, fmt.Errorf("going to the limit %s: %w", limit, err)
	}
	return ids, nil
}

// hammer has that many callers make calls for a time, with no pause after a refusal.
func (a *abuser) hammer(ctx context.Context, span time.Duration, callers int, kinds ...callKind) error {
	end := time.Now().Add(span)
	return together(ctx, callers, func(ctx context.Context, caller int) (bool, error) {
		kind := kinds[caller%len(kinds)]
		_, _, err := a.attempt(ctx, kind.name, kind.next())
		return time.Now().Before(end), err
	})
}

// awaitFreshMinute waits until the key has all its calls_per_minute again.
func (a *abuser) awaitFreshMinute(ctx context.Context) error {
	got, err := a.try(ctx, call{method: http.MethodGet, path: "subscriptions?limit=1"})
	if err != nil {
		return err
	}
	seconds, err := strconv.Atoi(got.header.Get("RateLimit-Reset"))
	if err != nil {
		return fmt.Errorf("reading RateLimit-Reset: %w", err)
	}
	return sleep(ctx, time.Duration(seconds)*time.Second)
}

// together has that many goroutines repeat step, each until it returns false or any fails.
func together(ctx context.Context, callers int, step func(ctx context.Context, caller int) (again bool, _ error)) error {
	group, ctx := errgroup.WithContext(ctx)
	for caller := range callers {
		group.Go(func() error {
			for {
				if again, err := step(ctx, caller); !again || err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// requireAll returns an error unless calls of each kind were accepted, and each limit refused some.
func (a *abuser) requireAll(kinds, limits []string) error {
	none := func(counts map[string]int) func(string) bool {
		return func(name string) bool { return counts[name] == 0 }
	}
	if slices.ContainsFunc(kinds, none(a.accepted)) || slices.ContainsFunc(limits, none(a.refused)) {
		return fmt.Errorf("want accepted calls of %q and refusals by %q, but %s", kinds, limits, a)
	}
	return nil
}

func (a *abuser) String() string {
	return fmt.Sprintf("accepted: %s; refused: %s", strings.TrimPrefix(fmt.Sprint(a.accepted), "map"), strings.TrimPrefix(fmt.Sprint(a.refused), "map"))
}

// presentPaths are in every synthetic event, so that a condition on one has a value to look up.
var presentPaths = []string{
	"id", "subject", "time", "data.order", "data.customer.id", "data.customer.email", "data.items.0.sku", "data.items.1.sku", "data.total", "data.note",
}

func (a *abuser) nextNumber() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.made++
	return a.made
}

// costlyFilter is for a subscription of about that size, and differs from all before it.
// It has 20 conditions that no index can narrow, and 19 of them hold for every event. The last decides for all events alike.
func (a *abuser) costlyFilter(size int, selects bool) *filter.Filter {
	number := a.nextNumber()
	const conditions, otherBytes, valueBytes = 19, 1500, len(`"0000-00000",`)
	f := &filter.Filter{Match: "all"}
	for i := range conditions {
		path := fmt.Sprintf("data.p%d.q%d", number, i)
		if i < len(presentPaths) {
			path = presentPaths[i]
		}
		values := make([]string, max((size-otherBytes)/conditions/valueBytes, 1))
		for n := range values {
			values[n] = fmt.Sprintf("%04d-%05d", number, i*len(values)+n)
		}
		f.Conditions = append(f.Conditions, filter.Condition{Path: path, Op: "nin", Value: encoded(values)})
	}
	last := filter.Condition{Path: "specversion", Op: "ne", Value: json.RawMessage(`"1.0"`)}
	if selects {
		last.Value = json.RawMessage(`"0"`)
	}
	f.Conditions = append(f.Conditions, last)
	return f
}

// subscribeCall asks for a subscription with a costly filter, whose endpoint answers the challenge and nothing else.
func (a *abuser) subscribeCall(size int, selects bool, template json.RawMessage) call {
	return call{http.MethodPost, "subscribe", encoded(state.Subscription{
		Selection:   filter.Selection{EventTypes: []string{"*"}, Filter: a.costlyFilter(size, selects)},
		Template:    template,
		DeliveryURL: a.receiver.url(0) + hangingPath + strconv.Itoa(a.nextNumber()),
		TimeoutMS:   120_000, MaxInFlightPerPartition: 64,
	})}
}

// awaitActiveOverAPI does not use the abuser's key, whose calls are counted.
func (s *stage) awaitActiveOverAPI(ctx context.Context, id string) error {
	return s.await(ctx, 20*time.Millisecond, func() error {
		shown, err := s.caller(adminKey).must(ctx, call{method: http.MethodGet, path: "subscriptions/" + id})
		if err == nil && !strings.Contains(string(shown.text), `"status":"active"`) {
			err = fmt.Errorf("subscription %s is not active", id)
		}
		return err
	})
}

// addHistory fills the log with 96 MB that the tenants do not select, for seeks to read. It leaves the processor
// stopped, so that reading them is not in the peak of the next one.
func (s *stage) addHistory(ctx context.Context) error {
	const events = 160_000
	if err := s.startServing(ctx); err != nil {
		return err
	}
	l := s.announce(planTraffic(s.trial.corpus, s.produced, 0, s.partitions, s.tenants, events/s.partitions))
	if err := s.producer.produce(ctx, l, 0); err != nil {
		return err
	}
	if err := s.awaitCommit(ctx); err != nil {
		return err
	}
	if err := s.stop(); err != nil {
		return err
	}
	s.watchers.Wait()
	s.peakBytes.Store(0)
	return nil
}

package manage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/eep-stream/eep-stream/state"
)

const retryUnavailableAfter = 5 * time.Second

// Refusal is what a caller with a key may see of an error.
type Refusal struct {
	state.Problem
	// Limit names the limit that refuses the call.
	Limit string
	// Oldest is the time of the oldest record left, in a 410.
	Oldest time.Time
	// RetryAfter is zero unless waiting helps.
	RetryAfter time.Duration
}

// RefusalFor returns what the caller of a route may see of an error, and logs what only the operator may.
// ctx is the request's, which ends when the caller leaves.
func RefusalFor(ctx context.Context, log *slog.Logger, route string, err error) Refusal {
	if gone, is := errors.AsType[GoneError](err); is {
		r := refusal(http.StatusGone, gone.Error())
		r.Oldest = gone.Oldest
		return r
	}
	if expired, is := errors.AsType[ExpiredError](err); is {
		return refusal(http.StatusConflict, fmt.Sprintf("%v: renew it first, by subscribing again or patching lease_seconds", expired))
	}
	if isNotFound(err) {
		return refusal(http.StatusNotFound, "there is no such subscription")
	}
	if sealed, is := errors.AsType[SealedError](err); is {
		log.Warn("an API call needs a subscription's secrets", "error", sealed)
		return refusal(http.StatusConflict, "the subscription's secrets cannot be opened here: ask the operator to restore their key")
	}
	if reached, is := errors.AsType[LimitError](err); is {
		r := refusal(http.StatusTooManyRequests, reached.Error())
		if r.Limit, r.RetryAfter = reached.Limit, reached.RetryAfter; r.RetryAfter == 0 {
			r.Status = http.StatusForbidden
		}
		return r
	}
	if problem, is := errors.AsType[*state.Problem](err); is {
		r := refusal(problem.Status, "")
		r.Problem = *problem
		return r
	}
	// The cause names brokers and topics, which are not the caller's business.
	if ctx.Err() == nil {
		log.Warn("an API call failed", "route", route, "error", err)
	}
	return refusal(http.StatusServiceUnavailable, unavailableDetail(err))
}

func refusal(status int, detail string) Refusal {
	r := Refusal{Problem: state.Problem{Status: status, Detail: detail}}
	if status == http.StatusServiceUnavailable {
		r.RetryAfter = retryUnavailableAfter
	}
	return r
}

func unavailableDetail(err error) string {
	const cause = "another producer has left a transaction open on the subscriptions topic, which the operator can end"
	switch held, is := errors.AsType[TransactionError](err); {
	case !is:
		return "the subscriptions and events cannot be reached now: try again"
	case held.Written:
		return cause + ": the change is stored, and takes effect then"
	default:
		return cause + ": nothing was changed, so try again"
	}
}

// Reachable reports whether the subscriptions can be brought up to date within that time. An operation would wait for
// Kafka as long as its context lasts, which is too long for a person.
func (s *Service) Reachable(ctx context.Context, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	return s.store.SyncTable(ctx) == nil
}

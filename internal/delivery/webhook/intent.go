package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/guard"
	"github.com/eep-stream/eep-stream/internal/delivery/httpwire"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

const (
	challengeTimeout   = 10 * time.Second
	intentTimeout      = 10 * time.Minute
	firstChallengeWait = 500 * time.Millisecond
	maxChallengeWait   = 30 * time.Second
)

// challengeFailure says, in words that are safe to log, why one challenge was not met.
type challengeFailure struct {
	reason string
	// temporary marks a failure that is worth trying again: a timeout, a failed connection, a 429 or a 5xx.
	temporary bool
	timedOut  bool
	// shortage marks a failure that is this process's own.
	shortage bool
}

// VerifyIntent asks the endpoint whether it wants the subscription, trying for up to ten minutes
// while the failure is temporary. It returns nil, ctx.Err(), or words that are safe to log.
//
// retrying is called on the caller's goroutine after each failure that will be tried again. Its cause
// is safe to log and to store, and equal for tries that ended in the same way.
func (c *Client) VerifyIntent(ctx context.Context, e *outbound.Endpoint, topic string, leaseSeconds int, retrying func(cause string)) error {
	to := c.newDestination(e)
	defer to.linger()
	giveUp := time.Now().Add(intentTimeout)
	for wait, late := firstChallengeWait, false; ; wait = min(2*wait, maxChallengeWait) {
		failure, lost := c.despiteShortage(ctx, late, retrying, func() *challengeFailure { return to.challenge(ctx, topic, leaseSeconds) })
		giveUp = giveUp.Add(lost)
		switch {
		case failure == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !failure.temporary:
			return errors.New("the intent challenge failed: " + failure.reason)
		case !time.Now().Before(giveUp):
			return fmt.Errorf("the intent challenge failed for %.0f minutes: %s; then write the subscription again",
				intentTimeout.Minutes(), failure.reason)
		}
		retrying(failure.reason)
		late = failure.timedOut
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(wait, time.Until(giveUp))):
		}
	}
}

// despiteShortage repeats try until it ends in something other than our own shortage, and says how long that took.
func (c *Client) despiteShortage(ctx context.Context, late bool, retrying func(cause string), try func() *challengeFailure) (_ *challengeFailure, lost time.Duration) {
	for began := time.Now(); ; lost, late = time.Since(began), true {
		failure := &challengeFailure{}
		c.withPlace(ctx, late, func() {
			if failure = try(); failure != nil && failure.shortage {
				// Keeping the place meanwhile bounds the tries of all challenges together.
				select {
				case <-time.After(ShortagePause(lost)):
				case <-ctx.Done():
				}
			}
		})
		if failure == nil || !failure.shortage || ctx.Err() != nil {
			return failure, lost
		}
		if lost >= maxShortagePause { // a shorter one is not worth a status
			retrying(failure.reason)
		}
	}
}

// withPlace calls f while it holds a place for a challenge, unless ctx ends first.
func (c *Client) withPlace(ctx context.Context, late bool, f func()) {
	needed := []chan struct{}{c.lateChallenges, c.challenges}
	if !late {
		needed = needed[1:]
	}
	for _, places := range needed {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		case <-ctx.Done():
			return
		}
	}
	f()
}

func (d *destination) challenge(ctx context.Context, topic string, leaseSeconds int) *challengeFailure {
	var random [16]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	challenge := hex.EncodeToString(random[:])
	err := d.err
	if err == nil {
		err = d.prepareHead(d.endpoint, http.MethodGet, challengeURL(*d.url, topic, challenge, leaseSeconds))
	}
	if err != nil {
		return &challengeFailure{reason: d.describe(err)}
	}
	for resent := false; ; resent = true {
		deadline := time.Now().Add(challengeTimeout)
		bearer, err := d.tokens.get(ctx, deadline)
		if err != nil {
			return d.failedChallenge(deadline, err)
		}
		head := append(bearer.appendField(slices.Concat(d.start, d.traceParent, d.traceState)), "\r\n"...)
		reply, answer, err := d.client.fetch(ctx, d.origin, deadline, head)
		switch {
		case err != nil && (reply.StatusCode == 0 || reply.StatusCode == http.StatusOK):
			return d.failedChallenge(deadline, err)
		case reply.StatusCode == http.StatusUnauthorized && bearer != nil && !resent:
			d.tokens.drop(bearer)
		case reply.StatusCode != http.StatusOK:
			reason := outbound.Result{StatusCode: reply.StatusCode, Advice: d.challengeAdvice(reply)}.Summary()
			return &challengeFailure{reason: reason, temporary: temporaryStatus(reply.StatusCode)}
		case string(bytes.TrimSpace(answer)) != challenge:
			return &challengeFailure{reason: "the reply's body is not the challenge; answer the GET with the value of hub.challenge alone, " + orSkipIntent}
		default:
			return nil
		}
	}
}

// challengeURL keeps the URL's own query byte for byte, since it may be signed.
func challengeURL(u url.URL, topic, challenge string, leaseSeconds int) *url.URL {
	if u.RawQuery != "" {
		u.RawQuery += "&"
	}
	u.RawQuery += "hub.mode=subscribe&hub.topic=" + url.QueryEscape(topic) + "&hub.challenge=" + challenge
	if leaseSeconds > 0 {
		u.RawQuery += "&hub.lease_seconds=" + strconv.Itoa(leaseSeconds)
	}
	return &u
}

func (d *destination) failedChallenge(deadline time.Time, err error) *challengeFailure {
	if shortage := httpwire.ShortageOf(err); shortage != nil {
		return &challengeFailure{reason: "the challenge waits; " + askOperator + "fix this: " + shortage.Error(), shortage: true}
	}
	late := !time.Now().Before(deadline)
	if noToken, ok := errors.AsType[*tokenError](err); ok {
		return &challengeFailure{reason: noToken.words, temporary: noToken.temporary, timedOut: late}
	}
	if late {
		return &challengeFailure{reason: timedOut(challengeTimeout, err, "have the endpoint answer the GET at once"), temporary: true, timedOut: true}
	}
	return &challengeFailure{reason: d.describe(err), temporary: temporaryError(err)}
}

func temporaryError(err error) bool {
	if status, ok := errors.AsType[httpwire.ProxyStatus](err); ok {
		return temporaryStatus(int(status))
	}
	_, refused := errors.AsType[*guard.Refusal](err)
	return !refused
}

func temporaryStatus(status int) bool { return status == http.StatusTooManyRequests || status/100 == 5 }

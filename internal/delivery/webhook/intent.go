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
}

// VerifyEndpoint is VerifyIntent for a caller that wants only the end.
func (c *Client) VerifyEndpoint(ctx context.Context, e *outbound.Endpoint, topic string, leaseSeconds int) error {
	return c.VerifyIntent(ctx, e, topic, leaseSeconds, func(string) {})
}

// VerifyIntent asks the endpoint whether it wants the subscription, trying for up to ten minutes
// while the failure is temporary. It returns nil, ctx.Err(), or words that are safe to log.
//
// retrying is called on the caller's goroutine after each failure that will be tried again. Its cause
// is safe to log and to store, and equal for tries that ended in the same way.
func (c *Client) VerifyIntent(ctx context.Context, e *outbound.Endpoint, topic string, leaseSeconds int, retrying func(cause string)) error {
	if _, err := url.Parse(e.URL); err != nil {
		return httpwire.ErrUnusableURL
	}
	giveUp := time.Now().Add(intentTimeout)
	for wait := firstChallengeWait; ; wait = min(2*wait, maxChallengeWait) {
		failure := c.challenge(ctx, e, topic, leaseSeconds)
		switch {
		case failure == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !failure.temporary:
			return errors.New("the intent challenge failed: " + failure.reason)
		case !time.Now().Before(giveUp):
			return fmt.Errorf("the intent challenge failed for %.0f minutes: %s; fix the endpoint and write the subscription again",
				intentTimeout.Minutes(), failure.reason)
		}
		retrying(failure.reason)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(wait, time.Until(giveUp))):
		}
	}
}

func (c *Client) challenge(ctx context.Context, e *outbound.Endpoint, topic string, leaseSeconds int) *challengeFailure {
	select {
	case c.challenges <- struct{}{}:
		defer func() { <-c.challenges }()
	case <-ctx.Done():
		return &challengeFailure{}
	}

	var random [16]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	challenge := hex.EncodeToString(random[:])
	to := destination{client: c}
	err := to.locate(e.URL)
	if err == nil {
		err = to.prepareHead(e, http.MethodGet, challengeURL(*to.url, topic, challenge, leaseSeconds))
	}
	if err != nil {
		return &challengeFailure{reason: describe(err)}
	}
	head := bareHead(slices.Concat(to.start, to.traceParent, to.traceState, []byte("\r\n")))
	var answer bytes.Buffer
	deadline := time.Now().Add(challengeTimeout)
	reply, err := c.wire.Do(ctx, to.origin, deadline, head, &answer)

	switch {
	case err != nil && (reply.StatusCode == 0 || reply.StatusCode == http.StatusOK):
		return failedChallenge(deadline, err)
	case temporaryStatus(reply.StatusCode):
		return &challengeFailure{reason: "HTTP " + strconv.Itoa(reply.StatusCode), temporary: true}
	case reply.StatusCode != http.StatusOK:
		return &challengeFailure{reason: fmt.Sprintf("HTTP %d; answer the GET with 200 and the value of hub.challenge", reply.StatusCode)}
	}
	if string(bytes.TrimSpace(answer.Bytes())) != challenge {
		return &challengeFailure{reason: "the reply's body is not the challenge; answer the GET with the value of hub.challenge alone"}
	}
	return nil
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

func failedChallenge(deadline time.Time, err error) *challengeFailure {
	if !time.Now().Before(deadline) {
		return &challengeFailure{reason: timedOut(challengeTimeout), temporary: true}
	}
	_, refused := errors.AsType[*guard.Refusal](err)
	if status, ok := errors.AsType[httpwire.ProxyStatus](err); ok {
		refused = !temporaryStatus(int(status))
	}
	return &challengeFailure{reason: describe(err), temporary: !refused}
}

func temporaryStatus(status int) bool { return status == http.StatusTooManyRequests || status/100 == 5 }

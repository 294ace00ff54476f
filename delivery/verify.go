// Package delivery is for programs that receive eep-stream's webhooks. It answers the intent
// challenge, checks a request's signature, and splits a request of any format into its envelopes.
//
// The code that sends the webhooks is under internal/delivery.
package delivery

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/signature"
)

// DefaultTolerance is how far a request's timestamp may lie from the receiver's clock, either way.
const DefaultTolerance = 5 * time.Minute

// The errors of [Verifier.Verify] wrap one of these.
var (
	ErrSignature = errors.New("the signature is not valid")
	ErrTimestamp = errors.New("the timestamp is outside the tolerance")
)

// Verifier checks that requests come from someone who knows a secret.
type Verifier struct {
	// Secrets holds the subscription's secret and, during a rotation, the other one. Any may match.
	Secrets []string
	// Tolerance bounds how long a recorded request can be replayed. Zero means [DefaultTolerance].
	Tolerance time.Duration
}

// Verify checks a request's signature and timestamp. body must be the bytes as received.
func (v Verifier) Verify(header http.Header, body []byte) error {
	id, timestamp := header.Get("webhook-id"), header.Get("webhook-timestamp")
	offered := strings.Join(header.Values("webhook-signature"), " ")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if id == "" || offered == "" || err != nil {
		return fmt.Errorf("%w: webhook-id, webhook-timestamp or webhook-signature is missing or malformed", ErrSignature)
	}
	if !anyEqual(sign(v.Secrets, id, timestamp, body), offered) {
		return fmt.Errorf("%w: check the secret, and that the body was not parsed or re-encoded first", ErrSignature)
	}
	tolerance := v.Tolerance
	if tolerance == 0 {
		tolerance = DefaultTolerance
	}
	if distance := time.Since(time.Unix(seconds, 0)).Abs(); distance > tolerance {
		return fmt.Errorf("%w: it is %s from this clock, and %s is allowed", ErrTimestamp, distance.Round(time.Second), tolerance)
	}
	return nil
}

// Sign returns the webhook-signature of a request, for testing a receiver. The request must also carry
// id as webhook-id, and timestamp in Unix seconds as webhook-timestamp.
func Sign(secret, id string, timestamp time.Time, body []byte) string {
	return sign([]string{secret}, id, strconv.FormatInt(timestamp.Unix(), 10), body)
}

func sign(secrets []string, id, timestamp string, body []byte) string {
	signer := signature.New(signature.Keys(secrets...), id, timestamp)
	signer.Add(body)
	return signer.Header()
}

func anyEqual(expected, offered string) bool {
	for want := range strings.FieldsSeq(expected) {
		for got := range strings.FieldsSeq(offered) {
			if subtle.ConstantTimeCompare([]byte(want), []byte(got)) == 1 {
				return true
			}
		}
	}
	return false
}

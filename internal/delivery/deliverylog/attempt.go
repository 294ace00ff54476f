// Package deliverylog writes one record for each attempt to the deliveries topic.
package deliverylog

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// The values of Attempt.Outcome.
const (
	Delivered = "delivered"
	Failed    = "failed"
	// Undeliverable is a failure of the last attempt of a retry schedule.
	Undeliverable = "undeliverable"
)

// Attempt is a record of the deliveries topic, for those who read it.
type Attempt struct {
	SubscriptionID string    `json:"subscription_id"`
	WebhookID      string    `json:"webhook_id"`
	EventIDs       []string  `json:"event_ids"`
	Topic          string    `json:"topic"`
	Partition      int32     `json:"partition"`
	FirstOffset    int64     `json:"first_offset"`
	LastOffset     int64     `json:"last_offset"`
	Attempt        int       `json:"attempt"`
	Timestamp      time.Time `json:"timestamp"`
	StatusCode     int       `json:"status_code,omitempty"`
	Error          string    `json:"error,omitempty"`
	DurationMS     int64     `json:"duration_ms"`
	Outcome        string    `json:"outcome"`
	// ResponseExcerpt is the start of a failed reply. It is the endpoint's text, and may repeat the events.
	ResponseExcerpt string `json:"response_excerpt,omitempty"`
	// Grant is nil in a record of the first release.
	Grant *outbound.Grant `json:"grant,omitempty"`
}

// Names reports whether the attempt held an event with that id, of which the log may have only the start.
func (a Attempt) Names(id string) bool {
	return slices.Contains(a.EventIDs, string(shortened([]byte(id))))
}

// Mention returns text that is in the record of every attempt which Names the id.
func Mention(id string) []byte { return jsonscan.AppendQuoted(nil, shortened([]byte(id))) }

// shownExcerpt is how many characters of an excerpt fit on a line beside the rest of an attempt.
const shownExcerpt = 200

// Result is the reply's status, or why there was no reply, and then the start of the excerpt. It is one printable line.
func (a Attempt) Result() string {
	result := outbound.Result{StatusCode: a.StatusCode, Err: a.Error}.Summary()
	words := strings.FieldsFunc(a.ResponseExcerpt, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	reply := []rune(strings.Join(words, " "))
	if len(reply) == 0 {
		return result
	}
	if len(reply) > shownExcerpt {
		reply = append(reply[:shownExcerpt], '…')
	}
	return result + ", reply: " + string(reply)
}

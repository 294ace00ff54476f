package manage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

const ourDelay = "Deliveries are held up on our side. There is nothing for you to fix: they go on by themselves."

// explainToCustomer is explain for someone who has an endpoint and the console, and knows nothing of Kafka.
// Of the operator's texts it repeats only those that the subscription's own status and attempts show anyway.
func (d Diagnosis) explainToCustomer() string {
	if obstacle := d.customersObstacle(); obstacle != "" {
		return obstacle
	}
	if d.Reading != nil {
		return "It is a saved selection: nothing is sent, and your program reads its events when it likes."
	}
	stopped := d.Processors != nil && *d.Processors == 0
	if stopped || d.lagErr != nil || len(d.MissingTopics) > 0 || slices.ContainsFunc(d.Stalls, Stall.ours) {
		return ourDelay
	}
	for _, s := range d.Stalls {
		if words := customersWaits[s.Reason]; words != "" {
			return words
		}
	}
	switch {
	case d.LastAttempt != nil && d.LastAttempt.Outcome != deliverylog.Delivered:
		return fmt.Sprintf("The last request to your endpoint failed (%s). Check the endpoint, and send a test.", customersCause(d.LastAttempt.Result()))
	case d.delay >= delayedAfter:
		return fmt.Sprintf("It is behind: the oldest event that waits is %s old. After a replay or a pause that is expected. "+
			"Otherwise have your endpoint answer sooner, or allow larger batches.", roughly(d.delay))
	case d.noAttempts:
		return "It is active, and no request is on record yet. Send a test to check your endpoint, or replay to get earlier events."
	}
	return "It is active, and nothing is holding it up. If an event is missing, look it up among the events to see why."
}

var customersWaits = map[stall.Reason]string{
	stall.RateLimit:    "Events wait because of its limit on requests a second. Raise that if your endpoint allows, or allow larger batches.",
	stall.RetryAfter:   "Your endpoint has answered 429 and asked for a break. Deliveries go on when that ends, or when you resume it.",
	stall.EndpointSlow: "Your endpoint has not answered a request yet, and later events wait behind it. Have it answer sooner, or use smaller batches.",
	stall.BatchFilling: "Events wait for a batch to fill. Shorten its batch wait to get them sooner.",
}

// customersObstacle is empty for a subscription that is active and not failing.
func (d Diagnosis) customersObstacle() string {
	const (
		resume    = "resume it to go on from where it stopped."
		challenge = "It must answer a GET with 200 and the value of hub.challenge. That is tried for 10 minutes, and events are kept meanwhile."
	)
	switch status := d.Status; {
	case status.Error != nil && status.Error.Pointer != "":
		return fmt.Sprintf("Its settings were not accepted, so nothing is sent. Correct the field %s, and save it again.", status.Error.Pointer[1:])
	case status.Error != nil:
		return "Its settings were not accepted, so nothing is sent. Correct them, and save it again."
	case !d.Answered:
		return "Its latest change is still being taken up. Look again in a few seconds."
	case status.Status == state.PendingVerification && status.LastError != "":
		return fmt.Sprintf("Your endpoint has not confirmed the subscription yet (%s). %s", customersCause(status.LastError), challenge)
	case status.Status == state.PendingVerification:
		return "Your endpoint has not confirmed the subscription yet. " + challenge
	case status.Status == state.Expired:
		return "Its lease has ended. Renew it to go on from where it stopped."
	case status.Reason == state.ReasonGone:
		return "It is paused because your endpoint answered 410 Gone. If that was a mistake, " + resume
	case status.Reason == state.ReasonFailures:
		return fmt.Sprintf("It is paused because deliveries kept failing (%s). Fix your endpoint, and %s", customersCause(status.LastError), resume)
	case status.Status == state.Paused:
		return "It is paused on request: " + resume
	case !status.FailingSince.IsZero():
		return fmt.Sprintf("Your endpoint is failing (%s), and later events wait behind the failed ones. "+
			"They are tried again by themselves; once it is fixed, resume it to retry at once.", customersCause(status.LastError))
	}
	return ""
}

// customersCause rewords the few causes of a failure whose fix names the operator's settings.
func customersCause(cause string) string {
	switch {
	case strings.Contains(cause, "--allow-network"):
		return "this service does not send to that address: use a public https:// URL"
	case strings.Contains(cause, "--proxy"):
		return "this service could not connect to it"
	}
	return strings.NewReplacer("eep-stream's", "our", "eep-stream", "us").Replace(cause)
}

// roughly is for a minute or more.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return plural.Count(int(d/day), "day")
	case d >= 2*time.Hour:
		return plural.Count(int(d/time.Hour), "hour")
	}
	return plural.Count(int(d/time.Minute), "minute")
}

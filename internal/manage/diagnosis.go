package manage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

const (
	// detailTimeout bounds the look-ups that a diagnosis can do without.
	detailTimeout = 3 * time.Second
	glanceAtLog   = 2 * time.Millisecond
	// An attempt that has just ended takes this long to reach the delivery log.
	lastAttemptDelay = 250 * time.Millisecond
)

// Diagnosis says how a subscription is doing.
type Diagnosis struct {
	View
	// Processors is nil if the group could not be described.
	Processors  *int                 `json:"processors,omitempty"`
	LastAttempt *deliverylog.Attempt `json:"last_attempt,omitempty"`
	// LastAttemptErr is why the delivery log could not be read, or nil.
	LastAttemptErr error `json:"-"`
	// Stalls has what the processors report of it, oldest first.
	Stalls      []Stall `json:"stalls,omitempty"`
	Explanation string  `json:"diagnosis"`
	// ForCustomer is Explanation without commands, hosts or anything else that only the operator has. A caller who is no
	// admin gets it in both fields, and neither Processors nor Stalls.
	ForCustomer string `json:"-"`
	// Health is for the console. A command reads no delay, and would call a delayed subscription healthy.
	Health Health `json:"-"`

	// lagErr is why Lag is empty, or nil.
	lagErr error
	// delay is Summary.Delay. A command leaves it zero, and is spared the reading of the activity.
	delay time.Duration
	// noAttempts means that the whole delivery log has none.
	noAttempts bool
}

// Diagnose finds out what keeps events from a subscriber.
func (c Caller) Diagnose(ctx context.Context, id string) (d Diagnosis, err error) {
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return d, err
	}
	if s.isSaved() {
		d.View = s.view()
		d.Explanation = d.explainSaved()
		d.ForCustomer, d.Health = d.explainToCustomer(), healthOf(d.Status, d.Subscription, 0)
		return c.shownDiagnosis(d), nil
	}
	// A partition without a leader is just what a diagnosis is for.
	if d.View, err = c.viewWithLag(ctx, s); kerr.IsRetriable(err) {
		d.View, d.lagErr = s.view(), err
		d.Lag = &Lag{Partitions: []PartitionLag{}}
	} else if err != nil {
		return d, err
	}
	d.Processors = c.countProcessors(ctx)
	// A page is loaded again every few seconds, and must not cost what all subscriptions have logged. A command runs once.
	q := AttemptsQuery{Limit: 1, SearchFor: glanceAtLog}
	if c.inProcessor() {
		d.delay = c.measure(ctx).hourOf(s).Owed
	} else {
		q.SearchFor = detailTimeout
		_ = kafkaconn.Sleep(ctx, lastAttemptDelay) // the search reports ctx's error
	}
	var log Log
	if log, d.LastAttemptErr = c.ownAttempts(ctx, s, q); len(log.Attempts) > 0 {
		d.LastAttempt = &log.Attempts[0]
	}
	d.noAttempts = d.LastAttempt == nil && d.LastAttemptErr == nil && log.SearchedBackTo.IsZero()
	d.Stalls = c.stallsOnFeed(s, c.store.StallReports(), time.Now())
	d.Explanation = d.explain()
	d.ForCustomer, d.Health = d.explainToCustomer(), healthOf(d.Status, d.Subscription, d.delay)
	return c.shownDiagnosis(d), nil
}

// shownDiagnosis takes out what is only the operator's.
func (c Caller) shownDiagnosis(d Diagnosis) Diagnosis {
	if c.grants.admin {
		return d
	}
	d.Explanation, d.Processors, d.Stalls = d.ForCustomer, nil, nil
	if d.LastAttemptErr != nil {
		d.LastAttemptErr = errors.New("the attempts cannot be read at present")
	}
	return d
}

func (s *Service) countProcessors(ctx context.Context) *int {
	processors, err := s.describeProcessors(ctx)
	if err != nil {
		return nil
	}
	return new(len(processors))
}

// explain names what keeps events from the subscriber, and what to do about it.
func (d Diagnosis) explain() string {
	const noProcessor = "No processor is running, so nothing is delivered: start `eep-stream run`."
	obstacle, stalled := d.obstacle(), d.explainStalls()
	if d.lagErr != nil {
		stalled = strings.TrimSpace(fmt.Sprintf("%s Its lag is unknown (%v): check the leaders of the events topics.", stalled, d.lagErr))
	}
	switch stopped := d.Processors != nil && *d.Processors == 0; {
	case len(d.MissingTopics) > 0:
		return d.explainMissing()
	case stopped && obstacle != "" && d.Answered:
		return noProcessor + " " + obstacle
	case stopped:
		return noProcessor
	case obstacle != "" && d.Answered || stalled != "":
		// The status tells only that a record is unanswered, and a stall tells why.
		if !d.Answered {
			obstacle = ""
		}
		return strings.TrimSpace(obstacle + " " + stalled)
	case obstacle != "":
		return obstacle
	case d.LastAttempt != nil && d.LastAttempt.Outcome != deliverylog.Delivered:
		return fmt.Sprintf("Its last logged attempt failed (%s): check the endpoint. The status trails by a few seconds, and takes no note of tests and redrives.",
			d.LastAttempt.Result())
	case d.Subscription != nil && d.Feed == state.FeedNotices && d.Records == 0 && d.noAttempts:
		return "It has had no notice yet. If one is missing, look in the processors' logs for \"a feature is off\"."
	case !slices.ContainsFunc(d.Partitions, func(l PartitionLag) bool { return l.End > 0 }):
		return "Nothing is wrong with it, but the events topic is empty: check where the events are produced."
	case slices.ContainsFunc(d.Partitions, func(l PartitionLag) bool { return l.Position == nil }):
		return "It is active, and its position is not in every partition's checkpoint yet: look again in a few seconds."
	case d.delay >= delayedAfter:
		return fmt.Sprintf("The oldest event that it is owed is %s old. Unless it is replaying, the endpoint is slow: raise max_batch_size.", roughly(d.delay))
	case d.Records > 0:
		return fmt.Sprintf("It is %s behind. Positions trail deliveries by a few seconds; if the lag keeps growing, the endpoint is slow: raise max_batch_size.",
			plural.Count(int(d.Records), "record"))
	case d.noAttempts:
		return "It is up to date, and no attempt is logged. If it should have had events, `eep-stream events trace` says why it did not get one, " +
			"and `eep-stream subscriptions seek` replays those from before it began."
	default:
		return fmt.Sprintf("It is up to date. If an event is missing, `eep-stream events trace EVENT_ID --subscription %s` says what became of it.", d.ID)
	}
}

// obstacle is empty for a subscription that is active and not failing.
func (d Diagnosis) obstacle() string {
	resume := fmt.Sprintf("`eep-stream subscriptions resume %s`", d.ID)
	switch status := d.Status; {
	case status.Error != nil:
		return fmt.Sprintf("Its record is rejected (%v). Fix that, and apply it again.", status.Error)
	case !d.Answered:
		return "No processor has answered its newest record yet. If that lasts, check that one runs with this --topic-prefix."
	case status.Status == state.PendingVerification && status.LastError != "":
		return fmt.Sprintf("The endpoint has not passed the challenge yet (%s). That is tried for 10 minutes, and events are kept meanwhile.", status.LastError)
	case status.Status == state.PendingVerification:
		return "The endpoint has not passed the challenge yet: it must answer a GET with 200 and the value of hub.challenge. " +
			"That is tried for 10 minutes, and events are kept meanwhile."
	case status.Status == state.Expired:
		return "Its lease has ended. Apply it again, or subscribe again, to go on from where it stands."
	case status.Reason == state.ReasonGone:
		return "It is paused because the endpoint answered 410 Gone. If that was a mistake, " + resume + " goes on from where it stands."
	case status.Reason == state.ReasonFailures:
		return fmt.Sprintf("It is paused because deliveries kept failing (%s). Fix the endpoint; %s then goes on from where it stands.", status.LastError, resume)
	case status.Status == state.Paused:
		return "It is paused on request: " + resume + " goes on from where it stands."
	case !status.FailingSince.IsZero():
		return fmt.Sprintf("The endpoint is failing (%s), and later events wait behind the failed ones. Once it is fixed, %s retries at once.", status.LastError, resume)
	default:
		return ""
	}
}

package cli

import (
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/state"
)

// diagnose names what keeps events from the subscriber, and what to do about it.
func (p subscriptionPicture) diagnose() string {
	const noProcessor = "No processor is running, so nothing is delivered: start `eep-stream run`."
	obstacle := p.obstacle()
	switch stopped := p.Processors != nil && *p.Processors == 0; {
	case stopped && obstacle != "" && p.Answered:
		return noProcessor + " " + obstacle
	case stopped:
		return noProcessor
	case obstacle != "":
		return obstacle
	case p.LastAttempt != nil && p.LastAttempt.Outcome != deliverylog.Delivered:
		return fmt.Sprintf("Its last logged attempt failed (%s): check the endpoint. The status trails by a few seconds, and takes no note of tests and redrives.",
			attemptResult(*p.LastAttempt))
	case !slices.ContainsFunc(p.Partitions, func(l registry.PartitionLag) bool { return l.End > 0 }):
		return "Nothing is wrong with it, but the events topic is empty: check where the events are produced."
	case slices.ContainsFunc(p.Partitions, func(l registry.PartitionLag) bool { return l.Position == nil }):
		return "It is active, and its position is not in every partition's checkpoint yet: look again in a few seconds."
	case p.Records > 0:
		return fmt.Sprintf("It is %s behind. Positions trail deliveries by a few seconds; if the lag keeps growing, the endpoint is slow: raise max_batch_size.",
			counted(int(p.Records), "record"))
	case p.LastAttempt == nil:
		return "It is up to date, and no attempt is logged. If it should have had events, `eep-stream match --explain` says why one is not selected, " +
			"and `eep-stream subscriptions seek` replays those from before it began."
	default:
		return "It is up to date. If an event is missing, `eep-stream match --explain` says whether it is selected, " +
			"and `eep-stream dead-letters list` whether it was set aside."
	}
}

// obstacle is empty for a subscription that is active and not failing.
func (p subscriptionPicture) obstacle() string {
	resume := fmt.Sprintf("`eep-stream subscriptions resume %s`", p.ID)
	switch status := p.Status; {
	case status.Error != nil:
		return fmt.Sprintf("Its record is rejected (%v). Mend that, and apply it again.", status.Error)
	case !p.Answered:
		return "No processor has answered its newest record yet. If that lasts, check that one runs with this --topic-prefix."
	case status.Status == state.PendingVerification:
		return "The endpoint has not passed the challenge yet: it must answer a GET with 200 and the value of hub.challenge. " +
			"That is tried for 10 minutes, and events are kept meanwhile."
	case status.Status == state.Expired:
		return "Its lease has ended. Apply it again, or subscribe again, to go on from where it stands."
	case status.Reason == state.ReasonGone:
		return "It is paused because the endpoint answered 410 Gone. If that was a mistake, " + resume + " goes on from where it stands."
	case status.Reason == state.ReasonFailures:
		return fmt.Sprintf("It is paused because deliveries kept failing (%s). Mend the endpoint; %s then goes on from where it stands.", status.LastError, resume)
	case status.Status == state.Paused:
		return "It is paused on request: " + resume + " goes on from where it stands."
	case !status.FailingSince.IsZero():
		return fmt.Sprintf("The endpoint is failing (%s), and later events wait behind the failed ones. Once it is mended, %s retries at once.", status.LastError, resume)
	default:
		return ""
	}
}

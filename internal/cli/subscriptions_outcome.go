package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/state"
)

const (
	waitUsage       = "how long to wait for the processors' answer; 0 does not wait"
	actionUnchanged = "unchanged"
	actionDeleted   = "deleted"
)

// subscriptionChange is what a command does to one subscription.
type subscriptionChange struct {
	id, action string
	// draft is nil if there is nothing to write.
	draft *registry.Draft
	// madeSecret is shown this once.
	madeSecret string
	// blame says where the user can mend what a processor rejects. It may be nil.
	blame func(*state.Problem) error
}

type changeReport struct {
	ID     string `json:"subscription_id"`
	Action string `json:"action"`
	*state.Status
	Answered *bool  `json:"answered,omitempty"`
	Secret   string `json:"delivery_secret,omitempty"`

	statusWords string
}

// commit writes the changes, waits for their statuses and reports them.
func (r loadedRegistry) commit(ctx context.Context, changes []subscriptionChange) error {
	var drafts []registry.Draft
	for _, c := range changes {
		if c.draft != nil {
			drafts = append(drafts, *c.draft)
		}
	}
	writing := startProgress(r.cmd, "writing "+counted(len(drafts), "subscription"), 0)
	err := r.Put(ctx, drafts...)
	writing.stop()
	if err != nil && len(drafts) > 1 {
		return fmt.Errorf("%w\nsome may have been written: it is safe to run the command again", err)
	} else if err != nil {
		return err
	}
	// Also after an interruption the report comes first, as it holds the secrets that were made.
	interrupted := r.awaitStatuses(ctx, changes)
	reports, verdict := r.judgeChanges(changes)
	if err := r.printChanges(reports); err != nil || interrupted == nil {
		return errors.Join(err, verdict)
	}
	return interrupted
}

// awaitStatuses gives up when no subscription has settled for the length of --wait.
func (r loadedRegistry) awaitStatuses(ctx context.Context, changes []subscriptionChange) error {
	waiting := startProgress(r.cmd, "waiting for the processors' answers", len(changes))
	defer waiting.stop()
	patience := time.NewTimer(r.wait)
	defer patience.Stop()
	for open := slices.Clone(changes); ; {
		changed, before := r.Changed(), len(open)
		open = slices.DeleteFunc(open, func(c subscriptionChange) bool {
			s, exists := r.Get(c.id)
			return !exists || s.Answered() && s.Current().Status != state.PendingVerification
		})
		if waiting.add(before - len(open)); len(open) == 0 || r.wait <= 0 {
			return nil
		} else if len(open) < before {
			patience.Reset(r.wait)
		}
		select {
		case <-changed:
		case <-patience.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r loadedRegistry) judgeChanges(changes []subscriptionChange) ([]changeReport, error) {
	var (
		reports             []changeReport
		faults              []error
		unanswered, pending int
	)
	for _, c := range changes {
		report := changeReport{ID: c.id, Action: c.action, Secret: c.madeSecret}
		if s, exists := r.Get(c.id); exists {
			report.Status, report.Answered, report.statusWords = new(s.Current()), new(s.Answered()), statusWords(s)
		}
		reports = append(reports, report)
		switch {
		case report.Status == nil:
			faults = append(faults, fmt.Errorf("subscription %s was deleted meanwhile", c.id))
		case !*report.Answered:
			unanswered++
		case report.Status.Status == state.PendingVerification:
			pending++
		case report.Error != nil && c.blame != nil:
			faults = append(faults, c.blame(report.Error))
		case report.Error != nil:
			faults = append(faults, fmt.Errorf("subscription %s is rejected: %w", c.id, report.Error))
		}
	}
	if pending > 0 && r.wait > 0 {
		r.cmd.PrintErrf("%s still to answer the challenge: it is tried for 10 minutes, and events are kept meanwhile\n", counted(pending, "endpoint"))
	}
	if unanswered > 0 && r.wait > 0 {
		faults = append(faults, fmt.Errorf(
			"%s stored, but no processor answered within %s: start `eep-stream run` on these topics, or pass --wait 0",
			counted(unanswered, "subscription"), r.wait))
	}
	return reports, errors.Join(faults...)
}

func (r loadedRegistry) printChanges(reports []changeReport) error {
	out := r.cmd.OutOrStdout()
	if r.asJSON {
		return printJSON(out, reports)
	}
	columns := 3
	if slices.ContainsFunc(reports, func(c changeReport) bool { return c.Secret != "" }) {
		columns++
	}
	table := newTextTable(out, []string{"ID", "ACTION", "STATUS", "NEW SECRET"}[:columns]...)
	for _, c := range reports {
		table.row([]string{c.ID, c.Action, c.statusWords, c.Secret}[:columns]...)
	}
	return table.flush()
}

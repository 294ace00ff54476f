package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

const waitUsage = "how long to wait for the processors' answer; 0 does not wait"

type changeReport struct {
	ID     string `json:"subscription_id"`
	Action string `json:"action"`
	*state.Status
	// Warnings hides the status's, which a dry run does not have.
	Warnings []state.Warning `json:"warnings,omitempty"`
	Answered *bool           `json:"answered,omitempty"`
	Secret   string          `json:"delivery_secret,omitempty"`
	// Diff is for a dry run.
	Diff []manage.Difference `json:"diff,omitempty"`

	statusWords string
}

// rejectionError words a processor's rejection of a subscription.
type rejectionError func(id string, problem *state.Problem) error

// commit writes the changes, waits for their statuses and reports them.
func (op operator) commit(ctx context.Context, changes []manage.Change, rejected rejectionError) error {
	reports, err := op.carryOut(ctx, changes, rejected)
	return op.printOutcome(reports, err)
}

// printOutcome prints the reports even after a failure or an interruption, as they hold the secrets that were generated.
func (op operator) printOutcome(reports []changeReport, failure error) error {
	if reports == nil {
		return failure
	}
	if err := op.printChanges(reports); err != nil {
		return errors.Join(err, failure)
	}
	return failure
}

// carryOut is commit without the printing. It has no reports if the writing failed.
func (op operator) carryOut(ctx context.Context, changes []manage.Change, rejected rejectionError) ([]changeReport, error) {
	writes := 0
	for _, c := range changes {
		if c.Writes() {
			writes++
		}
	}
	writing := startProgress(op.cmd, "writing "+plural.Count(writes, "subscription"), 0)
	err := op.Commit(ctx, changes, op.wait)
	writing.stop()
	if err != nil && writes > 1 {
		return nil, fmt.Errorf("%w\nsome may have been written: it is safe to run the command again", err)
	} else if err != nil {
		return nil, err
	}
	waiting := startProgress(op.cmd, "waiting for the processors' answers", len(changes))
	interrupted := op.AwaitAnswers(ctx, changes, op.wait, waiting.add)
	waiting.stop()
	reports, failures := op.reportChanges(ctx, changes, rejected)
	return reports, cmp.Or(interrupted, failures)
}

// reportChanges also returns an error that names each change which did not take effect.
func (op operator) reportChanges(ctx context.Context, changes []manage.Change, rejected rejectionError) ([]changeReport, error) {
	var (
		reports             []changeReport
		faults              []error
		unanswered, pending int
	)
	for _, c := range changes {
		report := changeReport{ID: c.ID, Action: c.Action, Secret: c.NewSecret, Status: c.Status, statusWords: statusWords(c)}
		if c.Status != nil {
			report.Answered, report.Warnings = &c.Answered, slices.Clone(c.Status.Warnings)
		}
		// Only the plan can warn of what the file asks for in vain.
		for _, w := range c.Warnings {
			if !slices.Contains(report.Warnings, w) {
				report.Warnings = append(report.Warnings, w)
			}
		}
		reports = append(reports, report)
		switch {
		case c.Status == nil:
			faults = append(faults, fmt.Errorf("subscription %s was deleted meanwhile", c.ID))
		case !c.Answered:
			unanswered++
		case c.Status.Status == state.PendingVerification:
			pending++
		case c.Status.Error != nil:
			faults = append(faults, rejected(c.ID, c.Status.Error))
		}
	}
	if pending > 0 && op.wait > 0 {
		op.cmd.PrintErrf("%s still to answer the challenge: it is tried for 10 minutes, and events are kept meanwhile\n", plural.Count(pending, "endpoint"))
	}
	if unanswered > 0 && op.wait > 0 {
		cause := op.OpenTransaction(ctx)
		if cause == nil {
			cause = errors.New("start `eep-stream run` on these topics, or pass --wait 0")
		}
		faults = append(faults, fmt.Errorf("%s stored, but no processor answered within %s: %w", plural.Count(unanswered, "subscription"), op.wait, cause))
	}
	return reports, errors.Join(faults...)
}

func statusWords(c manage.Change) string {
	if c.Status == nil {
		return ""
	}
	return manage.StatusWords(*c.Status, c.Answered)
}

func (op operator) printChanges(reports []changeReport) error {
	out := op.cmd.OutOrStdout()
	if op.asJSON {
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

package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

const (
	shownFailures = 20

	notRedrivable = "a bad record belongs to no subscription, so it cannot be redriven: fix it and publish it again"
)

func newDeadLettersRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Deliver dead letters again, each to its own subscription",
		Long: `Have a processor deliver dead letters again, without retries. Each goes only to its own subscription, which must be active.
A batch that is refused is halved, so one bad event fails alone.

The letters stay in their topic, so a second redrive sends them again unless it has --unresolved. The flags select
what they do for "list". A record that was no valid event has no subscription, and cannot be redriven.`,
		Example: `  eep-stream dead-letters redrive --subscription orders --unresolved
  eep-stream dead-letters redrive --offset 41,42`,
		Args: positional(),
	}
	flags, letters := addManageFlags(cmd).addWait(cmd, reportWaitUsage), addLetterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter, err := letters.parse()
		if err != nil {
			return err
		}
		if flags.wait <= 0 {
			return usageErrorf("--wait must be above 0")
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error { return op.redrive(ctx, filter) })
	}
	return cmd
}

func (op operator) redrive(ctx context.Context, filter manage.LetterFilter) error {
	reading := startProgress(op.cmd, "reading dead letters", 0)
	plan, err := op.PlanRedrive(ctx, filter, reading.add)
	reading.stop()
	if plan.Earlier > 0 {
		op.cmd.PrintErrf("passing over %s older than the present subscription of that id, which may be somebody else's: --offset sends them anyway\n",
			plural.Count(plan.Earlier, "dead letter"))
	}
	switch {
	case err != nil:
		return err
	case plan.Letters == 0 && plan.BadRecords > 0:
		return fmt.Errorf("found only %s: %s", plural.Count(plan.BadRecords, "bad record"), notRedrivable)
	case plan.BadRecords > 0:
		op.cmd.PrintErrf("passing over %s: %s\n", plural.Count(plan.BadRecords, "bad record"), notRedrivable)
	}

	sending := startProgress(op.cmd, "redriving", plan.Letters)
	reports, err := op.Redrive(ctx, plan, op.wait, sending.add)
	sending.stop()
	if err != nil {
		return err
	}
	if err := op.printRedrives(reports); err != nil {
		return err
	}
	return redriveError(reports, plan.Letters)
}

func (op operator) printRedrives(reports []manage.RedriveReport) error {
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), reports)
	}
	if len(reports) == 0 {
		op.cmd.PrintErrln("no dead letters")
		return nil
	}
	table := newTextTable(op.cmd.OutOrStdout(), "SUBSCRIPTION", "DELIVERED", "FAILED", "NOT TRIED")
	for _, report := range reports {
		table.row(report.SubscriptionID, strconv.Itoa(report.Delivered), strconv.Itoa(len(report.Failed)), strconv.Itoa(len(report.NotTried)))
	}
	return table.flush()
}

func redriveError(reports []manage.RedriveReport, total int) error {
	var stops, failures []error
	delivered := 0
	for _, report := range reports {
		delivered += report.Delivered
		for _, failed := range report.Failed {
			failures = append(failures, fmt.Errorf("%s: offset %d: %s", report.SubscriptionID, failed.Offset, failed.Result))
		}
		if len(report.NotTried) > 0 {
			stops = append(stops, fmt.Errorf("%s: not tried from offset %d on: %s", report.SubscriptionID, report.NotTried[0], report.Stopped))
		}
	}
	if delivered == total {
		return nil
	}
	if more := len(failures) - shownFailures; more > 0 {
		failures = append(failures[:shownFailures], fmt.Errorf("and %d more, which --json lists", more))
	}
	return fmt.Errorf("%d of %s not delivered; --unresolved redrives just those\n%w",
		total-delivered, plural.Count(total, "dead letter"), errors.Join(append(failures, stops...)...))
}

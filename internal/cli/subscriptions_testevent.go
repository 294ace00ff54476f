package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

const reportWaitUsage = "how long to wait for a processor's next report"

func newSubscriptionsTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test ID",
		Short: "Have a processor send a signed test event to one subscriber",
		Long: `Have a processor send one com.eep.subscription.test event to an active or paused subscription, and print the answer.

It bypasses the filter and any backlog, is not retried if it fails, and counts towards no pause.`,
		Example: "  eep-stream subscriptions test orders",
		Args:    positional("ID"),
	}
	flags := addManageFlags(cmd).addWait(cmd, reportWaitUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.wait <= 0 {
			return usageErrorf("--wait must be above 0")
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error { return op.sendTest(ctx, args[0]) })
	}
	return cmd
}

func (op operator) sendTest(ctx context.Context, id string) error {
	waiting := startProgress(op.cmd, "waiting for the answer", 0)
	report, err := op.RunTest(ctx, id, op.wait)
	waiting.stop()
	if err != nil {
		return err
	}
	if op.asJSON {
		err = printJSON(op.cmd.OutOrStdout(), report)
	} else if report.Delivered {
		_, err = fmt.Fprintf(op.cmd.OutOrStdout(), "delivered %s to %s: %s in %d ms\n", report.EventID, id, printable(report.Summary), report.DurationMS)
	}
	if err == nil && !report.Delivered {
		err = fmt.Errorf("subscription %s did not acknowledge the test event: %s", id, report.Summary)
	}
	return err
}

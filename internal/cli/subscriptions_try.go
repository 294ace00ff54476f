package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/errand"
)

const reportWaitUsage = "how long to wait for a processor's next report"

type testReport struct {
	SubscriptionID string `json:"subscription_id"`
	EventID        string `json:"event_id"`
	errand.Result
}

func newSubscriptionsTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test ID",
		Short: "Have a processor send a signed test event to one subscriber",
		Long: `Have a processor send one com.eep.subscription.test event to an active subscription, and print the answer.

It goes outside the order and past the filter, is tried once, and counts towards no pause.`,
		Example: "  eep-stream subscriptions test orders",
		Args:    positional("ID"),
	}
	flags := addRegistryFlags(cmd).addWait(cmd, reportWaitUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.wait <= 0 {
			return usageErrorf("--wait must be above 0")
		}
		return flags.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error { return r.sendTest(ctx, args[0]) })
	}
	return cmd
}

func (r loadedRegistry) sendTest(ctx context.Context, id string) error {
	if err := r.requireActive(id); err != nil {
		return err
	}
	desk, err := errand.OpenDesk(ctx, r.Client(), r.cluster.names.Checkpoints, r.log)
	if err != nil {
		return err
	}
	defer desk.Close()
	waiting := startProgress(r.cmd, "waiting for the answer", 0)
	test, err := desk.Run(ctx, errand.NewTest(id), r.wait, func(int) {})
	waiting.stop()
	if err == nil && len(test.Results) == 0 {
		err = errors.New(test.Stopped)
	}
	if err != nil {
		return fmt.Errorf("testing subscription %s: %w", id, err)
	}

	report := testReport{SubscriptionID: id, EventID: test.EventID(), Result: test.Results[0]}
	if r.asJSON {
		err = printJSON(r.cmd.OutOrStdout(), report)
	} else if report.Delivered {
		_, err = fmt.Fprintf(r.cmd.OutOrStdout(), "delivered %s to %s: %s in %d ms\n", report.EventID, id, printable(report.Summary), report.DurationMS)
	}
	if err == nil && !report.Delivered {
		err = fmt.Errorf("subscription %s did not acknowledge the test event: %s", id, report.Summary)
	}
	return err
}

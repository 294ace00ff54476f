package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
)

func newSubscriptionsExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [ID...]",
		Short: "Print subscriptions as a file for apply",
		Long: `Print all subscriptions, or those named, as YAML that apply takes; with --json, as JSON Lines.

Without --secrets, delivery_secret is left out and every other secret is {keep: true}, so that apply keeps the stored
ones. URLs are printed whole. With --positions, start_from is the time of the oldest record that each is still owed:
applied to another cluster that has the same events, it may repeat some but loses none.`,
		Example: `  eep-stream subscriptions export orders > orders.yaml
  eep-stream subscriptions export --secrets --positions > move.yaml`,
		Args: positional("[ID...]"),
	}
	flags := addManageFlags(cmd)
	var q manage.ExportQuery
	cmd.Flags().StringVar(&q.Owner, "owner", "", "only those of the owner `NAME`")
	cmd.Flags().BoolVar(&q.Secrets, "secrets", false, "print the secrets too, in the clear")
	cmd.Flags().BoolVar(&q.Positions, "positions", false, "set start_from to where each stands, for a move to another cluster")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if err := requireOwnerName(cmd, q.Owner); err != nil {
			return err
		}
		q.IDs = ids
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error { return op.export(ctx, q) })
	}
	return cmd
}

func (op operator) export(ctx context.Context, q manage.ExportQuery) error {
	reading := startProgress(op.cmd, "reading the records that are owed", 0)
	exported, err := op.Export(ctx, q, reading.add)
	reading.stop()
	if err != nil {
		return err
	}
	leftOut, out := exported.LeftOut, bufio.NewWriter(op.cmd.OutOrStdout())
	for _, s := range exported.Subscriptions {
		if op.asJSON {
			if err := printJSON(out, s.JSON); err != nil {
				return err
			}
		} else if text, err := userfile.YAML(s.JSON); err != nil {
			leftOut = append(leftOut, manage.PassedOver{ID: s.ID, Reason: err.Error() + ": export with --json"})
		} else {
			// Each begins with the mark, so that exports can be joined.
			fmt.Fprintf(out, "---\n%s", text)
		}
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	switch {
	case len(exported.Subscriptions)+len(leftOut) == 0:
		op.cmd.PrintErrln("warning: there is no subscription to export: check --owner and --topic-prefix")
	case q.Positions && !q.Secrets:
		op.cmd.PrintErrln("warning: another cluster needs the secrets too, or it makes new ones: add --secrets")
	}
	for _, topic := range exported.Unsettled {
		op.cmd.PrintErrf("warning: a transaction is open on topic %s, and its records may be older than start_from: export again once it has ended\n", topic)
	}
	return leftOutError(leftOut)
}

func leftOutError(leftOut []manage.PassedOver) error {
	if len(leftOut) == 0 {
		return nil
	}
	faults := []error{fmt.Errorf("the export is not whole: it lacks %s", plural.Count(len(leftOut), "subscription"))}
	for _, p := range leftOut[:min(len(leftOut), shownSubscriptionFaults)] {
		faults = append(faults, fmt.Errorf("%q: %s", p.ID, p.Reason))
	}
	if more := len(leftOut) - shownSubscriptionFaults; more > 0 {
		faults = append(faults, fmt.Errorf("and %d more", more))
	}
	return errors.Join(faults...)
}

package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

func newSubscriptionsResealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reseal",
		Short: "Encrypt every subscription's secrets under the first key of --seal-keys",
		Long: `Encrypt every subscription's secrets under the first key of --seal-keys. Every processor must have that key already.

Each is written as an update that keeps its lease. One that a write would resume or revive is passed over and listed:
it stays as it was stored, so keep the earlier keys in the file while any is listed.`,
		Example: "  eep-stream subscriptions reseal --seal-keys seal.keys",
		Args:    positional(),
	}
	flags := addManageFlags(cmd)
	inClear := cmd.Flags().Bool("unseal", false, "write the secrets in the clear, as before going back to a release without seals")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.sealKeys.path == "" {
			return usageErrorf("name the keys with --seal-keys FILE: `openssl rand -base64 32` makes one")
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			writing := startProgress(cmd, "writing the subscriptions", 0)
			result, err := op.Reseal(ctx, *inClear, writing.add)
			writing.stop()
			if err != nil {
				return fmt.Errorf("%w\n%s written: it is safe to run the command again", err, plural.Count(result.Written, "subscription"))
			}
			return op.printResealed(result)
		})
	}
	return cmd
}

func (op operator) printResealed(result manage.Resealed) error {
	out := op.cmd.OutOrStdout()
	if op.asJSON {
		return printJSON(out, result)
	}
	_, err := fmt.Fprintf(out, "%d written, %d unchanged, %d passed over\n", result.Written, result.Unchanged, len(result.PassedOver))
	if err != nil || len(result.PassedOver) == 0 {
		return err
	}
	table := newTextTable(out, "PASSED OVER", "REASON")
	for _, p := range result.PassedOver {
		table.row(p.ID, p.Reason)
	}
	return table.flush()
}

package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

func newSubscriptionsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the subscriptions and their statuses",
		Example: `  eep-stream subscriptions list
  eep-stream subscriptions list --status paused --json`,
		Args: positional(),
	}
	flags := addManageFlags(cmd)
	var phase state.Phase
	addStatusFlag(cmd, &phase)
	owner := cmd.Flags().String("owner", "", "only those of this `owner`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			views, _, err := op.List(ctx, manage.ListQuery{Status: phase, Owner: *owner})
			if err != nil {
				return err
			}
			return op.printList(views)
		})
	}
	return cmd
}

func addStatusFlag(cmd *cobra.Command, phase *state.Phase) {
	addChoiceFlag(cmd, phase, "status", "only those with this status",
		string(state.PendingVerification), string(state.Active), string(state.Paused), string(state.Rejected), string(state.Expired))
}

func (op operator) printList(subscriptions []manage.View) error {
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), subscriptions)
	}
	if len(subscriptions) == 0 {
		op.cmd.PrintErrln("no subscriptions")
		return nil
	}
	table := newTextTable(op.cmd.OutOrStdout(), "ID", "STATUS", "TYPES", "ENDPOINT", "OWNER", "PROBLEM")
	for _, v := range subscriptions {
		var types, endpoint string
		if record := v.Subscription; record != nil {
			types, endpoint = firstAndCount(record.EventTypes), manage.Origin(record.DeliveryURL)
		}
		if v.Stored == seal.Unopened {
			endpoint = "(sealed)"
		}
		if v.Reading != nil {
			endpoint = "(saved selection)"
		}
		problem := v.LastError
		if problem == "" && len(v.Warnings) > 0 {
			problem = plural.Count(len(v.Warnings), "warning")
		}
		if rejection := v.Error; rejection != nil {
			problem = rejection.Error()
		}
		table.row(v.ID, manage.StatusWords(v.Status, v.Answered), types, endpoint, v.Owner, problem)
	}
	return table.flush()
}

// firstAndCount fits a list into a table's cell.
func firstAndCount(items []string) string {
	if len(items) > 1 {
		return fmt.Sprintf("%s +%d", items[0], len(items)-1)
	}
	return strings.Join(items, "")
}

func offsetRange(first, last int64) string {
	if first == last {
		return strconv.FormatInt(first, 10)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/delivery/deliverylog"
	"github.com/eep-stream/eep-stream/internal/registry"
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
	flags := addRegistryFlags(cmd)
	var phase state.Phase
	addChoiceFlag(cmd, &phase, "status", "only those with this status",
		string(state.PendingVerification), string(state.Active), string(state.Paused), string(state.Rejected), string(state.Expired))
	owner := cmd.Flags().String("owner", "", "only those of this `owner`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.withRegistry(cmd, func(_ context.Context, r loadedRegistry) error {
			return r.printList(r.Select(func(s registry.Stored) bool {
				return (phase == "" || s.Current().Status == phase) && (*owner == "" || s.Owner() == *owner)
			}))
		})
	}
	return cmd
}

func (r loadedRegistry) printList(subscriptions []registry.Stored) error {
	if r.asJSON {
		views := make([]registry.View, len(subscriptions))
		for i, s := range subscriptions {
			views[i] = s.View()
		}
		return printJSON(r.cmd.OutOrStdout(), views)
	}
	if len(subscriptions) == 0 {
		r.cmd.PrintErrln("no subscriptions")
		return nil
	}
	table := newTextTable(r.cmd.OutOrStdout(), "ID", "STATUS", "TYPES", "ENDPOINT", "OWNER", "PROBLEM")
	for _, s := range subscriptions {
		var types, endpoint string
		if record := s.Record.Subscription; record != nil {
			types, endpoint = firstAndCount(record.EventTypes), originOf(record.DeliveryURL)
		}
		problem := s.Current().LastError
		if rejection := s.Current().Error; rejection != nil {
			problem = rejection.Error()
		}
		table.row(s.ID, statusWords(s), types, endpoint, s.Owner(), problem)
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

func newSubscriptionsLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log ID",
		Short: "Show a subscription's latest delivery attempts, oldest first",
		Example: `  eep-stream subscriptions log orders
  eep-stream subscriptions log orders --limit 500 --json`,
		Args: positional("ID"),
	}
	flags := addRegistryFlags(cmd).addWait(cmd, "how long to search back through the delivery log")
	limit := cmd.Flags().Int("limit", 20, "the `number` of attempts to show")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit < 1 {
			return usageErrorf("--limit must be 1 or more")
		}
		return flags.withRegistry(cmd, func(ctx context.Context, r loadedRegistry) error {
			searching := startProgress(cmd, "searching the delivery log", 0)
			registry.AwaitLog(ctx)
			log, err := r.Attempts(ctx, args[0], *limit, r.wait)
			searching.stop()
			if err != nil {
				return err
			}
			// The log outlives a subscription, so an unknown id is a mistake only if it has none.
			if len(log.Attempts) == 0 {
				if _, err := r.find(args[0]); err != nil {
					return err
				}
			}
			return r.printLog(log)
		})
	}
	return cmd
}

func (r loadedRegistry) printLog(log registry.Log) error {
	if !log.SearchedBackTo.IsZero() {
		r.cmd.PrintErrf("searched back to %s: raise --wait to find older attempts\n", timeWords(log.SearchedBackTo))
	}
	if r.asJSON {
		return printJSON(r.cmd.OutOrStdout(), log)
	}
	if len(log.Attempts) == 0 {
		r.cmd.PrintErrln("no attempts are logged: nothing was sent, or the processors' --delivery-log leaves it out")
		return nil
	}
	table := newTextTable(r.cmd.OutOrStdout(), "TIME", "OUTCOME", "ATTEMPT", "PARTITION", "OFFSETS", "EVENTS", "TOOK", "RESULT")
	for _, a := range log.Attempts {
		var partition, offsets string
		if a.Partition >= 0 { // a test event has neither
			partition, offsets = strconv.Itoa(int(a.Partition)), offsetRange(a.FirstOffset, a.LastOffset)
		}
		took := time.Duration(a.DurationMS) * time.Millisecond
		table.row(timeWords(a.Timestamp), a.Outcome, strconv.Itoa(a.Attempt), partition, offsets, firstAndCount(a.EventIDs), took.String(), attemptResult(a))
	}
	return table.flush()
}

func offsetRange(first, last int64) string {
	if first == last {
		return strconv.FormatInt(first, 10)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

func attemptResult(a deliverylog.Attempt) string {
	if a.Error != "" {
		return a.Error
	}
	return "HTTP " + strconv.Itoa(a.StatusCode)
}

package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func newSubscriptionsTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Rank the subscriptions by their delay, failures or events",
		Long: `Rank the subscriptions by their delay, failures or events.
The delay is the age of the oldest event that a subscription selects and is still owed. No event is matched for one that is
paused, so its delay is "?", or at least the time since its first failure. The other figures are those of the last hour.`,
		Example: `  eep-stream subscriptions top
  eep-stream subscriptions top --sort failures --owner acme --limit 5`,
		Args: positional(),
	}
	flags := addManageFlags(cmd)
	q := manage.BrowseQuery{Sort: manage.ByDelay}
	addChoiceFlag(cmd, &q.Sort, "sort", "what to rank by", string(manage.ByDelay), string(manage.ByFailures), string(manage.ByEvents))
	addStatusFlag(cmd, &q.Status)
	cmd.Flags().StringVar(&q.Owner, "owner", "", "only those of this `owner`")
	cmd.Flags().IntVar(&q.Limit, "limit", 20, "the `number` of subscriptions to show")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if q.Limit < 1 {
			return usageErrorf("--limit must be 1 or more")
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			page, err := op.Browse(ctx, q)
			if err != nil {
				return err
			} else if page.ActivityOff != "" {
				return fmt.Errorf("activity is off: %s", page.ActivityOff)
			}
			return op.printTop(page.Rows)
		})
	}
	return cmd
}

func (op operator) printTop(rows []manage.Row) error {
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), append([]manage.Row{}, rows...))
	}
	if len(rows) == 0 {
		op.cmd.PrintErrln("no subscriptions")
		return nil
	}
	table := newTextTable(op.cmd.OutOrStdout(), "ID", "HEALTH", "DELAY", "EVENTS", "REQUESTS", "FAILURES", "REPLY", "OWNER")
	for _, r := range rows {
		hour, reply := r.Hour, "-"
		if hour.Requests > 0 {
			reply = fmt.Sprintf("%.1fms", hour.ReplyMS)
		}
		table.row(r.ID, string(r.Health), delayCell(hour), strconv.FormatInt(hour.Events, 10), strconv.FormatInt(hour.Requests, 10),
			strconv.FormatInt(hour.Failures, 10), reply, r.Owner)
	}
	return table.flush()
}

func delayCell(hour *manage.Summary) string {
	delay := hour.Delay().Truncate(time.Second).String()
	switch {
	case !hour.DelayUnknown:
		return delay
	case hour.DelayMS == 0:
		return "?"
	}
	return ">" + delay
}

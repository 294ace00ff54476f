package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

// A command searches until it has read the whole log, or is interrupted.
const redeliverySearchTime = time.Duration(math.MaxInt64 / 2)

func newSubscriptionsRedeliverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redeliver ID EVENT_ID...",
		Short: "Have a processor send events to one subscriber again",
		Long: `Find up to 100 events by their ids, and have a processor send those that the subscription selects, freshly signed.

The log is searched newest first, or onwards from --from. The subscription must be active. A redelivery is not retried
if it fails, and changes no position or failure count.`,
		Example: `  eep-stream subscriptions redeliver orders order-1234
  eep-stream subscriptions redeliver orders order-1234 order-1235 --from 2h`,
		Args: positional("ID", "EVENT_ID..."),
	}
	flags, decoding := addManageFlags(cmd).addWait(cmd, reportWaitUsage), addDecodingFlags(cmd)
	var gates gatesFile
	gates.addFlag(cmd)
	q := manage.RedeliveryQuery{SearchFor: redeliverySearchTime}
	cmd.Flags().StringVar(&q.Source, "source", "", "only the events of this `source`")
	cmd.Flags().StringVar(&q.From, "from", "", "`where` to begin the search: earliest, an RFC 3339 time, or how long ago, such as 90m")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch q.EventIDs, q.Wait = args[1:], flags.wait; {
		case q.Wait <= 0:
			return usageErrorf("--wait must be above 0")
		case len(q.EventIDs) > manage.MostRedelivered:
			return usageErrorf("give at most %d ids, not %d: `eep-stream subscriptions seek` replays all since a time", manage.MostRedelivered, len(q.EventIDs))
		case slices.Contains(q.EventIDs, ""):
			return usageErrorf("an EVENT_ID is empty")
		}
		if at, ok := parseMoment(q.From, time.Now()); ok {
			q.From = at.Format(time.RFC3339Nano)
		} else if q.From != "" && q.From != state.Earliest {
			return usageErrorf("--from %q: use earliest, %s", q.From, momentForms)
		}
		if flags.decoder, err = decoding.decoder(); err != nil {
			return err
		}
		if flags.gates, err = gates.load(); err != nil {
			return err
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error { return op.redeliver(ctx, args[0], q) })
	}
	return cmd
}

func (op operator) redeliver(ctx context.Context, id string, q manage.RedeliveryQuery) error {
	waiting := startProgress(op.cmd, "finding and sending the events", 0)
	done, err := op.RunRedelivery(ctx, id, q)
	waiting.stop()
	if done.SubscriptionID == "" {
		return err
	}
	if err := cmp.Or(op.printRedelivery(done), err); err != nil {
		return err
	}
	total := len(done.Accepted) + len(done.NotFound) + len(done.NotSelected)
	failed := total
	for _, result := range done.Results {
		if result.Delivered {
			failed--
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s not delivered", failed, plural.Count(total, "event"))
	}
	return nil
}

func (op operator) printRedelivery(done manage.Redelivery) error {
	if op.asJSON {
		return printJSON(op.cmd.OutOrStdout(), done)
	}
	table := newTextTable(op.cmd.OutOrStdout(), "EVENT", "RESULT")
	for _, result := range done.Results {
		if result.Delivered {
			table.row(result.EventID, "delivered: "+result.Summary)
		} else {
			table.row(result.EventID, "failed: "+result.Summary)
		}
	}
	for _, id := range done.Accepted[len(done.Results):] {
		table.row(id, "not tried: "+cmp.Or(done.Stopped, "the redelivery was withdrawn"))
	}
	for _, id := range done.NotSelected {
		table.row(id, "not selected by the subscription: `eep-stream events trace` says why")
	}
	for _, id := range done.NotFound {
		table.row(id, "not found: check the id, --source and --from, and give the processors' --wrap-events and --wrap-from")
	}
	return table.flush()
}

package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

type eventsListCommand struct {
	*eventFlags
	order string
}

func newEventsListCommand() *cobra.Command {
	l := eventsListCommand{order: "asc"}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Print the events that are in the log, oldest first",
		Long: `Print events from the log: a table on a terminal, and otherwise a line of JSON for each.
It starts at the oldest record, or where --subscription does, and prints the cursor to go on from to standard error.`,
		Example: `  eep-stream events list --order desc --limit 10
  eep-stream events list --from 2h --events 'com.example.order.*' --limit 0 | jq .data
  eep-stream events list --limit 1000 | eep-stream match subscription.yaml`,
		Args: positional(),
		RunE: l.run,
	}
	l.eventFlags = addEventFlags(cmd, manage.DefaultPageEvents)
	addChoiceFlag(cmd, &l.order, "order", "desc has the newest first", "asc", "desc")
	cmd.Flags().DurationVar(&l.query.Wait, "wait", 0, "how long to wait for the first event, up to 1m")
	return cmd
}

func (l *eventsListCommand) run(cmd *cobra.Command, _ []string) error {
	if l.query.Wait < 0 || l.query.Wait > manage.LongestWait {
		return usageErrorf("--wait must be from 0s to 1m: `eep-stream events tail --limit 1` waits for as long as it takes")
	}
	return l.read(cmd, func(ctx context.Context, caller manage.Caller, out *eventPrinter) error {
		q, waitUntil := l.query, time.Now().Add(l.query.Wait)
		q.NewestFirst = l.order == "desc"
		for first := true; first || out.more && (l.limit == 0 || out.count < l.limit); first = false {
			if q.Limit = manage.MostPageEvents; l.limit > 0 {
				q.Limit = l.limit - out.count
			}
			err := caller.ReadEvents(ctx, q, func(page manage.Page) error {
				for i := 0; first && i < len(page.Warnings); i++ {
					cmd.PrintErrf("warning: %s\n", printable(flagAt(page.Warnings[i].Pointer)+": "+page.Warnings[i].Detail))
				}
				for _, e := range page.Events {
					out.add(e)
				}
				out.more = page.More
				return out.flush(page.Cursor)
			})
			if err != nil {
				return err
			}
			if q.Cursor, q.Wait = out.cursor, 0; out.count == 0 {
				q.Wait = max(0, time.Until(waitUntil))
			}
		}
		return nil
	})
}

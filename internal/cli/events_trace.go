package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/state"
)

type eventsTraceCommand struct {
	*manageFlags
	decoding  *decodingFlags
	gatesFile gatesFile
	query     manage.FindQuery
}

func newEventsTraceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace [EVENT_ID]",
		Short: "Say what became of an event, and why",
		Long: `Find an event by its id or by --subject, and say whether --subscription got it, and if not, why.
Without --subscription, list the subscriptions that select it or got it. The log is searched newest first, or onwards from --from.`,
		Example: `  eep-stream events trace evt-42 --subscription orders
  eep-stream events trace --subject order-1234 --from 2d`,
		Args: cobra.ArbitraryArgs,
	}
	t := &eventsTraceCommand{manageFlags: addManageFlags(cmd), decoding: addDecodingFlags(cmd)}
	t.gatesFile.addFlag(cmd)
	q, flags := &t.query, cmd.Flags()
	flags.StringVar(&q.SubscriptionID, "subscription", "", "the `id` of the subscription to ask about")
	flags.StringVar(&q.Subject, "subject", "", "find the events with this `subject`")
	flags.StringVar(&q.Source, "source", "", "only an event of this `source`")
	flags.StringVar(&q.From, "from", "", "search onwards from this `time`: RFC 3339, or how long ago, such as 90m")
	flags.IntVar(&q.Limit, "limit", 10, "the most events to find by --subject")
	flags.DurationVar(&t.wait, "wait", 5*time.Minute, "how long to search")
	cmd.RunE = t.run
	return cmd
}

// parse finds what is wrong without Kafka.
func (t *eventsTraceCommand) parse(cmd *cobra.Command, args []string) (err error) {
	q := &t.query
	if err := refuseEmptyFlags(cmd, "subscription subject source from"); err != nil {
		return err
	}
	switch {
	case len(args) > 1:
		return usageErrorf("trace takes one event's id, and has %d: give the subscription's with --subscription", len(args))
	case len(args) == 1 && args[0] == "":
		return usageErrorf("the event's id is empty")
	case len(args) == 1 && q.Subject != "":
		return usageErrorf("give an event's id or --subject, and not both")
	case len(args) == 1:
		q.ID, q.Limit = args[0], 1
	case q.Subject == "":
		return usageErrorf("give an event's id, or --subject")
	case q.Limit < 1 || q.Limit > manage.MostPageEvents:
		return usageErrorf("--limit must be from 1 to %d", manage.MostPageEvents)
	}
	if q.SearchFor = t.wait; t.wait <= 0 {
		return usageErrorf("--wait must be above 0")
	}
	if at, ok := parseMoment(q.From, time.Now()); ok {
		q.From = at.Format(time.RFC3339Nano)
	} else if q.From != "" && q.From != state.Earliest {
		return usageErrorf("--from %q: use %s", q.From, momentForms)
	}
	if t.decoder, err = t.decoding.decoder(); err != nil {
		return err
	}
	t.gates, err = t.gatesFile.load()
	return err
}

func (t *eventsTraceCommand) run(cmd *cobra.Command, args []string) error {
	if err := t.parse(cmd, args); err != nil {
		return err
	}
	q := t.query
	q.Progress = func(f manage.Finding) {
		cmd.PrintErrf("searching: %d of %d records, from %s to %s\n", f.Searched, f.Total, timeWords(f.From), timeWords(f.To))
	}
	return t.withOperator(cmd, func(ctx context.Context, op operator) error {
		if q.ID != "" && q.SubscriptionID != "" {
			// This also finds an event that only the logs still name.
			trace, err := op.Trace(ctx, manage.TraceQuery{
				SubscriptionID: q.SubscriptionID, EventID: q.ID, Source: q.Source, From: q.From, SearchFor: q.SearchFor, Progress: q.Progress,
			})
			if err == nil {
				err = op.printTrace(trace)
			}
			if err == nil && trace.Verdict == manage.VerdictNotFound {
				err = errors.New("the event was not found")
			}
			return err
		}
		found, err := op.FindEvents(ctx, q)
		if err != nil {
			return err
		}
		return op.traceAll(ctx, q, found)
	})
}

func (op operator) traceAll(ctx context.Context, q manage.FindQuery, found manage.Finding) error {
	if len(found.Events) == 0 {
		return nothingFound(found)
	}
	for i, e := range found.Events {
		if i > 0 && !op.asJSON {
			fmt.Fprintln(op.cmd.OutOrStdout())
		}
		if err := op.traceOne(ctx, q.SubscriptionID, e); err != nil {
			return err
		}
	}
	if q.Subject != "" && !found.Complete {
		op.cmd.PrintErrf("only %s to %s was searched: raise --limit or --wait for more\n", timeWords(found.From), timeWords(found.To))
	}
	return nil
}

func nothingFound(found manage.Finding) error {
	switch {
	case found.Invalid != nil:
		e := found.Invalid
		return fmt.Errorf("the record with that id, at offset %d of %s partition %d, is no event, so nobody got it: %w", e.Offset, e.Topic, e.Partition, e.Fault)
	case found.Total == 0:
		return errors.New("no such event was found: the log has no records to search")
	case found.Complete:
		return fmt.Errorf("no such event is among the %s since %s", plural.Count(int(found.Total), "record"), timeWords(found.From))
	}
	return fmt.Errorf("no such event was found from %s to %s: raise --wait, or give --from with a time shortly before it", timeWords(found.From), timeWords(found.To))
}

func (op operator) traceOne(ctx context.Context, subscriptionID string, e manage.Event) error {
	if subscriptionID != "" {
		trace, err := op.TraceFound(ctx, subscriptionID, e)
		if err != nil {
			return err
		}
		return op.printTrace(trace)
	}
	recipients, err := op.Recipients(ctx, e, 0)
	if err != nil {
		return err
	}
	return op.printRecipients(e, recipients)
}

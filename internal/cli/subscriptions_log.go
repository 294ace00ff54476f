package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func newSubscriptionsLogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log ID",
		Short: "Show a subscription's latest delivery attempts, oldest first",
		Example: `  eep-stream subscriptions log orders
  eep-stream subscriptions log orders --outcome failed --since 2h
  eep-stream subscriptions log orders --event-id evt-42 --json`,
		Args: positional("ID"),
	}
	flags := addManageFlags(cmd).addWait(cmd, "how long to search back through the delivery log")
	var q manage.AttemptsQuery
	cmd.Flags().IntVar(&q.Limit, "limit", 20, "the `number` of attempts to show")
	cmd.Flags().StringVar(&q.EventID, "event-id", "", "only the attempts that held the event with this `id`")
	addChoiceFlag(cmd, &q.Outcome, "outcome", "only the attempts that ended so", manage.Outcomes()...)
	since := cmd.Flags().String("since", "", "only the attempts since `when`: an RFC 3339 time, or how long ago, such as 90m")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if q.Limit < 1 {
			return usageErrorf("--limit must be 1 or more")
		}
		if *since != "" {
			at, ok := parseMoment(*since, time.Now())
			if !ok {
				return usageErrorf("--since %q: use %s", *since, momentForms)
			}
			q.Since = at.Format(time.RFC3339Nano)
		}
		return flags.withOperator(cmd, func(ctx context.Context, op operator) error {
			q.SearchFor = op.wait
			return op.printLog(ctx, args[0], q)
		})
	}
	return cmd
}

// eachAttempt visits the attempts to print, and returns how far back the search got if its time ran out.
type eachAttempt func(visit func(manage.Attempt) error) (time.Time, error)

func (op operator) printLog(ctx context.Context, id string, q manage.AttemptsQuery) error {
	each := func(visit func(manage.Attempt) error) (time.Time, error) {
		searching := startProgress(op.cmd, "searching the delivery log", 0)
		searchedBackTo, err := op.EachAttempt(ctx, id, q, visit)
		searching.stop()
		if !searchedBackTo.IsZero() {
			op.cmd.PrintErrf("searched back to %s: raise --wait to find older attempts\n", timeWords(searchedBackTo))
		}
		return searchedBackTo, err
	}
	if op.asJSON {
		return printAttemptsJSON(op.cmd.OutOrStdout(), id, each)
	}
	several, err := op.SeveralTopics(ctx)
	if err != nil {
		return err
	}
	found, err := printAttemptsTable(op.cmd.OutOrStdout(), several, each)
	if selected := q.EventID != "" || q.Outcome != "" || q.Since != ""; !found && err == nil && selected {
		op.cmd.PrintErrln("no such attempts are logged")
	} else if !found && err == nil {
		op.cmd.PrintErrln("no attempts are logged: nothing was sent, or the processors' --delivery-log leaves it out")
	}
	return err
}

// printAttemptsTable has a column for the topic only if asked, since scripts count the columns.
func printAttemptsTable(out io.Writer, withTopic bool, each eachAttempt) (found bool, err error) {
	shown := func(cells ...string) []string {
		const topicColumn = 3
		if withTopic {
			return cells
		}
		return slices.Delete(cells, topicColumn, topicColumn+1)
	}
	table := newTextTable(out, shown("TIME", "OUTCOME", "ATTEMPT", "TOPIC", "PARTITION", "OFFSETS", "EVENTS", "TOOK", "RESULT")...)
	_, err = each(func(a manage.Attempt) error {
		found = true
		var topic, partition, offsets string
		if a.Partition >= 0 { // a test event has none of them
			topic, partition, offsets = a.Topic, strconv.Itoa(int(a.Partition)), offsetRange(a.FirstOffset, a.LastOffset)
		}
		took := time.Duration(a.DurationMS) * time.Millisecond
		table.row(shown(timeWords(a.Timestamp), a.Outcome, strconv.Itoa(a.Attempt), topic, partition, offsets,
			firstAndCount(a.EventIDs), took.String(), a.Result())...)
		return nil
	})
	if found {
		err = cmp.Or(err, table.flush())
	}
	return found, err
}

// printAttemptsJSON writes what printJSON would of a manage.Log, one attempt at a time.
func printAttemptsJSON(to io.Writer, id string, each eachAttempt) error {
	quotedID, err := jsonText(id)
	if err != nil {
		return err
	}
	out, separator := bufio.NewWriter(to), ""
	fmt.Fprintf(out, `{"subscription_id":%s,"attempts":[`, quotedID)
	searchedBackTo, err := each(func(a manage.Attempt) error {
		text, err := jsonText(a)
		if err == nil {
			_, err = fmt.Fprint(out, separator, text)
		}
		separator = ","
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "]")
	if !searchedBackTo.IsZero() {
		fmt.Fprintf(out, `,"searched_back_to":%q`, searchedBackTo.Format(time.RFC3339Nano))
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
